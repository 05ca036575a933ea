/** The anywidget module behind `tv.controls`. Requests travel as the widget's custom messages. */
import type { Offline } from '../context.js';
import { el } from '../dom.js';
import type { Reply, Request, Transport } from '../link.js';
import { type Bundle, showOutput } from '../output.js';
import { type NotebookContext, savedClassOf, SavedCopies } from './jupyterlab/saved-copy.js';
import { offlineNote, offlineOf } from './offline.js';
import { BUSY_AFTER_MS, randomId, RESTARTED } from './requests.js';
import { shareKeys } from './shortcuts.js';
import { followTheme } from './theme.js';

/** A cell that is moved is taken out of the notebook and put back within this time. */
const MOVE_MS = 500;

interface Traits {
  bundle: Bundle;
  /** The model id of the box that holds the bar and this widget. */
  box_id: string;
  _css: string;
}

/** Python sends one message as it starts on a request, and one with the reply. */
interface Message {
  id: string;
  reply?: Reply;
}

/** The part of anywidget's model that is used here. */
interface Model {
  get<Name extends keyof Traits>(name: Name): Traits[Name];
  on(event: string, listener: (message: Message) => void): void;
  send(message: { id: string; request: Request } | { cleared: true }): void;
  /** In JupyterLab and Notebook 7 it knows its notebook. */
  widget_manager?: { context?: NotebookContext };
}

class WidgetTransport implements Transport {
  private readonly waiting = new Map<string, (reply?: Reply) => void>();
  private isClosed = false;

  constructor(private readonly model: Model) {
    model.on('msg:custom', ({ id, reply }) => this.waiting.get(id)?.(reply));
  }

  close(): void {
    this.isClosed = true;
    this.waiting.forEach(receive => receive({ error: RESTARTED }));
  }

  unavailable(): string | null {
    return this.isClosed ? RESTARTED : null;
  }

  send(request: Request, onBusy: () => void): Promise<Reply> {
    const id = randomId();
    const timer = setTimeout(onBusy, BUSY_AFTER_MS);
    return new Promise(resolve => {
      this.waiting.set(id, reply => {
        clearTimeout(timer);
        if (reply) {
          this.waiting.delete(id);
          resolve(reply);
        }
      });
      this.model.send({ id, request });
    });
  }
}

function render({ model, el: container }: { model: Model; el: HTMLElement }): () => void {
  const name = savedClassOf(model.get('bundle'));
  const root = el('div');
  root.className = `tensorview tex2jax_ignore mathjax_ignore ${name}-live`;
  const notebook = model.widget_manager?.context;
  const copies = notebook && new SavedCopies(notebook, () => model.get('box_id'));
  const transport = new WidgetTransport(model);
  let takeOver: ((offline: Offline) => void) | null = null;
  const whenOffline = (callback: typeof takeOver) => void (takeOver = callback);
  const show = () => {
    showOutput(root, model.get('bundle'), { transport, showStatic: parsed, whenOffline });
    copies?.write(model.get('bundle'));
  };
  const goOffline = () => {
    if (transport.unavailable() === null) {
      const bundle = model.get('bundle');
      transport.close();
      root.classList.add('tensorview-offline');
      root.append(offlineNote());
      takeOver?.(offlineOf(bundle, metadata => copies?.write({ ...bundle, metadata })));
    }
  };
  model.on('change:bundle', show);
  model.on('comm_live_update', goOffline);
  model.on('comm:close', goOffline);
  show();
  shareKeys(root);
  container.append(root, hidingSavedCopy(name));
  styleTooltip(container, model.get('_css'));
  const stops = [followTheme(root), copies?.onKernelGone(goOffline)];
  const reportCleared = () =>
    copies?.areCleared && transport.unavailable() === null && model.send({ cleared: true });
  return () => {
    stops.forEach(stop => stop?.());
    setTimeout(reportCleared, MOVE_MS);
  };
}

function parsed(html: string): HTMLElement {
  const node = el('div');
  // eslint-disable-next-line no-restricted-properties -- from the kernel that sent this script
  node.innerHTML = html;
  return node;
}

/**
 * The rules last as long as the widget's view, so the copy returns whenever that cannot load.
 * Jupyter's keep to one cell, since a copy of the notebook in the same page has the same names.
 */
function hidingSavedCopy(name: string | null): HTMLElement {
  const [copy, live] = [`.${name}`, `.${name}-live`];
  const inJupyter = `.jp-OutputArea:has(${live}) > .jp-OutputArea-child:has(${copy}):not(:has(${live}))`;
  const elsewhere = `${copy}:not(.jp-OutputArea *, ${live} *)`;
  return el('style', '', `${inJupyter}, ${elsewhere} { display: none; }`);
}

/** marimo puts a widget and its style sheet in a shadow root, and the tooltip is outside that. */
function styleTooltip(container: HTMLElement, css: string): void {
  const id = 'tensorview-style';
  if (container.getRootNode() instanceof ShadowRoot && !document.getElementById(id)) {
    document.head.append(Object.assign(el('style', '', css), { id }));
  }
}

export default { render };

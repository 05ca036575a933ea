/** The anywidget module behind `tv.controls`. Requests travel as the widget's custom messages. */
import { el } from '../dom.js';
import type { Reply, Request, Transport } from '../link.js';
import { type Bundle, showOutput } from '../output.js';
import { BUSY_AFTER_MS, randomId, RESTARTED } from './requests.js';
import { shareKeys } from './shortcuts.js';
import { followTheme } from './theme.js';

interface Traits {
  bundle: Bundle;
  /** The class of the ordinary output that holds the same view, for when the kernel is gone. */
  saved_class: string;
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
  send(message: { id: string; request: Request }): void;
}

class WidgetTransport implements Transport {
  private readonly waiting = new Map<string, (reply?: Reply) => void>();
  private isClosed = false;

  constructor(private readonly model: Model) {
    model.on('msg:custom', ({ id, reply }) => this.waiting.get(id)?.(reply));
    for (const event of ['comm_live_update', 'comm:close']) {
      model.on(event, () => {
        this.isClosed = true;
        this.waiting.forEach(receive => receive({ error: RESTARTED }));
      });
    }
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
  const root = el('div');
  root.className = 'tensorview tex2jax_ignore mathjax_ignore';
  const host = { transport: new WidgetTransport(model), showStatic: parsed };
  const show = () => showOutput(root, model.get('bundle'), host);
  model.on('change:bundle', show);
  show();
  shareKeys(root);
  container.append(root, hidingSavedCopy(model.get('saved_class')));
  styleTooltip(container, model.get('_css'));
  return followTheme(root);
}

function parsed(html: string): HTMLElement {
  const node = el('div');
  // eslint-disable-next-line no-restricted-properties -- from the kernel that sent this script
  node.innerHTML = html;
  return node;
}

/** The rule lasts as long as the widget's view, so the copy returns whenever that cannot load. */
function hidingSavedCopy(name: string): HTMLElement {
  return el('style', '', `.${name}, .jp-OutputArea-child:has(.${name}) { display: none; }`);
}

/** marimo puts a widget and its style sheet in a shadow root, and the tooltip is outside that. */
function styleTooltip(container: HTMLElement, css: string): void {
  const id = 'tensorview-style';
  if (container.getRootNode() instanceof ShadowRoot && !document.getElementById(id)) {
    document.head.append(Object.assign(el('style', '', css), { id }));
  }
}

export default { render };

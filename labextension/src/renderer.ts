/** The widget in an output area: checks the payload and hands it to the view of its kind. */
import type { IRenderMime } from '@jupyterlab/rendermime-interfaces';
import { Widget } from '@lumino/widgets';

import { el } from './dom.js';
import type { Payload } from './generated/payload.js';
import { validate } from './generated/validate.js';
import { Link } from './link.js';
import { show } from './views.js';

export const MIME_TYPE = 'application/vnd.tensorview.v1+json';

export class Renderer extends Widget implements IRenderMime.IRenderer {
  constructor(private readonly sanitizer: IRenderMime.ISanitizer) {
    super();
    this.addClass('jp-TensorView');
    this.node.addEventListener('keydown', keepControlKeys);
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    const shown = this.interactive(model);
    this.toggleClass('jp-mod-static', shown === null);
    this.node.replaceChildren(shown ?? this.static(model));
  }

  private interactive(model: IRenderMime.IMimeModel): HTMLElement | null {
    const payload: unknown = model.data[MIME_TYPE];
    if (!validate(payload)) {
      return null;
    }
    try {
      return show(payload as Payload, {
        text: source(model.data['text/plain']),
        link: new Link(this, model.metadata[MIME_TYPE]),
      });
    } catch (error) {
      // A payload can fit the schema and still contradict itself.
      console.warn('jupyter_tensorview: showing the static output instead.', error);
      return null;
    }
  }

  private static(model: IRenderMime.IMimeModel): HTMLElement {
    const html = source(model.data['text/html']);
    if (!html) {
      return el('pre', 'text', source(model.data['text/plain']));
    }
    const host = el('div');
    host.className = 'jp-RenderedHTMLCommon';
    // eslint-disable-next-line no-restricted-properties -- sanitized even in a trusted notebook
    host.innerHTML = this.sanitizer.sanitize(html);
    return host;
  }
}

/** A notebook file may store text as a list of lines. */
function source(entry: unknown): string {
  return Array.isArray(entry) ? entry.join('') : typeof entry === 'string' ? entry : '';
}

/** Plain keys work the focused control. The notebook would take them as commands: "d d" deletes. */
function keepControlKeys(event: KeyboardEvent): void {
  const runsCell = event.key === 'Enter' && event.shiftKey;
  if (!(runsCell || event.ctrlKey || event.metaKey || event.altKey || event.key === 'Escape')) {
    event.stopPropagation();
  }
}

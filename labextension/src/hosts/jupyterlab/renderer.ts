/** The widget that shows one output in JupyterLab or Notebook 7. */
import type { IRenderMime } from '@jupyterlab/rendermime-interfaces';
import { Widget } from '@lumino/widgets';

import { el } from '../../dom.js';
import { MIME_TYPE, showOutput, textOf } from '../../output.js';
import { shareKeys } from '../shortcuts.js';
import { KernelTransport } from './kernel.js';
import { Updates } from './updates.js';

export class Renderer extends Widget implements IRenderMime.IRenderer {
  private readonly updates = new Updates(this);

  constructor(private readonly sanitizer: IRenderMime.ISanitizer) {
    super();
    shareKeys(this.node);
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    showOutput(this.node, model, {
      transport: new KernelTransport(this),
      showStatic: html =>
        html ? this.sanitized(html) : el('pre', 'text', textOf(model.data['text/plain'])),
    });
    this.updates.rendered(model);
    // The widget of `tv.controls` hides this copy of its view, and finds it by this class.
    const { saved_class: saved } = (model.metadata[MIME_TYPE] ?? {}) as { saved_class?: unknown };
    if (typeof saved === 'string' && /^tensorview-saved-[\w-]+$/.test(saved)) {
      this.addClass(saved);
    }
  }

  private sanitized(html: string): HTMLElement {
    const node = el('div');
    node.className = 'jp-RenderedHTMLCommon';
    // eslint-disable-next-line no-restricted-properties -- sanitized even in a trusted notebook
    node.innerHTML = this.sanitizer.sanitize(html);
    return node;
  }
}

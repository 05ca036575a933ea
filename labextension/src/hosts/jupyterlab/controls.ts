/**
 * Shows the widgets of `tv.controls` once they load, and until then says how to get them.
 *
 * Left to itself, ipywidgets says "Loading widget..." for ever in a notebook with no kernel.
 */
import type { IRenderMime } from '@jupyterlab/rendermime-interfaces';
import { Panel, Widget } from '@lumino/widgets';

import { el } from '../../dom.js';
import { ROOT_CLASS } from '../../output.js';
import { fromOwners } from './owners.js';

export const CONTROLS_TYPE = 'application/vnd.tensorview.controls.v1+json';
const WIDGET_TYPE = 'application/vnd.jupyter.widget-view+json';
const NOT_LIVE = 'Run the cell again to use the controls.';

/** An output area has the renderers of its own notebook. */
interface RendererOwner {
  rendermime?: {
    mimeTypes: readonly string[];
    createRenderer(mimeType: string): IRenderMime.IRenderer;
  };
}

export class ControlsRenderer extends Panel implements IRenderMime.IRenderer {
  private readonly note = new Widget({ node: el('div', 'not-live faint', NOT_LIVE) });
  private model: IRenderMime.IMimeModel | null = null;
  private delegate: IRenderMime.IRenderer | null = null;

  constructor() {
    super();
    this.note.addClass(ROOT_CLASS);
    this.addWidget(this.note);
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    this.model = model;
    this.loadWidgets();
  }

  /** An output has no parent yet when it is first rendered. */
  protected override onAfterAttach(): void {
    this.loadWidgets();
  }

  override dispose(): void {
    this.delegate?.dispose();
    super.dispose();
  }

  private loadWidgets(): void {
    const renderers = fromOwners(this, (owner: RendererOwner) => owner.rendermime);
    // Widgets run code from the notebook's file, so an untrusted output gets none.
    if (this.delegate || !this.model?.trusted || !renderers?.mimeTypes.includes(WIDGET_TYPE)) {
      return;
    }
    const delegate = (this.delegate = renderers.createRenderer(WIDGET_TYPE));
    // It holds only text while it waits or after it fails.
    const loading = new MutationObserver(() => {
      if (delegate.node.childElementCount && !this.isDisposed) {
        loading.disconnect();
        this.note.dispose();
        this.addWidget(delegate);
      }
    });
    loading.observe(delegate.node, { childList: true });
    void delegate.renderModel(this.model);
  }
}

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
const RETRY_MS = 300;
const NOT_LIVE = 'Run the cell again to use the controls.';

/** An output area has the renderers of its own notebook. */
interface RendererOwner {
  rendermime?: {
    getFactory(mimeType: string): object | undefined;
    createRenderer(mimeType: string): IRenderMime.IRenderer;
  };
}

export class ControlsRenderer extends Panel implements IRenderMime.IRenderer {
  private readonly note = new Widget({ node: el('div', 'not-live faint', NOT_LIVE) });
  private model: IRenderMime.IMimeModel | null = null;
  private delegate: IRenderMime.IRenderer | null = null;
  private factory: object | undefined;
  /**
   * After a reload, ipywidgets replaces its factory with one that has a kernel, and gives no
   * signal. The renderers of the earlier factory never load.
   */
  private readonly retries = setInterval(() => this.loadWidgets(), RETRY_MS);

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
    clearInterval(this.retries);
    this.delegate?.dispose();
    super.dispose();
  }

  private loadWidgets(): void {
    const renderers = fromOwners(this, (owner: RendererOwner) => owner.rendermime);
    const factory = renderers?.getFactory(WIDGET_TYPE);
    const isSettled = this.note.isDisposed || !factory || factory === this.factory;
    // Widgets run code from the notebook's file, so an untrusted output gets none.
    if (isSettled || !renderers || !this.model?.trusted) {
      return;
    }
    this.factory = factory;
    this.delegate?.dispose();
    const delegate = (this.delegate = renderers.createRenderer(WIDGET_TYPE));
    // It holds only text while it waits or after it fails.
    const loading = new MutationObserver(() => {
      if (delegate.node.childElementCount && !delegate.isDisposed) {
        loading.disconnect();
        clearInterval(this.retries);
        this.note.dispose();
        this.addWidget(delegate);
      }
    });
    loading.observe(delegate.node, { childList: true });
    void delegate.renderModel(this.model);
  }
}

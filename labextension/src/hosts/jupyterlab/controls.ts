/**
 * Shows the widgets of `tv.controls` once they load, and until then says how to get them.
 *
 * Left to itself, ipywidgets says "Loading widget..." for ever in a notebook with no kernel.
 */
import type { IRenderMime } from '@jupyterlab/rendermime-interfaces';
import { Panel, Widget } from '@lumino/widgets';

import { ROOT_CLASS } from '../../output.js';
import { offlineNote } from '../offline.js';
import { fromOwners } from './owners.js';
import { WIDGET_TYPE } from './saved-copy.js';

export const CONTROLS_TYPE = 'application/vnd.tensorview.controls.v1+json';
const RETRY_MS = 300;

/** An output area has the renderers of its own notebook. */
interface RendererOwner {
  rendermime?: {
    getFactory(mimeType: string): object | undefined;
    createRenderer(mimeType: string): IRenderMime.IRenderer;
  };
}

export class ControlsRenderer extends Panel implements IRenderMime.IRenderer {
  private readonly note = new Widget({ node: offlineNote() });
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
    const isSettled = this.delegate?.parent || !factory || factory === this.factory;
    // Widgets run code from the notebook's file, so an untrusted output gets none.
    if (isSettled || !renderers || !this.model?.trusted) {
      return;
    }
    this.factory = factory;
    this.delegate?.dispose();
    const delegate = (this.delegate = renderers.createRenderer(WIDGET_TYPE));
    // It holds only text while it waits or after it fails, and nothing once the panel is closed.
    const loading = new MutationObserver(() => {
      const isLoaded = delegate.node.childElementCount > 0;
      if (!delegate.isDisposed) {
        this.note.setHidden(isLoaded);
        if (isLoaded) {
          clearInterval(this.retries);
          this.addWidget(delegate);
        }
      }
    });
    loading.observe(delegate.node, { childList: true });
    void delegate.renderModel(this.model);
  }
}

/** The widget that shows one output in JupyterLab or Notebook 7. */
import type { IRenderMime } from '@jupyterlab/rendermime-interfaces';
import { Widget } from '@lumino/widgets';

import { el } from '../../dom.js';
import { type Bundle, ROOT_CLASS, showOutput, textOf } from '../../output.js';
import { offlineOf } from '../offline.js';
import { shareKeys } from '../shortcuts.js';
import { buildSoon, cancelBuild } from './deferred.js';
import { KernelTransport } from './kernel.js';
import { savedClassOf } from './saved-copy.js';
import { Updates } from './updates.js';

/** With a kernel, a panel's widgets are given this long to load. */
const WIDGET_LOADS_MS = 3000;

export class Renderer extends Widget implements IRenderMime.IRenderer {
  private readonly updates = new Updates(this);
  private model: IRenderMime.IMimeModel | null = null;
  /** Whether this is the saved copy of a panel's view, and stands in for its widgets. */
  private isOffline = false;
  private isSavingSettings = false;

  constructor(private readonly sanitizer: IRenderMime.ISanitizer) {
    super();
    shareKeys(this.node);
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    if (this.isSavingSettings) {
      return;
    }
    // The widget of `tv.controls` hides this copy of its view, and finds it by this class.
    const saved = savedClassOf(model);
    this.model = model;
    if (saved && !this.hasClass(saved)) {
      this.addClass(saved);
      this.followWidget(saved);
    }
    if (this.hasClass(ROOT_CLASS)) {
      this.build(model);
    } else if (!buildSoon(this.node, () => this.build(this.model!))) {
      this.node.replaceChildren(plainText(model));
    }
  }

  override dispose(): void {
    cancelBuild(this.node);
    super.dispose();
  }

  /** The widget's coming and going hides and shows this copy, and so changes its size. */
  private followWidget(name: string): void {
    let isAwaited = true;
    const check = () => {
      const isLive = this.node.closest('.jp-OutputArea')?.querySelector(`.${name}-live`);
      isAwaited &&= !isLive && new KernelTransport(this).unavailable() === null;
      const isOffline = !(isLive || isAwaited);
      if (isOffline !== this.isOffline && this.model && !this.isDisposed) {
        this.isOffline = isOffline;
        this.build(this.model);
      }
    };
    new ResizeObserver(() => requestAnimationFrame(check)).observe(this.node);
    setTimeout(() => {
      isAwaited = false;
      check();
    }, WIDGET_LOADS_MS);
  }

  private build(model: IRenderMime.IMimeModel): void {
    const save = (metadata: Bundle['metadata']) => {
      this.isSavingSettings = true; // A new view would take the focus from the control in use.
      model.setData({ metadata: metadata as IRenderMime.IMimeModel['metadata'] });
      this.isSavingSettings = false;
    };
    showOutput(this.node, model, {
      transport: new KernelTransport(this),
      showStatic: html => (html ? this.sanitized(html) : plainText(model)),
      whenOffline: takeOver => this.isOffline && takeOver(offlineOf(model, save)),
    });
    this.updates.rendered(model);
  }

  private sanitized(html: string): HTMLElement {
    const node = el('div');
    node.className = 'jp-RenderedHTMLCommon';
    // eslint-disable-next-line no-restricted-properties -- sanitized even in a trusted notebook
    node.innerHTML = this.sanitizer.sanitize(html);
    return node;
  }
}

function plainText({ data }: Bundle): HTMLElement {
  return el('pre', 'text', textOf(data['text/plain']));
}

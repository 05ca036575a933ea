/**
 * Keeps up an output that Python updates while its cell runs, such as that of `tv.watch`.
 *
 * JupyterLab applies the updates only in the page that ran the cell, though every page gets them.
 */
import type { IRenderMime } from '@jupyterlab/rendermime-interfaces';
import type { Kernel, KernelMessage } from '@jupyterlab/services';
import type { Widget } from '@lumino/widgets';

import { el } from '../../dom.js';
import { MIME_TYPE } from '../../output.js';
import { KernelTransport } from './kernel.js';
import { fromOwners } from './owners.js';

type Model = IRenderMime.IMimeModel;
type Owner = {
  future?: object;
  sessionContext?: { session?: { kernel: Kernel.IKernelConnection | null } | null };
};

const WAITING = 'This was saved while the run went on. Waiting for the kernel to catch up.';
const LOST = 'This was saved while the run went on, and the kernel does not have its end.';
/** After a page is loaded, its kernel takes a while to connect. */
const [RETRY_MS, MOST_RETRIES] = [1000, 30];

export class Updates {
  private renderings = 0;

  constructor(private readonly output: Widget) {}

  /** To be called after each rendering. */
  rendered(model: Model): void {
    const { running } = (model.metadata[MIME_TYPE] ?? {}) as { running?: unknown };
    this.renderings += 1;
    if (typeof running === 'string' && this.renderings === 1) {
      // The widget is given its parents after its first rendering.
      setTimeout(() => this.isFollowed() || void this.catchUp(model, running));
    }
  }

  /** In the page that ran the cell, the output area has a future. */
  private isFollowed(): boolean {
    return fromOwners(this.output, (at: Owner) => at.future) !== null || this.renderings > 1;
  }

  private async catchUp(model: Model, token: string): Promise<void> {
    const reason = el('span', '', LOST);
    this.output.node.prepend(el('div', 'line', el('span', 'badge inf', 'Stale'), ' ', reason));
    const kernel = await this.connectedKernel();
    if (!kernel) {
      return;
    }
    reason.textContent = WAITING;
    const follow = (_: unknown, { header, content }: KernelMessage.IIOPubMessage) => {
      const update = content as KernelMessage.IUpdateDisplayDataMsg['content'];
      if (header.msg_type === 'update_display_data' && update.transient?.display_id === token) {
        model.setData({ data: update.data, metadata: update.metadata });
      }
    };
    kernel.iopubMessage.connect(follow);
    // It is answered once the cell has ended, which may have been before this page was loaded.
    const request = { ask: 'latest', key: '', token };
    const { result } = await new KernelTransport(this.output).send(request, () => undefined);
    kernel.iopubMessage.disconnect(follow);
    reason.textContent = LOST;
    if (result && !this.output.isDisposed) {
      model.setData({ data: result as Model['data'], metadata: {} });
    }
  }

  private async connectedKernel(): Promise<Kernel.IKernelConnection | null> {
    for (let tries = 0; tries < MOST_RETRIES && !this.output.isDisposed; tries++) {
      const kernel = fromOwners(this.output, (at: Owner) => at.sessionContext?.session?.kernel);
      if (kernel && kernel.status !== 'dead') {
        return kernel;
      }
      await new Promise(resolve => setTimeout(resolve, RETRY_MS));
    }
    return null;
  }
}

/** Follows an output that Python updates while its cell runs, such as that of `tv.watch`. */
import type { IRenderMime } from '@jupyterlab/rendermime-interfaces';
import type { Widget } from '@lumino/widgets';

import { el } from '../../dom.js';
import { MIME_TYPE } from '../../output.js';
import { KernelTransport } from './kernel.js';
import { fromOwners } from './owners.js';

const WAITING = 'The run has gone on since this was saved. It catches up when the kernel is free.';
const LOST = 'This was saved while the run went on, and the kernel does not have its end.';
/** After a page is loaded, its kernel takes a while to connect. */
const [RETRY_MS, MOST_RETRIES] = [1000, 30];

export class Updates {
  /** Whether the reader has opened or closed a section, by its title. */
  private readonly chosen = new Map<string, boolean>();
  private renderings = 0;

  constructor(private readonly output: Widget) {
    output.node.addEventListener('click', ({ target }) => {
      const section = (target as Element).closest('summary')?.closest('details');
      if (section) {
        this.chosen.set(titleOf(section), !section.open);
      }
    });
  }

  /** To be called after each rendering. */
  rendered(model: IRenderMime.IMimeModel): void {
    this.output.node.querySelectorAll('details').forEach(section => {
      section.open = this.chosen.get(titleOf(section)) ?? section.open;
    });
    const { running } = (model.metadata[MIME_TYPE] ?? {}) as { running?: unknown };
    this.renderings += 1;
    if (typeof running === 'string' && this.renderings === 1) {
      // The widget is given its parents after its first rendering.
      setTimeout(() => this.isFollowed() || void this.catchUp(model, running));
    }
  }

  /** Only the page that ran the cell gets its updates. There the output area has a future. */
  private isFollowed(): boolean {
    const future = fromOwners(this.output, (at: { future?: object }) => at.future);
    return future !== null || this.renderings > 1;
  }

  private async catchUp(model: IRenderMime.IMimeModel, token: string): Promise<void> {
    const transport = new KernelTransport(this.output);
    const reason = el('span', '', LOST);
    this.output.node.prepend(el('div', 'line', el('span', 'badge inf', 'Stale'), ' ', reason));
    for (let tries = 0; transport.unavailable() !== null; tries++) {
      if (tries === MOST_RETRIES) {
        return;
      }
      await new Promise(resolve => setTimeout(resolve, RETRY_MS));
    }
    reason.textContent = WAITING;
    const { result } = await transport.send({ ask: 'latest', key: '', token }, () => undefined);
    reason.textContent = LOST;
    if (result && this.renderings === 1 && !this.output.isDisposed) {
      model.setData({ data: result as IRenderMime.IMimeModel['data'], metadata: {} });
    }
  }
}

/** The first phrase of a summary, since the others change with the values. */
function titleOf(section: HTMLDetailsElement): string {
  return section.querySelector('summary')?.firstChild?.textContent ?? '';
}

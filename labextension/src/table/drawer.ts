/** The tensor under a row of a table. */
import type { Context } from '../context.js';
import { copyButton, fold } from '../controls.js';
import { el, fill, set } from '../dom.js';
import type { TableRow, Tensor } from '../generated/payload.js';
import { Cells } from '../tensor/cells.js';
import { showDigits } from '../tensor/digits.js';
import type { Index } from '../tensor/region.js';
import { Remote } from '../tensor/remote.js';
import { showTensor } from '../tensor/view.js';
import { plainButton } from './row.js';

/** More digits than this are folded. */
const MOST_PREVIEWED = 256;

/** What stands under a row: the digits of a small tensor or, once opened, its whole view. */
export class Drawer {
  readonly name: HTMLElement;
  readonly below = el('div', 'drawer');
  readonly visit = (index: Index) => void this.open(index);
  private isOpen = false;

  constructor(
    private readonly row: TableRow,
    private readonly key: string,
    private readonly context: Context,
  ) {
    this.name = plainButton('', () => (this.isOpen ? this.close() : void this.open()));
    this.close();
  }

  async open(start?: Index): Promise<void> {
    const { key, row } = this;
    const remote = new Remote(this.context.link, key);
    set(this.name, { 'aria-expanded': (this.isOpen = true) });
    const { code } = row;
    const caption =
      code &&
      el(
        'div',
        'line',
        code,
        ' ',
        copyButton('copy', () => code),
      );
    fill(this.below, caption, row.tensor ? this.view(row.tensor) : remote.status);
    const tensor = await remote.ask('tensor', {});
    if (tensor && this.isOpen) {
      fill(this.below, caption, this.view(tensor, start));
    }
  }

  private close(): void {
    set(this.name, { 'aria-expanded': (this.isOpen = false) });
    const { tensor, detail } = this.row;
    fill(this.below, tensor && !detail && (preview(tensor) ?? this.folded(tensor)));
  }

  /** Digits that are too many to show unasked. They are drawn when the fold first opens. */
  private folded(tensor: Tensor): HTMLElement {
    const content = el('div');
    const node = fold('digits', content);
    node.addEventListener('toggle', () => fill(content, this.view(tensor)), { once: true });
    return node;
  }

  private view(tensor: Tensor, start?: Index): HTMLElement {
    return showTensor(tensor, { ...this.context, text: '' }, this.key, start);
  }
}

function preview({ excerpt, kind, parts }: Tensor): HTMLElement | null {
  if (!excerpt?.lengths.length || parts) {
    return null;
  }
  const { digits, lengths, entries } = excerpt;
  const size = lengths.reduce((count, length) => count * length, 1);
  const cells = new Cells(digits, kind);
  const isWhole = size > 0 && size === digits.cells.length && size <= MOST_PREVIEWED;
  return isWhole
    ? showDigits({ cells, lengths, entries, edgeitems: null, select: () => undefined })
    : null;
}

/** The view of a collection: totals, what is wrong, and a table whose rows open. */
import type { Context } from '../context.js';
import { button, copyButton, fold, header } from '../controls.js';
import { type Child, el, fill, set } from '../dom.js';
import type { Collection, Line, SmallValue, TableRow, Tensor } from '../generated/payload.js';
import { phrases } from '../phrases.js';
import { Cells } from '../tensor/cells.js';
import { showDigits } from '../tensor/digits.js';
import type { Index } from '../tensor/region.js';
import { Remote } from '../tensor/remote.js';
import { showTensor } from '../tensor/view.js';
import { plainButton } from './row.js';
import { TableView } from './table.js';

/** More digits than this are folded. */
const MOST_PREVIEWED = 256;

export function showCollection(collection: Collection, context: Context): HTMLElement {
  if (!collection.small) {
    return showTable(collection, context);
  }
  const node = el('div');
  const tabulate = () => {
    fill(node, showTable(collection, context));
    node.querySelector<HTMLElement>('input')?.focus();
  };
  return fill(node, showSmall(collection.small, tabulate));
}

/** A small collection as Python writes it, and one line that leads to its table. */
function showSmall({ blocks, summary = [] }: SmallValue, tabulate: () => void): Child {
  const block = (lines: Line[]) => lines.map((line, at) => [at > 0 && '\n', phrases(line)]);
  const table = set(button('table', tabulate), { title: 'Show the statistics of each tensor' });
  return [
    el(
      'div',
      'literal',
      blocks.map(lines => el('pre', 'text', block(lines))),
    ),
    summary.length > 0 && el('div', '', phrases(summary), ' ', el('span', 'on-hover', table)),
  ];
}

function showTable(collection: Collection, context: Context): HTMLElement {
  const { title, problems = [], structure, digits } = collection;
  const drawers = new Map<TableRow, Drawer>();
  const table = new TableView(collection.table, row =>
    row.key === undefined ? null : drawers.set(row, new Drawer(row, row.key, context)).get(row)!,
  );
  const visit = (key: string | undefined, index: Index) => {
    const row = table.rows.find(each => each.key === key);
    if (row) {
      table.reveal(row);
      void drawers.get(row)?.open(index);
    }
  };
  const lines = problems.map(({ line, key }) =>
    el(
      'div',
      'line',
      phrases(line, index => visit(key, index)),
    ),
  );
  return el(
    'div',
    '',
    header(
      phrases(title),
      table.filter,
      copyButton('copy', () => context.text, 'Copy the text'),
    ),
    lines.length > 0 && el('div', 'problems', lines),
    table.node,
    digits && fold('more digits', el('pre', 'text', digits)),
    structure && fold('structure', el('pre', 'text', structure)),
  );
}

/** What stands under a row: the digits of a small tensor or, once opened, its whole view. */
class Drawer {
  readonly name: HTMLElement;
  readonly below = el('div', 'drawer');
  private isOpen = false;

  constructor(
    private readonly row: TableRow,
    private readonly key: string,
    private readonly context: Context,
  ) {
    this.name = plainButton(row.cells[0], () => (this.isOpen ? this.close() : void this.open()));
    this.close();
  }

  async open(start?: Index): Promise<void> {
    const { key, row } = this;
    const remote = new Remote(this.context.link, key);
    set(this.name, { 'aria-expanded': (this.isOpen = true) });
    fill(this.below, row.tensor ? this.view(row.tensor) : remote.status);
    const tensor = await remote.ask('tensor', {});
    if (tensor && this.isOpen) {
      fill(this.below, this.view(tensor, start));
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

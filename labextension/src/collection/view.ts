/** The view of a collection: totals, what is wrong, and a table whose rows open. */
import type { Context } from '../context.js';
import { copyButton, fold, header } from '../controls.js';
import { el, fill, set } from '../dom.js';
import type { Collection, TableRow, Tensor } from '../generated/payload.js';
import { phrases } from '../phrases.js';
import { Cells } from '../tensor/cells.js';
import { showDigits } from '../tensor/digits.js';
import type { Index } from '../tensor/region.js';
import { Remote } from '../tensor/remote.js';
import { showTensor } from '../tensor/view.js';
import { isRow, unfolded } from './rows.js';
import { plainButton, TableView } from './table.js';

/** More digits than this show only once their row is opened. */
const MOST_PREVIEWED = 256;

export function showCollection(collection: Collection, context: Context): HTMLElement {
  const { title, problems = [], structure } = collection;
  const drawers = new Map<TableRow, Drawer>();
  const table = new TableView(collection.table, row =>
    row.key === undefined ? null : drawers.set(row, new Drawer(row, row.key, context)).get(row)!,
  );
  const visit = (key: string | undefined, index: Index) => {
    const rows = unfolded(collection.table.entries).filter(isRow);
    const row = rows.find(each => each.key === key);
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
    const view = (tensor: Tensor, at?: Index) =>
      showTensor(tensor, { ...this.context, text: '' }, key, at);
    set(this.name, { 'aria-expanded': (this.isOpen = true) });
    fill(this.below, row.tensor ? view(row.tensor) : remote.status);
    const tensor = await remote.ask('tensor', {});
    if (tensor && this.isOpen) {
      fill(this.below, view(tensor, start));
    }
  }

  private close(): void {
    set(this.name, { 'aria-expanded': (this.isOpen = false) });
    fill(this.below, this.row.tensor && preview(this.row.tensor));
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

/** A table that folds, sorts and filters. */
import { searchBox, statusLine } from '../controls.js';
import { type Child, className, el, fill, mark, set } from '../dom.js';
import type { Table, TableEntry, TableGroup, TableRow } from '../generated/payload.js';
import { phrases } from '../phrases.js';
import { formatCount } from '../words.js';
import { across, drawRow, type DrawnRow, type Opener, plainButton } from './row.js';
import { isRow, matching, type Order, sorted, unfolded, withSavedRows, wordsOf } from './rows.js';

/** In characters. A longer cell wraps. */
const WIDEST = 56;
const BADGE_WIDTH = 6;
/** The share of the table's visible width that the paths may take before they wrap. */
const PATH_SHARE = '36cqw';
/** How many rows of one list are drawn before a button has to ask for more. */
const PAGE = 500;
const SORT_SIGNS = { none: '', ascending: '▴', descending: '▾' };

export class TableView {
  readonly node: HTMLElement;
  readonly filter = searchBox('filter', query => this.arrange(query, this.order));
  /** Every row, listed or saved. */
  readonly rows: TableRow[];
  private readonly entries: TableEntry[];
  private readonly gaps: TableEntry[];
  private readonly body = el('tbody');
  private readonly status = statusLine();
  private readonly scroller: HTMLElement;
  private readonly heads: HTMLElement[];
  /** A line is made when it is first shown, and then kept, with whatever is open under it. */
  private readonly drawn = new Map<TableRow, DrawnRow>();
  private readonly summaries = new Map<TableGroup, HTMLElement>();
  private readonly open = new Map<TableGroup, boolean>();
  private readonly lengths = new WeakMap<readonly TableEntry[], number>();
  private listed: readonly TableEntry[];
  private order: Order | null = null;
  private query = '';

  constructor(
    private readonly table: Table,
    private readonly opener?: Opener,
  ) {
    this.listed = this.entries = withSavedRows(table);
    const lines = unfolded(this.entries);
    [this.rows, this.gaps] = [lines.filter(isRow), lines.filter(each => !isRow(each))];
    this.heads = table.columns.map((_, at) => this.head(at));
    const heading = el('thead', '', el('tr', '', this.heads, el('td')));
    this.scroller = el('div', 'scroller', el('table', 'table', heading, this.body));
    this.node = el('div', '', this.status, this.scroller);
    this.arrange('', null);
  }

  /** Unfolds, or stops filtering out, whatever hides a row. */
  reveal(row: TableRow): void {
    if (!matching([row], this.query).length) {
      this.arrange((this.filter.value = ''), this.order);
    }
    const unfold = (entries: readonly TableEntry[]): boolean => {
      const at = entries.findIndex(each =>
        isRow(each) ? each === row : unfold(each.entries ?? []) && this.open.set(each, true),
      );
      this.lengths.set(entries, Math.max(at + 1, this.lengthOf(entries)));
      return at >= 0;
    };
    unfold(this.listed);
    this.draw();
    this.drawn.get(row)?.lines[0].scrollIntoView({ block: 'nearest' });
  }

  private arrange(query: string, order: Order | null): void {
    const isNewQuery = query !== this.query;
    [this.query, this.order] = [query, order];
    const { columns } = this.table;
    const found = matching(this.rows, query);
    const rows = order
      ? sorted(found, order, columns[order.column].figures === true, columns.length)
      : found;
    this.listed = order || query.trim() ? [...rows, ...this.gaps] : this.entries;
    const total = formatCount(this.rows.length, this.gaps.length ? 'saved row' : 'row');
    this.status.textContent =
      query.trim() &&
      `${found.length.toLocaleString('en-US')} of ${total} match “${query.trim()}”.`;
    this.heads.forEach((head, at) => {
      const way = order?.column !== at ? 'none' : order.descending ? 'descending' : 'ascending';
      set(head, { 'aria-sort': way, 'data-sign': SORT_SIGNS[way] });
    });
    this.draw();
    this.scroller.scrollTop = 0;
    if (isNewQuery) {
      this.scrollToMatch();
    }
  }

  private draw(): void {
    const focused = (this.node.getRootNode() as Document).activeElement;
    fill(this.body, this.lines(this.listed, ''));
    if (focused instanceof HTMLElement && this.body.contains(focused)) {
      focused.focus({ preventScroll: true });
    }
  }

  /** The paths stay in view by themselves, so this looks for a match in another column. */
  private scrollToMatch(): void {
    const cell = this.body.rows[0]?.querySelector(`td + .${className('found')}`);
    const beyond = cell?.getBoundingClientRect().right ?? -Infinity;
    const start = cell?.getBoundingClientRect().left ?? -Infinity;
    const { right } = this.scroller.getBoundingClientRect();
    const pathsEnd = this.heads[0]?.getBoundingClientRect().right ?? 0;
    const shift = Math.min(Math.max(beyond - right, 0), start - pathsEnd);
    this.scroller.scrollLeft = Math.max(this.scroller.scrollLeft + shift, 0);
  }

  private lines(entries: readonly TableEntry[], prefix: string): Child[] {
    const length = this.lengthOf(entries);
    const lines = entries
      .slice(0, length)
      .map(entry => (isRow(entry) ? this.row(entry, prefix) : this.group(entry, prefix)));
    return [lines, entries.length > length && this.more(entries, length)];
  }

  private lengthOf(entries: readonly TableEntry[]): number {
    return this.lengths.get(entries) ?? PAGE;
  }

  private more(entries: readonly TableEntry[], length: number): HTMLElement {
    const show = () => {
      this.lengths.set(entries, length + PAGE);
      this.draw();
    };
    const face = `${formatCount(entries.length - length, 'more row')}: show ${PAGE}`;
    return across('group', plainButton(el('span', 'faint', face), show), this.table.columns);
  }

  private row(row: TableRow, prefix: string): Child {
    const drawn = this.drawn.get(row) ?? drawRow(row, this.table.columns, this.opener);
    this.drawn.set(row, drawn);
    drawn.shorten(prefix);
    const words = wordsOf(this.query);
    for (const cell of Array.from(drawn.lines[0].children)) {
      const text = cell.textContent.toLowerCase();
      const found = words.some(word => text.includes(word));
      mark(cell, 'found', found);
    }
    return drawn.lines;
  }

  private group(group: TableGroup, prefix: string): Child {
    const isOpen = () => this.open.get(group) ?? group.open ?? false;
    const toggle = () => {
      this.open.set(group, !isOpen());
      this.draw();
    };
    const face = () =>
      group.entries ? plainButton(phrases(group.summary), toggle) : phrases(group.summary);
    const line = this.summaries.get(group) ?? across('group', face(), this.table.columns);
    this.summaries.set(group, line);
    if (!group.entries) {
      return line;
    }
    set(line.querySelector('button')!, { 'aria-expanded': isOpen() });
    return [line, isOpen() && this.lines(group.entries, group.prefix ?? prefix)];
  }

  /** A click sorts by the column, a second reverses the order, and a third restores the groups. */
  private head(column: number): HTMLElement {
    const { title, figures = false } = this.table.columns[column];
    const control = plainButton(title, () => {
      const again = this.order?.column === column;
      const reversed = again && this.order?.descending !== figures;
      this.arrange(this.query, reversed ? null : { column, descending: again !== figures });
    });
    const head = el('th', figures ? 'figures' : '', set(control, { title: `Sort by ${title}` }));
    // As wide as its longest cell, listed or not, so that folding moves nothing sideways.
    const whole = ({ cells }: TableRow) =>
      column < cells.length - 1 || cells.length === this.table.columns.length;
    const widthOf = ({ cells, alarm }: TableRow) =>
      cells[column].length + (alarm && !column ? BADGE_WIDTH : 0);
    const longest = this.rows.filter(whole).reduce((most, row) => Math.max(most, widthOf(row)), 0);
    // The spare fraction keeps a path that just fits from wrapping on a rounding error.
    const width = `${Math.min(longest, WIDEST) + 0.2}ch`;
    head.style.minWidth = column ? width : `min(${width}, ${PATH_SHARE})`;
    return set(head, { scope: 'col' });
  }
}

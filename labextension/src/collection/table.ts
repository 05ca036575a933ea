/** A table that folds, sorts and filters. */
import { searchBox, statusLine } from '../controls.js';
import { type Child, el, fill, mark, set, svg } from '../dom.js';
import type { Table, TableEntry, TableGroup, TableRow } from '../generated/payload.js';
import { phrases } from '../phrases.js';
import { formatCount } from '../words.js';
import { isRow, matching, type Order, sorted, unfolded } from './rows.js';

/** A longer cell wraps. */
const WIDEST = 56;
const BADGE_WIDTH = 6;
const SORT_SIGNS = { none: '', ascending: '▴', descending: '▾' };

/** What a row's first cell holds, and what stands under the row. */
export type Opener = (row: TableRow) => { name: Child; below: HTMLElement } | null;

export class TableView {
  readonly node: HTMLElement;
  readonly filter = searchBox('filter', query => this.list(query, this.order));
  private readonly body = el('tbody');
  private readonly status = statusLine();
  private readonly heads: HTMLElement[];
  private readonly lines = new Map<TableEntry, HTMLElement[]>();
  private readonly open = new Map<TableGroup, boolean>();
  private order: Order | null = null;
  private query = '';

  constructor(
    private readonly table: Table,
    private readonly opener?: Opener,
  ) {
    this.heads = table.columns.map((_, at) => this.head(at));
    const heading = el('thead', '', el('tr', '', this.heads, el('td')));
    this.node = el(
      'div',
      '',
      this.status,
      el('div', 'scroller', el('table', 'table', heading, this.body)),
    );
    this.list('', null);
  }

  /** Unfolds, or stops filtering out, whatever hides a row. */
  reveal(row: TableRow): void {
    const unfold = (entries: readonly TableEntry[]): boolean =>
      entries.some(each =>
        isRow(each) ? each === row : unfold(each.entries ?? []) && this.open.set(each, true),
      );
    unfold(this.table.entries);
    this.filter.value = matching([row], this.query).length ? this.query : '';
    this.list(this.filter.value, this.order);
    this.lines.get(row)?.[0].scrollIntoView({ block: 'nearest' });
  }

  private list(query: string, order: Order | null): void {
    [this.query, this.order] = [query, order];
    const { columns, entries } = this.table;
    const all = unfolded(entries);
    const found = matching(all.filter(isRow), query);
    const rows = order
      ? sorted(found, order, columns[order.column].figures === true, columns.length)
      : found;
    const listed = order || query.trim() ? [...rows, ...all.filter(each => !isRow(each))] : entries;
    const focused = document.activeElement;
    fill(this.body, this.shown(listed));
    if (focused instanceof HTMLElement && this.body.contains(focused)) {
      focused.focus();
    }
    const total = formatCount(all.filter(isRow).length, 'listed row');
    this.status.textContent =
      query.trim() && `${found.length} of ${total} match “${query.trim()}”.`;
    this.heads.forEach((head, at) => {
      const way = order?.column !== at ? 'none' : order.descending ? 'descending' : 'ascending';
      set(head, { 'aria-sort': way, 'data-sign': SORT_SIGNS[way] });
    });
  }

  /** A line is made when it is first shown, and then kept, with whatever is open under it. */
  private shown(entries: readonly TableEntry[]): Child[] {
    return entries.map(entry => {
      const lines = this.lines.get(entry) ?? (isRow(entry) ? this.row(entry) : [this.group(entry)]);
      this.lines.set(entry, lines);
      if (isRow(entry) || !entry.entries) {
        return lines;
      }
      const open = this.isOpen(entry);
      set(lines[0].querySelector('button')!, { 'aria-expanded': open });
      return [lines, open && this.shown(entry.entries)];
    });
  }

  private isOpen(group: TableGroup): boolean {
    return this.open.get(group) ?? group.open ?? false;
  }

  /** A click sorts by the column, a second reverses the order, and a third restores the groups. */
  private head(column: number): HTMLElement {
    const { title, figures = false } = this.table.columns[column];
    const control = plainButton(title, () => {
      const again = this.order?.column === column;
      const reversed = again && this.order?.descending !== figures;
      this.list(this.query, reversed ? null : { column, descending: again !== figures });
    });
    const head = el('th', figures ? 'figures' : '', set(control, { title: `Sort by ${title}` }));
    // As wide as its longest cell, listed or not, so that folding moves nothing sideways.
    const whole = ({ cells }: TableRow) =>
      column < cells.length - 1 || cells.length === this.table.columns.length;
    const rows = unfolded(this.table.entries).filter(isRow).filter(whole);
    const widthOf = ({ cells, alarm }: TableRow) =>
      cells[column].length + (alarm && !column ? BADGE_WIDTH : 0);
    const longest = rows.reduce((most, row) => Math.max(most, widthOf(row)), 0);
    head.style.minWidth = `${Math.min(longest, WIDEST)}ch`;
    return set(head, { scope: 'col' });
  }

  private group(group: TableGroup): HTMLElement {
    const summary = phrases(group.summary);
    const toggle = () => {
      this.open.set(group, !this.isOpen(group));
      this.list(this.query, this.order);
    };
    return this.across('group', group.entries ? plainButton(summary, toggle) : summary);
  }

  private row(row: TableRow): HTMLElement[] {
    const { columns } = this.table;
    const opened = this.opener?.(row);
    const end = [row.counts && sparkline(row.counts), row.remark].filter(Boolean);
    const cells = row.cells.map((text, at) => {
      const cell = el(
        'td',
        '',
        at ? text : [opened?.name ?? text, row.alarm && [' ', phrases(row.alarm)]],
      );
      const isLast = at === row.cells.length - 1;
      const rest = isLast ? columns.length - at - 1 : 0;
      const runsToEnd = isLast && end.length === 0 && !(columns[at]?.figures && rest === 0);
      mark(cell, 'figures', rest === 0 && columns[at]?.figures === true);
      mark(cell, 'wraps', at === 0 || runsToEnd);
      return set(cell, { colspan: Math.max(1 + rest + Number(runsToEnd), 1) });
    });
    const tint = row.tinted === 'nan' ? 'tinted' : row.tinted === 'inf' ? 'tinted inf' : '';
    const hasEnd = cells.reduce((sum, cell) => sum + cell.colSpan, 0) <= columns.length;
    const line = el('tr', tint, cells, hasEnd && el('td', 'row-end', end));
    return opened ? [line, this.across('below', opened.below)] : [line];
  }

  private across(name: string, content: Child): HTMLElement {
    return el(
      'tr',
      name,
      set(el('td', 'wraps', content), { colspan: this.table.columns.length + 1 }),
    );
  }
}

/** A button that looks like the text around it. */
export function plainButton(face: Child, action: () => void): HTMLButtonElement {
  const control = el('button', 'plain', face);
  control.addEventListener('click', action);
  return set(control, { type: 'button' });
}

/** Heights are square roots, as in every histogram here. */
function sparkline(counts: readonly number[]): Element {
  const tallest = counts.reduce((most, count) => Math.max(most, count), 1);
  const steps = counts.map(count => `V${(1 - Math.sqrt(count / tallest)).toFixed(2)}h1`);
  const frame = {
    viewBox: `0 0 ${counts.length} 1`,
    preserveAspectRatio: 'none',
    'aria-hidden': true,
  };
  return svg('svg', 'sparkline', frame, svg('path', '', { d: `M0,1${steps.join('')}V1z` }));
}

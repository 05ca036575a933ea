/** A table that folds, sorts and filters. */
import { searchBox, statusLine } from '../controls.js';
import { type Child, className, el, fill, mark, set } from '../dom.js';
import type { ReportBlock, Table, TableEntry, TableGroup, TableRow } from '../generated/payload.js';
import type { Link } from '../link.js';
import { phrases } from '../phrases.js';
import { fetchPart } from './part.js';
import { formatCount } from '../words.js';
import { Fitting } from './fitting.js';
import {
  across,
  drawRow,
  type DrawnRow,
  indent,
  type Opener,
  type Place,
  plainButton,
} from './row.js';
import {
  inside,
  isRow,
  matching,
  type Order,
  sorted,
  textOf,
  unfolded,
  withSavedRows,
  wordsOf,
} from './rows.js';
import { columnWidths } from './widths.js';

/** How many rows of one list are drawn before a button has to ask for more. */
const PAGE = 500;
/** Fewer rows of plain cells are read at a glance, with no filter box. */
const FILTERED_ROWS = 8;
/** Fewer rows of any kind need neither sorting nor a filter. */
const SORTED_ROWS = 3;
const SORT_SIGNS = { none: '↕', ascending: '▴', descending: '▾' };
/** The kernel is asked for matches once the typing has paused for this long. */
const SEARCH_PAUSE_MS = 150;

/** What a table in a report can do besides showing its rows. */
export interface Surroundings {
  link: Link;
  showBlocks(blocks: readonly ReportBlock[]): Child;
  arrangement: Arrangement;
}

/** What the user has done to a table. It outlasts the table when the output is drawn again. */
export interface Arrangement {
  query: string;
  order: Order | null;
  /** Whether each fold that was toggled is open, by its path or its summary. */
  open: Map<string, boolean>;
}

export class TableView {
  readonly node: HTMLElement;
  readonly filter = searchBox('filter', query => this.search(query));
  /** Every row, listed or saved. */
  readonly rows: TableRow[];
  private readonly entries: TableEntry[];
  private readonly gaps: TableEntry[];
  private readonly isTree: boolean;
  private readonly body = el('tbody');
  private readonly status = statusLine();
  private readonly scroller: HTMLElement;
  private readonly heads: HTMLElement[];
  private readonly fitting: Fitting;
  /** A line is made when it is first shown, and then kept, with whatever is open under it. */
  private readonly drawn = new Map<TableRow, DrawnRow>();
  private readonly summaries = new Map<TableGroup, HTMLElement>();
  private readonly unfoldedTo = new Map<TableRow, HTMLElement>();
  private readonly fetched = new Map<TableRow, TableEntry[]>();
  private readonly open = new Map<TableEntry, boolean>();
  private readonly openAlone = new Map<TableEntry, boolean>();
  private readonly places = new Map<TableEntry, Place>();
  private readonly lengths = new WeakMap<readonly TableEntry[], number>();
  private listed: readonly TableEntry[];
  private order: Order | null = null;
  private query = '';
  /** What the kernel found for the query, which is more than the output holds. */
  private answered: TableEntry[] | null = null;
  private readonly answeredBlocks = el('div');
  private searchTimer?: ReturnType<typeof setTimeout>;

  constructor(
    readonly table: Table,
    private readonly opener?: Opener,
    private readonly surroundings?: Surroundings,
  ) {
    const { columns } = table;
    this.listed = this.entries = withSavedRows(table);
    const lines = unfolded(this.entries);
    [this.rows, this.gaps] = [lines.filter(isRow), lines.filter(each => !isRow(each))];
    this.isTree = this.entries.some(hasTree);
    const hasHeading = columns.some(column => column.title);
    const isListing = hasHeading && this.rows.some(hasMoreThanCells);
    const isLong = this.rows.length >= (isListing ? SORTED_ROWS : FILTERED_ROWS);
    const hasFilter = hasHeading && ((isLong && !table.unsorted) || table.search !== undefined);
    const isWide = hasFilter || this.isTree || isListing;
    this.heads = hasHeading ? columns.map((_, at) => this.head(at)) : [];
    const last = el('td', 'table-tools', hasFilter && this.filter);
    const heading = hasHeading && el('thead', '', el('tr', '', this.heads, last));
    const grid = el('table', 'table', heading, this.body);
    this.scroller = el('div', isWide ? 'scroller scrolls' : 'scroller scrolls compact', grid);
    this.fitting = new Fitting(hasHeading ? columns : [], grid, this.scroller);
    this.node = el('div', '', this.scroller, this.fitting.note, this.status, this.answeredBlocks);
    const { query = '', order = null } = surroundings?.arrangement ?? {};
    this.order = order;
    if (query) {
      this.find(query);
    } else {
      this.arrange(order);
    }
  }

  /** Types a query into the filter box. */
  find(query: string): void {
    this.search((this.filter.value = query));
  }

  /** Goes to an element of the tensor of the row with this key. False if there is no such row. */
  visit(key: string | undefined, index: number[]): boolean {
    const row = this.rows.find(each => each.key === key);
    if (row) {
      this.reveal(row);
      this.drawn.get(row)?.visit?.(index);
    }
    return row !== undefined;
  }

  /** Unfolds, or stops filtering out, whatever hides a row. */
  private reveal(row: TableRow): void {
    if (this.answered || !matching([row], this.query).length) {
      this.find('');
    }
    const unfold = (entries: readonly TableEntry[]): boolean => {
      const at = entries.findIndex(
        each =>
          each === row || (!this.isFlat && unfold(inside(each) ?? []) && this.open.set(each, true)),
      );
      this.lengths.set(entries, Math.max(at + 1, this.lengthOf(entries)));
      return at >= 0;
    };
    unfold(this.listed);
    this.draw();
    this.drawn.get(row)?.lines[0].scrollIntoView({ block: 'nearest' });
  }

  private get isFlat(): boolean {
    return this.listed !== this.entries;
  }

  private search(query: string): void {
    [this.query, this.answered] = [query.trim(), null];
    fill(this.answeredBlocks);
    this.arrange(this.order);
    this.scrollToMatch();
    clearTimeout(this.searchTimer);
    this.searchTimer = setTimeout(() => void this.searchKernel(this.query), SEARCH_PAUSE_MS);
  }

  private async searchKernel(text: string): Promise<void> {
    const [key, { surroundings }] = [this.table.search, this];
    if (!text || key === undefined || !surroundings) {
      return;
    }
    const counted = this.status.textContent;
    const say = (message: string) =>
      text === this.query && fill(this.status, counted, ' ', message);
    const part = await fetchPart(surroundings.link, { key, text }, say);
    if (part && text === this.query) {
      this.answered = withSavedRows(part.rows);
      fill(this.answeredBlocks, surroundings.showBlocks(part.blocks));
      this.arrange(this.order);
    }
  }

  private arrange(order: Order | null): void {
    const { query, answered, table } = this;
    this.order = order;
    Object.assign(this.surroundings?.arrangement ?? {}, { query, order });
    this.fitting.needed = order && order.column;
    const found = answered ? answered.filter(isRow) : matching(this.rows, query);
    const gaps = answered ? answered.filter(each => !isRow(each)) : this.gaps;
    const rows = order
      ? sorted(found, order, table.columns[order.column].figures === true, table.columns.length)
      : found;
    this.listed = order || query ? [...rows, ...gaps] : this.entries;
    const isWhole = this.gaps.length === 0 && table.search === undefined;
    const total = formatCount(this.rows.length, isWhole ? 'row' : 'saved row');
    const counted = answered
      ? formatCount(found.length, 'row matches', 'rows match')
      : `${found.length.toLocaleString('en-US')} of ${total} match`;
    this.status.textContent = query && `${counted} “${query}”.`;
    const isTree = this.isTree && !this.isFlat;
    const widths = columnWidths(table.columns, this.entries, isTree);
    mark(this.scroller, 'tree', isTree);
    this.heads.forEach((head, at) => {
      head.style.minWidth = widths[at];
      const way = order?.column !== at ? 'none' : order.descending ? 'descending' : 'ascending';
      set(head, this.sorts ? { 'aria-sort': way, 'data-sign': SORT_SIGNS[way] } : {});
    });
    this.draw();
    this.scroller.scrollTop = 0;
  }

  private get sorts(): boolean {
    return !this.table.unsorted && this.rows.length >= SORTED_ROWS;
  }

  private draw(): void {
    const focused = (this.node.getRootNode() as Document).activeElement;
    fill(this.body, this.lines(this.listed, { prefix: '', depth: Number(this.isTree) }));
    if (focused instanceof HTMLElement && this.body.contains(focused)) {
      focused.focus({ preventScroll: true });
    }
    if (this.node.isConnected) {
      this.fitting.fit();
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

  private lines(entries: readonly TableEntry[], place: Place): Child[] {
    const length = this.lengthOf(entries);
    const lines = entries
      .slice(0, length)
      .map(entry => (isRow(entry) ? this.row(entry, place) : this.group(entry, place)));
    return [lines, entries.length > length && indent(this.more(entries, length), place.depth)];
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

  /** Sorted and filtered rows start closed, since their children are in the list by themselves. */
  private isOpen(entry: TableEntry, place: Place): boolean {
    const openness = this.isListedAlone(place) ? this.openAlone : this.open;
    const atFirst = () => this.surroundings?.arrangement.open.get(nameOf(entry)) ?? entry.open;
    return openness.get(entry) ?? (openness === this.open && atFirst() === true);
  }

  private isListedAlone({ depth }: Place): boolean {
    return this.isFlat && depth <= 1;
  }

  private toggle(entry: TableEntry): void {
    const place = this.places.get(entry)!;
    const openness = this.isListedAlone(place) ? this.openAlone : this.open;
    openness.set(entry, !this.isOpen(entry, place));
    if (openness === this.open) {
      this.surroundings?.arrangement.open.set(nameOf(entry), this.isOpen(entry, place));
    }
    if (isRow(entry) && !this.fetched.has(entry)) {
      this.unfoldedTo.delete(entry); // so that a request that was refused is made again
    }
    this.draw();
  }

  private row(row: TableRow, place: Place): Child {
    const { columns } = this.table;
    const unfold = unfolds(row) ? () => this.toggle(row) : null;
    const drawn = this.drawn.get(row) ?? drawRow(row, columns, this.opener?.(row) ?? null, unfold);
    this.drawn.set(row, drawn);
    this.places.set(row, place);
    drawn.put(place, !this.isListedAlone(place));
    const words = wordsOf(this.query);
    for (const cell of Array.from(drawn.lines[0].children)) {
      const text = cell.textContent.toLowerCase();
      const found = words.some(word => text.includes(word));
      mark(cell, 'found', found);
    }
    const isOpen = drawn.twisty !== null && this.isOpen(row, place);
    if (drawn.twisty) {
      set(drawn.twisty, { 'aria-expanded': isOpen });
    }
    const below = { ...place, depth: place.depth + 1 };
    return [
      drawn.lines,
      isOpen && [
        (row.blocks || row.fetch !== undefined) && indent(this.blocksOf(row), place.depth),
        this.lines(row.children ?? [], below),
        this.lines(this.fetched.get(row) ?? [], below),
      ],
    ];
  }

  /** The line for a row's blocks. Making it asks the kernel for the rest of the row. */
  private blocksOf(row: TableRow): HTMLElement {
    const known = this.unfoldedTo.get(row);
    if (known) {
      return known;
    }
    const { surroundings } = this;
    const status = statusLine();
    const content = el('div', 'indented', surroundings?.showBlocks(row.blocks ?? []), status);
    const line = across('below', content, this.table.columns);
    this.unfoldedTo.set(row, line);
    if (row.fetch === undefined || !surroundings) {
      this.fetched.set(row, []);
      return line;
    }
    void fetchPart(surroundings.link, { key: row.fetch }, said => fill(status, said)).then(part => {
      if (part && this.unfoldedTo.get(row) === line) {
        this.fetched.set(row, withSavedRows(part.rows));
        status.before(el('div', '', surroundings.showBlocks(part.blocks)));
        this.draw();
      }
    });
    return line;
  }

  private group(group: TableGroup, place: Place): Child {
    const { summary, entries, prefix = place.prefix } = group;
    const face = () =>
      entries ? plainButton(phrases(summary), () => this.toggle(group)) : phrases(summary);
    const line = this.summaries.get(group) ?? across('group', face(), this.table.columns);
    this.summaries.set(group, indent(line, Math.max(place.depth - Number(Boolean(entries)), 0)));
    this.places.set(group, place);
    if (!entries) {
      return line;
    }
    const isOpen = this.isOpen(group, place);
    set(line.querySelector('button')!, { 'aria-expanded': isOpen });
    const depth = place.depth + Number(this.isTree);
    return [line, isOpen && this.lines(entries, { prefix, depth })];
  }

  /** A click sorts by the column, a second reverses the order, and a third restores the groups. */
  private head(column: number): HTMLElement {
    const { title, figures = false } = this.table.columns[column];
    const sort = () => {
      const again = this.order?.column === column;
      const reversed = again && this.order?.descending !== figures;
      this.arrange(reversed ? null : { column, descending: again !== figures });
    };
    const face = this.sorts ? set(plainButton(title, sort), { title: `Sort by ${title}` }) : title;
    const head = el('th', figures ? 'figures' : '', face);
    return set(head, { scope: 'col', 'data-column': column });
  }
}

/** Folds may share a summary, such as "each of the 12", so what they start with counts too. */
function nameOf(entry: TableEntry): string {
  if (isRow(entry)) {
    return textOf(entry.cells[0] ?? '');
  }
  return [textOf(entry.summary), ...(entry.entries ?? []).slice(0, 1).map(nameOf)].join('\n');
}

function unfolds({ children, blocks, fetch }: TableRow): boolean {
  return Boolean(children ?? blocks) || fetch !== undefined;
}

function hasTree(entry: TableEntry): boolean {
  return isRow(entry) ? unfolds(entry) : (entry.entries ?? []).some(hasTree);
}

function hasMoreThanCells({ remark, counts, key, detail }: TableRow): boolean {
  return (remark ?? counts ?? key ?? detail) !== undefined;
}

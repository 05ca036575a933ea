/** Which rows of a table are listed, and in what order. */
import { inflateSync, strFromU8, strToU8 } from 'fflate';

import type { Line, Table, TableEntry, TableGroup, TableRow } from '../generated/payload.js';
import { formatCount } from '../words.js';

export interface Order {
  column: number;
  descending: boolean;
}

const NATURAL = new Intl.Collator('en', { numeric: true });
/** More than the longest saved rows take. Anything longer is cut here and fails to parse. */
const MOST_SAVED_BYTES = 2 ** 23;

export function isRow(entry: TableEntry): entry is TableRow {
  return 'cells' in entry;
}

export function textOf(cell: string | Line = ''): string {
  return typeof cell === 'string'
    ? cell
    : cell.map(each => (typeof each === 'string' ? each : each.text)).join('');
}

/** What is under a row or in a group. */
export function inside(entry: TableEntry): TableEntry[] | undefined {
  return isRow(entry) ? entry.children : entry.entries;
}

/** The entries of a table, with each gap replaced by the rows that were saved for it. */
export function withSavedRows({ entries, saved }: Table): TableEntry[] {
  if (saved === undefined) {
    return entries;
  }
  const bytes = inflateSync(strToU8(atob(saved), true), { out: new Uint8Array(MOST_SAVED_BYTES) });
  const rows = JSON.parse(strFromU8(bytes)) as TableRow[];
  const restore = (entry: TableEntry): TableEntry[] => {
    if (isRow(entry)) {
      return [{ ...entry, children: entry.children?.flatMap(restore) }];
    }
    if (!entry.saved || entry.saved.start === entry.saved.stop) {
      return [{ ...entry, entries: entry.entries?.flatMap(restore) }];
    }
    const { start, stop, unsaved, inline, summary = entry.summary } = entry.saved;
    const text = `… and ${formatCount(unsaved, 'more entry', 'more entries')}, not saved`;
    const rest = unsaved ? [{ summary: [{ text, tone: 'faint' }] }] : [];
    const restored = [...rows.slice(start, stop).flatMap(restore), ...rest];
    return inline ? restored : [{ summary, prefix: entry.prefix, entries: restored }];
  };
  return entries.flatMap(restore);
}

export function wordsOf(query: string): string[] {
  return query.toLowerCase().split(/\s+/).filter(Boolean);
}

/** Every row but those that sum up others, and the lines that tell of rows left out. */
export function unfolded(entries: readonly TableEntry[]): (TableRow | TableGroup)[] {
  return entries.flatMap(entry => {
    const isLine = isRow(entry) ? !entry.sums : !entry.entries;
    return [...(isLine ? [entry] : []), ...unfolded(inside(entry) ?? [])];
  });
}

/** The rows that hold every word of a query, in any case: `attn weight`, `nan`, `float16`. */
export function matching(rows: readonly TableRow[], query: string): TableRow[] {
  const words = wordsOf(query);
  return rows.filter(row => {
    const said = [...row.cells, row.remark, row.detail?.text, row.alarm];
    const text = said.map(textOf).join(' ').toLowerCase();
    return words.every(word => text.includes(word));
  });
}

/** Rows that have nothing in the column come last, in either direction. */
export function sorted(
  rows: readonly TableRow[],
  order: Order,
  figures: boolean,
  width: number,
): TableRow[] {
  const keyOf = ({ cells, order: given }: TableRow): number | string | null => {
    const runsOn = cells.length < width && order.column >= Math.max(cells.length - 1, 1);
    const text = runsOn ? '' : textOf(cells[order.column]);
    const number = parseFloat(text.replaceAll(',', '').replace('inf', 'Infinity'));
    return (
      given?.[order.column] ?? (figures ? (Number.isNaN(number) ? null : number) : text || null)
    );
  };
  const keyed = rows.map(row => ({ row, key: keyOf(row) }));
  keyed.sort(({ key: one }, { key: other }) => {
    if (one === null || other === null) {
      return Number(one === null) - Number(other === null);
    }
    const bothNumbers = typeof one === 'number' && typeof other === 'number';
    const rising = bothNumbers ? one - other || 0 : NATURAL.compare(`${one}`, `${other}`);
    return order.descending ? -rising : rising;
  });
  return keyed.map(({ row }) => row);
}

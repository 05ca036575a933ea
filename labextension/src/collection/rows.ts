/** Which rows of a table are listed, and in what order. */
import { inflateSync, strFromU8, strToU8 } from 'fflate';

import type { Table, TableEntry, TableGroup, TableRow } from '../generated/payload.js';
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

/** The entries of a table, with each gap made a group of the rows that were saved for it. */
export function withSavedRows({ entries, saved }: Table): TableEntry[] {
  if (saved === undefined) {
    return entries;
  }
  const bytes = inflateSync(strToU8(atob(saved), true), { out: new Uint8Array(MOST_SAVED_BYTES) });
  const rows = JSON.parse(strFromU8(bytes)) as TableRow[];
  const restore = (entry: TableEntry): TableEntry => {
    if (isRow(entry) || !entry.saved || entry.saved.start === entry.saved.stop) {
      return isRow(entry) ? entry : { ...entry, entries: entry.entries?.map(restore) };
    }
    const { start, stop, unsaved, summary = entry.summary } = entry.saved;
    const text = `… and ${formatCount(unsaved, 'more entry', 'more entries')}, not saved`;
    const rest = unsaved ? [{ summary: [{ text, tone: 'faint' }] }] : [];
    return { summary, prefix: entry.prefix, entries: [...rows.slice(start, stop), ...rest] };
  };
  return entries.map(restore);
}

export function wordsOf(query: string): string[] {
  return query.toLowerCase().split(/\s+/).filter(Boolean);
}

/** The rows with every group unfolded, and the lines that tell of rows left out. */
export function unfolded(entries: readonly TableEntry[]): (TableRow | TableGroup)[] {
  return entries.flatMap(entry =>
    isRow(entry) || !entry.entries ? [entry] : unfolded(entry.entries),
  );
}

/** The rows that hold every word of a query, in any case: `attn weight`, `nan`, `float16`. */
export function matching(rows: readonly TableRow[], query: string): TableRow[] {
  const words = wordsOf(query);
  return rows.filter(row => {
    const alarm = (row.alarm ?? []).map(each => (typeof each === 'string' ? each : each.text));
    const text = [...row.cells, row.remark, row.detail?.text, ...alarm].join(' ').toLowerCase();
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
    const text = runsOn ? '' : (cells[order.column] ?? '');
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

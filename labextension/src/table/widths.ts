/** The least width of each column, so that folding and sorting move nothing sideways. */
import type { Column, TableEntry } from '../generated/payload.js';
import { inside, isRow, textOf } from './rows.js';

/** In characters. A longer cell wraps. */
const WIDEST = 56;
const BADGE_WIDTH = 6;
const SIGN_WIDTH = 1;
const INDENT = 2;
/** The shares of the table's visible width that the paths, and a column that wraps, may take. */
const PATH_SHARE = '36cqw';
const WRAPPING_SHARE = '30cqw';
/** A first column that wraps holds code or prose, which is what the table is about. */
const PROSE_SHARE = '55cqw';
const WIDEST_PROSE = 80;

/** As CSS lengths: that of the column's longest cell, listed or not. A tree widens as it opens. */
export function columnWidths(
  columns: readonly Column[],
  entries: readonly TableEntry[],
  isTree: boolean,
): string[] {
  const longest = columns.map(({ title }) => title.length + SIGN_WIDTH);
  const measure = (entry: TableEntry, depth: number, isShown: boolean) => {
    if (isRow(entry)) {
      const { cells, label, alarm } = entry;
      const whole = cells.length === columns.length ? cells : cells.slice(0, -1);
      const around = depth * INDENT + (alarm ? BADGE_WIDTH : 0);
      whole.forEach((cell, at) => {
        const name = isShown ? textOf(isTree ? (label ?? cell) : cell).length + around : 0;
        const width = at ? textOf(cell).length : name;
        longest[at] = Math.max(longest[at], width);
      });
    }
    const isOpen = !isTree || (isShown && entry.open === true);
    inside(entry)?.forEach(each => measure(each, depth + Number(isTree), isOpen));
  };
  entries.forEach(entry => measure(entry, Number(isTree), true));
  return columns.map(({ wraps }, at) => {
    // The spare fraction keeps a path that just fits from wrapping on a rounding error.
    const isProse = wraps && !at;
    const width = `${Math.min(longest[at], isProse ? WIDEST_PROSE : WIDEST) + 0.2}ch`;
    const share = isProse ? PROSE_SHARE : at ? WRAPPING_SHARE : PATH_SHARE;
    return at && !wraps ? width : `min(${width}, ${share})`;
  });
}

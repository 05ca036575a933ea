/** Draws one row of a table. */
import { fold } from '../controls.js';
import { type Child, el, fill, mark, set, svg } from '../dom.js';
import type { Column, TableRow } from '../generated/payload.js';
import { phrases, type Visit } from '../phrases.js';

/** A path may wrap after a separator, before an index, and inside a word longer than 32. */
const PATH_PIECE = /\[?[^./[]{1,32}[./]?|./gsu;

export interface Opened {
  /** What the first cell holds. A button has its text replaced by the shortened path. */
  name: Child;
  below?: HTMLElement;
  /** Goes to an element of the row's tensor. */
  visit?: Visit;
}

/** Makes a row one that opens, or returns null. */
export type Opener = (row: TableRow) => Opened | null;

export interface DrawnRow {
  lines: HTMLElement[];
  /** Shows the path without the prefix of its fold. */
  shorten(prefix: string): void;
}

export function drawRow(row: TableRow, columns: readonly Column[], opener?: Opener): DrawnRow {
  const { detail, links = [] } = row;
  const opened = opener?.(row);
  const name = opened?.name instanceof HTMLElement ? opened.name : el('span');
  const text = detail && el('pre', 'text detail', detail.text);
  const end = [row.counts && sparkline(row.counts), row.remark].filter(Boolean);
  const cells = row.cells.map((said, at) => {
    const isLast = at === row.cells.length - 1;
    const index = links.find(link => link.column === at)?.index;
    const content = !at
      ? [name, row.alarm && [' ', phrases(row.alarm)]]
      : isLast && detail && !detail.label
        ? fold(said, text, detail.open)
        : phrases([index ? { text: said, index } : said], opened?.visit);
    const cell = el('td', at || isLast ? '' : 'path', content);
    const rest = isLast ? columns.length - at - 1 : 0;
    const runsToEnd = isLast && end.length === 0 && !(columns[at]?.figures && rest === 0);
    mark(cell, 'figures', rest === 0 && columns[at]?.figures === true);
    mark(cell, 'wraps', runsToEnd);
    return set(cell, { colspan: Math.max(1 + rest + Number(runsToEnd), 1) });
  });
  const tint = row.tinted === 'nan' ? 'tinted' : row.tinted === 'inf' ? 'tinted inf' : '';
  const hasEnd = cells.reduce((sum, cell) => sum + cell.colSpan, 0) <= columns.length;
  const below = [
    detail?.label && el('div', 'indented', fold(detail.label, text, detail.open)),
    opened?.below,
  ].filter(Boolean);
  return {
    lines: [
      el('tr', tint, cells, hasEnd && el('td', 'row-end', end)),
      ...(below.length ? [across('below', below, columns)] : []),
    ],
    shorten: prefix => showPath(name, row.cells[0] ?? '', prefix),
  };
}

function showPath(name: HTMLElement, path: string, prefix: string): void {
  const isShortened = prefix !== '' && path !== prefix && path.startsWith(prefix);
  const label = isShortened ? `…${path.slice(prefix.length).replace(/^\./, '')}` : path;
  const pieces = label.match(PATH_PIECE) ?? [];
  fill(
    name,
    pieces.map((piece, at) => [at > 0 && el('wbr'), piece]),
  );
  set(name, { title: isShortened ? path : null, 'aria-label': isShortened ? path : null });
}

/** A line across all the columns. Its content stays in view when the table scrolls sideways. */
export function across(name: string, content: Child, columns: readonly Column[]): HTMLElement {
  const cell = el('td', 'wraps', el('div', 'spanning', content));
  return el('tr', name, set(cell, { colspan: columns.length + 1 }));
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

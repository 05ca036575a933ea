/** Draws one row of a table. */
import { fold } from '../controls.js';
import { type Child, className, el, fill, mark, set, svg } from '../dom.js';
import type { Column, Line, TableRow } from '../generated/payload.js';
import { phrases, type Visit } from '../phrases.js';
import { textOf } from './rows.js';

const SHORT_REMARK = 12;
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

/** Where a row is drawn. */
export interface Place {
  /** The start of its path, which the fold around it has said. */
  prefix: string;
  /** Its level in a tree, from 1. It is 0 in a flat table. */
  depth: number;
}

export interface DrawnRow {
  lines: HTMLElement[];
  /** The button that unfolds the row, if it has one. */
  twisty: HTMLElement | null;
  visit?: Visit;
  /** Away from its parent, as when it is sorted, a row has its whole path and not its label. */
  put(place: Place, isUnderParent: boolean): void;
}

export function drawRow(
  row: TableRow,
  columns: readonly Column[],
  opened: Opened | null,
  unfold: (() => void) | null,
): DrawnRow {
  const { detail, links = [] } = row;
  const twisty = unfold && plainButton('', unfold);
  twisty?.classList.add(className('twisty'));
  const name =
    opened?.name instanceof HTMLElement
      ? opened.name
      : unfold
        ? plainButton('', unfold)
        : el('span');
  const text = detail && el('pre', 'text detail', detail.text);
  const end = [row.counts && sparkline(row.counts), row.remark].filter(Boolean);
  const cells = row.cells.map((said, at) => {
    const isLast = at === row.cells.length - 1;
    const index = links.find(link => link.column === at)?.index;
    const line = typeof said !== 'string' ? said : [index ? { text: said, index } : said];
    const content = !at
      ? [twisty, name, row.alarm && [' ', phrases(row.alarm)]]
      : isLast && detail && !detail.label
        ? fold(textOf(said), text, detail.open)
        : phrases(line, opened?.visit);
    const cell = el('td', at || isLast ? '' : 'path', content);
    const rest = isLast ? columns.length - at - 1 : 0;
    const runsToEnd = isLast && end.length === 0 && !(columns[at]?.figures && rest === 0);
    mark(cell, 'figures', rest === 0 && columns[at]?.figures === true);
    mark(cell, 'wraps', runsToEnd || rest > 0 || columns[at]?.wraps === true);
    return set(cell, {
      colspan: Math.max(1 + rest + Number(runsToEnd), 1),
      'data-column': rest ? null : at,
    });
  });
  const tint = row.tinted === 'nan' ? 'tinted' : row.tinted === 'inf' ? 'tinted inf' : '';
  const hasEnd = cells.reduce((sum, cell) => sum + cell.colSpan, 0) <= columns.length;
  const isBrief = (row.remark ?? '').length <= SHORT_REMARK;
  const below = [
    detail?.label && el('div', 'indented', fold(detail.label, text, detail.open)),
    opened?.below,
  ].filter(Boolean);
  const lines = [
    el('tr', tint, cells, hasEnd && el('td', isBrief ? 'row-end brief' : 'row-end', end)),
    ...(below.length ? [across('below', below, columns)] : []),
  ];
  if (twisty) {
    set(twisty, { 'aria-label': `Unfold ${textOf(row.cells[0])}` });
  }
  const put = (place: Place, isUnderParent: boolean) => {
    lines.forEach(each => indent(each, place.depth));
    showName(name, row.cells[0] ?? '', place.prefix, isUnderParent ? row.label : undefined);
  };
  return { lines, twisty, visit: opened?.visit, put };
}

export function indent(line: HTMLElement, depth: number): HTMLElement {
  line.style.setProperty('--tv-depth', String(depth));
  return line;
}

function showName(name: HTMLElement, first: string | Line, prefix: string, label?: string): void {
  const path = textOf(first);
  const isShortened = prefix !== '' && path !== prefix && path.startsWith(prefix);
  const shortened = isShortened ? `…${path.slice(prefix.length).replace(/^\./, '')}` : path;
  const shown = label ?? shortened;
  const pieces = (shown.match(PATH_PIECE) ?? []).map((piece, at) => [at > 0 && el('wbr'), piece]);
  fill(name, shown === path && typeof first !== 'string' ? phrases(first) : pieces);
  const whole = shown === path ? null : path;
  set(name, { title: whole, 'aria-label': whole });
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

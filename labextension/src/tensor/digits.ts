/** The digits of a tensor, all of them or the corners, with a selection that can be moved. */
import { type Child, className, el, mark } from '../dom.js';
import { ARROWS, onKeys } from '../keys.js';
import { showTip, tipOnHover } from '../tooltip.js';
import { formatIndex } from '../words.js';
import type { Cells } from './cells.js';
import { gapped, Grid, ROW_LENGTH } from './grid.js';
import { between, holds, type Index, type Region } from './region.js';

/** In values. A table of counts or a small square matrix keeps its columns. */
const LONGEST_ROW = 32;

export interface DigitsView {
  cells: Cells;
  /** The lengths of the axes of `cells`: for a sparse tensor, the number of stored values. */
  lengths: Index;
  entries?: readonly Index[];
  /** How many positions to keep at each end of an axis, where fewer are wanted than are here. */
  edgeitems: number | null;
  select(region: Region): void;
}

export function showDigits({
  cells,
  lengths,
  entries,
  edgeitems,
  select,
}: DigitsView): HTMLElement {
  const grid = new Grid(cells);
  const kept = cells.positions.map((along, axis) =>
    along.filter(at => edgeitems === null || at < edgeitems || at >= lengths[axis] - edgeitems),
  );
  const last = kept.length - 1;
  const slots = gapped(kept[last], lengths[last]);
  const tables = entries
    ? grid.entries(slots, entries)
    : kept.length === 1 || isLongRow(cells, lengths)
      ? grid.vector(slots)
      : hasLongRows(cells, kept, lengths)
        ? grid.longRows(product(kept.slice(0, -1)), slots)
        : slices(grid, kept, lengths);
  const host = el('div', 'digits scrolls', tables);
  describeOnHover(host, grid);
  selectable(host, grid, select);
  return host;
}

/** One row, such as a batch of one text's tokens, which wraps as a vector does if it is long. */
function isLongRow(cells: Cells, lengths: Index): boolean {
  const isRow = lengths.slice(0, -1).every((length, axis) => length === 1 && !cells.tick(axis, 0));
  return isRow && lengths[lengths.length - 1] > ROW_LENGTH;
}

function hasLongRows(cells: Cells, kept: number[][], lengths: Index): boolean {
  const isPlain = kept.every(
    (along, axis) => along.length === lengths[axis] && !cells.tick(axis, 0),
  );
  return isPlain && lengths[lengths.length - 1] > LONGEST_ROW;
}

function slices(grid: Grid, kept: number[][], lengths: Index): Child[] {
  const axes = [kept.length - 2, kept.length - 1];
  const [rows, columns] = axes.map(axis => gapped(kept[axis], lengths[axis]));
  const total = lengths.slice(0, -2).reduce((count, length) => count * length, 1);
  const tables = [];
  for (const leading of product(kept.slice(0, -2))) {
    const base = [...leading, ...axes.map(axis => kept[axis][0])];
    if (grid.cells.offset(base) === null) {
      break;
    }
    const caption = total > 1 && el('div', 'caption', formatIndex([...leading, ':', ':']));
    tables.push(el('div', '', caption, grid.matrix(base, axes, rows, columns)));
  }
  const counts = `${tables.length} of ${total.toLocaleString('en-US')}`;
  return [tables, tables.length < total && el('div', 'faint left-out', `⋯ ${counts} slices`)];
}

function* product([first, ...rest]: number[][]): Generator<number[]> {
  if (!first) {
    yield [];
    return;
  }
  for (const head of first) {
    for (const tail of product(rest)) {
      yield [head, ...tail];
    }
  }
}

export function describeOnHover(host: HTMLElement, grid: Grid): void {
  tipOnHover(host, event => describe(grid, event.target as HTMLElement));
}

function describe({ placed, cells }: Grid, cell: HTMLElement): Child {
  const place = placed.get(cell);
  return place && describeValue(cells, place.index, place.offset);
}

export function describeValue(cells: Cells, index: Index, offset: number): Child {
  const ticks = cells.positions.map((_, axis) => cells.tick(axis, index[axis])).filter(Boolean);
  return [
    el('span', 'faint', formatIndex(index)),
    ' ',
    el('b', '', cells.exact(offset)),
    ticks.length > 0 && el('div', '', ticks.join(' → ')),
  ];
}

/** A click or an arrow key selects a value; with Shift, the block between it and the one before. */
function selectable(host: HTMLElement, grid: Grid, select: (region: Region) => void): void {
  let anchor: Index | undefined;
  let current: HTMLElement | undefined;
  const choose = (cell: HTMLElement, extend: boolean) => {
    const index = grid.placed.get(cell)?.index;
    if (index) {
      [current, anchor] = [cell, extend && anchor ? anchor : index];
      const region = between(anchor, index);
      grid.placed.forEach((place, each) => mark(each, 'chosen', holds(region, place.index)));
      select(region);
    }
  };
  host.addEventListener('click', event => choose(event.target as HTMLElement, event.shiftKey));
  host.addEventListener('mousedown', event => {
    if (event.shiftKey && anchor) {
      // The notebook would select its own cells, and the browser the text in between.
      event.preventDefault();
    }
  });
  onKeys(host, 'Digits. The arrow keys select a value.', event => {
    const step = ARROWS[event.key];
    const next =
      step && (current ? neighbour(grid, current, step) : grid.placed.keys().next().value);
    if (next) {
      choose(next, event.shiftKey);
      const { right, bottom } = next.getBoundingClientRect();
      showTip(describe(grid, next), right, bottom, next);
    }
    return step !== undefined;
  });
}

/** Across is the order of reading, which leads from one slice to the next. */
function neighbour(grid: Grid, cell: HTMLElement, [down, across]: Index): HTMLElement | undefined {
  // A vector wraps to the window, so only the page knows which cell is under which.
  const isWrapped = cell.closest(`.${className('wrapped')}`) !== null;
  const column = (each: HTMLElement) =>
    isWrapped ? each.getBoundingClientRect().left : (each as HTMLTableCellElement).cellIndex;
  const line = [...grid.placed.keys()].filter(each => across || column(each) === column(cell));
  return line[line.indexOf(cell) + down + across];
}

/** Tables of aligned digits, with index labels, shading and visible gaps. */
import { type Child, el, mark, set } from '../dom.js';
import { PALETTE } from '../generated/palette.js';
import { formatIndex } from '../words.js';
import type { Cells } from './cells.js';
import { type Index, range, replaced } from './region.js';

/** A position along an axis, or null for a gap. */
export type Slot = number | null;

export const ROW_LENGTH = 10;
const DARKEST = PALETTE.opacity.behindDigits;

export class Grid {
  /** The cells of every table made so far, with the index and the offset of each value. */
  readonly placed = new Map<HTMLElement, { index: Index; offset: number }>();
  /** The size that has the darkest shade. Zero where all values are alike, and shades say nothing. */
  private readonly reach: number;

  private readonly places: number;
  private widest?: number;

  /** `shaded` has all the numbers that share one scale of shades with these. */
  constructor(
    readonly cells: Cells,
    shaded = cells.numbers,
  ) {
    this.places = cells.texts.reduce((most, text) => Math.max(most, placesOf(text) ?? 0), 0);
    const finite = shaded.filter((value): value is number => Number.isFinite(value));
    const varied = finite.some(value => value !== finite[0]);
    this.reach = varied ? finite.reduce((most, value) => Math.max(most, Math.abs(value)), 0) : 0;
  }

  /** The plane through `base` along two axes. */
  matrix(base: Index, [down, across]: Index, rows: Slot[], columns: Slot[]): HTMLElement {
    const line = (row: Slot) =>
      row === null
        ? [gap('⋮'), columns.map(column => gap(column === null ? '⋱' : '⋮'))]
        : [this.tick(down, row, 'row'), this.run(replaced(base, down, row), across, columns)];
    return this.table([[el('td'), this.heads(across, columns)], ...rows.map(line)]);
  }

  /** Only labels and gaps call for an index row. Without one, the cells wrap to the window. */
  vector(slots: Slot[]): HTMLElement {
    const base = this.cells.positions.map(() => 0);
    const axis = base.length - 1;
    if (slots.includes(null) || this.cells.tick(axis, slots[0] ?? 0) !== undefined) {
      const lines = chunks(slots, slots.length <= ROW_LENGTH + 2 ? slots.length : ROW_LENGTH);
      return this.table(
        lines.flatMap(line => [this.heads(axis, line), this.run(base, axis, line)]),
      );
    }
    return this.wrapped(this.run(base, axis, slots));
  }

  /** Whole rows that are too long for a window, each wrapped beside its index. */
  longRows(rows: Iterable<Index>, columns: Slot[]): HTMLElement {
    const lines = [...rows].map(row => [
      el('div', 'faint', formatIndex(row)),
      this.wrapped(this.run([...row, 0], row.length, columns)),
    ]);
    return el('div', 'long-rows', lines);
  }

  /** The line through `base` along one axis, downwards. */
  column(base: Index, axis: number, positions: number[]): HTMLElement {
    return this.table(
      positions.map(at => [this.tick(axis, at, 'row'), this.run(base, axis, [at])]),
    );
  }

  /** The stored values of a sparse tensor, each beside its index. */
  entries(slots: Slot[], indices: readonly Index[]): HTMLElement {
    const line = (slot: Slot) => {
      const offset = slot === null ? null : this.cells.offset([slot]);
      return offset === null
        ? [gap('⋮'), gap('⋮')]
        : [label(formatIndex(indices[offset]), 'row'), this.cell(indices[offset], offset)];
    };
    return this.table(slots.map(line));
  }

  private wrapped(cells: HTMLElement[]): HTMLElement {
    const table = this.table([cells]);
    mark(table, 'wrapped', true);
    if (this.cells.kind !== 'other') {
      this.widest ??= Math.max(...this.cells.texts.map(text => this.aligned(text).length));
      table.style.setProperty('--tv-cell', `${this.widest}ch`);
    }
    return table;
  }

  private table(rows: Child[]): HTMLElement {
    const body = el('tbody', '', ...rows.map(row => el('tr', '', row)));
    return el('table', this.cells.kind === 'other' ? 'grid words' : 'grid', body);
  }

  private heads(axis: number, slots: Slot[]): HTMLElement[] {
    return slots.map(slot => (slot === null ? gap('⋯') : this.tick(axis, slot, 'col')));
  }

  private tick(axis: number, position: number, scope: string): HTMLElement {
    const tick = this.cells.tick(axis, position);
    return set(label(tick ?? String(position), scope), { title: tick && `${position}: ${tick}` });
  }

  private run(base: Index, axis: number, slots: Slot[]): HTMLElement[] {
    return slots.map(slot => {
      const index = replaced(base, axis, slot ?? -1);
      const offset = this.cells.offset(index);
      return offset === null ? gap('⋯') : this.cell(index, offset);
    });
  }

  /** numpy drops the zeros that end a number. Spaces take their place, to keep the points in line. */
  private aligned(text: string): string {
    const places = placesOf(text);
    return places === null ? text : text + ' '.repeat(this.places - places);
  }

  private cell(index: Index, offset: number): HTMLElement {
    const value = this.cells.numbers[offset];
    const cell = el('td', toneOf(this.cells, offset), this.aligned(this.cells.texts[offset]));
    if (value && this.reach && Number.isFinite(value)) {
      const strength = ((Math.abs(value) / this.reach) * DARKEST).toFixed(2);
      cell.style.background = `rgba(var(--tv-${value > 0 ? 'positive' : 'negative'}),${strength})`;
    }
    this.placed.set(cell, { index, offset });
    return cell;
  }
}

/** The short class name that marks a value which is masked or not finite. */
export function toneOf(cells: Cells, offset: number): string {
  const value = cells.numbers[offset];
  if (value === null || Number.isFinite(value)) {
    return cells.isAbsent(offset) ? 'faint' : '';
  }
  return Number.isNaN(value) ? 'nan' : 'infinite';
}

/** The positions, with a gap wherever some of an axis of this length are left out. */
export function gapped(positions: readonly number[], length: number): Slot[] {
  const slots = positions.flatMap((at, place) =>
    at === (positions[place - 1] ?? -1) + 1 ? [at] : [null, at],
  );
  return positions.at(-1) === length - 1 ? slots : [...slots, null];
}

function placesOf(text: string): number | null {
  return /^-?\d+\.(\d*)$/.exec(text)?.[1].length ?? null;
}

function chunks<Item>(items: Item[], length: number): Item[][] {
  const count = Math.ceil(items.length / length);
  return range(0, count).map(at => items.slice(at * length, (at + 1) * length));
}

function label(text: string, scope: string): HTMLElement {
  return set(el('th', '', text), { scope });
}

function gap(sign: string): HTMLElement {
  return el('td', 'gap', sign);
}

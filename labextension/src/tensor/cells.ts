/** The values that a payload gives as digits, by their index in the tensor. */
import type { Digits, Kind } from '../generated/payload.js';
import { shortestText } from './decimal.js';
import { exactText, formatCells, parseNumber } from './numbers.js';
import { type Index, range } from './region.js';

const ABSENT = new Set(['--', "'NaT'", 'NaT']);
const BOOLEANS: Record<string, number | undefined> = { True: 1, False: 0 };

type Unpacked = Digits & { cells: string[] };

export class Cells {
  /** Along each axis, the positions that have values. */
  readonly positions: number[][];
  readonly texts: readonly string[];
  /** What each value is shaded by. Null for one that is masked or is no number. */
  readonly numbers: (number | null)[];
  private readonly digits: Unpacked;
  private readonly places: Map<number, number>[];

  /** With no `precision`, the texts are Python's own. */
  constructor(
    digits: Digits,
    readonly kind: Kind,
    precision: number | null = null,
  ) {
    this.digits = unpacked(digits);
    const { axes, cells, floats } = this.digits;
    this.positions = axes.map(({ runs }) => positionsOf(runs, cells.length));
    this.places = this.positions.map(along => new Map(along.map((at, place) => [at, place])));
    this.texts = floats && precision !== null ? formatCells(floats, precision) : cells;
    this.numbers = cells.map((_, offset) => this.numberAt(offset));
  }

  /** Where a value stands in `texts`, if it is here. */
  offset(index: Index): number | null {
    let offset = 0;
    for (const [axis, places] of this.places.entries()) {
      offset = offset * places.size + (places.get(index[axis]) ?? NaN);
    }
    return offset < this.texts.length ? offset : null;
  }

  indexAt(offset: number): Index {
    const index: number[] = [];
    for (const along of [...this.positions].reverse()) {
      index.unshift(along[offset % along.length]);
      offset = Math.floor(offset / along.length);
    }
    return index;
  }

  /** The value with every digit that it needs. */
  exact(offset: number): string {
    const { floats, cells } = this.digits;
    return floats ? exactText(floats, offset) : cells[offset];
  }

  /** Whether `numbers` were read from rounded text, as those of a long double are. */
  get isRounded(): boolean {
    return this.kind === 'float' && !this.digits.floats;
  }

  isAbsent(offset: number): boolean {
    return ABSENT.has(this.texts[offset]);
  }

  tick(axis: number, position: number): string | undefined {
    return this.digits.axes[axis].ticks?.[this.places[axis].get(position) ?? -1];
  }

  private numberAt(offset: number): number | null {
    const { floats, cells } = this.digits;
    if (this.kind === 'other' || this.isAbsent(offset)) {
      return null;
    }
    if (floats) {
      const parts = floats.map(({ values }) => parseNumber(values[offset]));
      return parts.length === 1 ? parts[0] : parts.some(Number.isNaN) ? NaN : Math.hypot(...parts);
    }
    const text = cells[offset];
    if (this.kind === 'complex') {
      return text.includes('nan') ? NaN : text.includes('inf') ? Infinity : null;
    }
    return this.kind === 'bool' ? (BOOLEANS[text] ?? null) : parseNumber(text);
  }
}

/** With the cells as text, where the payload has them packed. */
function unpacked(digits: Digits): Unpacked {
  const { cells, floats: [form] = [], precision = 8 } = digits;
  if (typeof cells !== 'string') {
    return { ...digits, cells };
  }
  if (!form) {
    return { ...digits, cells: [...cells].map(bit => (bit === '1' ? 'True' : 'False')) };
  }
  const view = new DataView(Uint8Array.from(atob(cells), char => char.charCodeAt(0)).buffer);
  const size = form.bits === 64 ? 8 : 4;
  const values = range(0, view.byteLength / size).map(at =>
    shortestText(view[size === 8 ? 'getFloat64' : 'getFloat32'](at * size, true), form.bits),
  );
  const floats = [{ ...form, values }];
  return { ...digits, cells: formatCells(floats, precision), floats };
}

/** Only axes that were cut to their first few slices have more positions than there are cells. */
const MOST_SPARE_POSITIONS = 100_000;

function positionsOf(runs: number[][], cells: number): number[] {
  const count = runs.reduce((sum, [start, stop]) => sum + Math.abs(stop - start), 0);
  if (count > cells + MOST_SPARE_POSITIONS) {
    throw new RangeError('an axis has far more positions than there are cells');
  }
  return runs.flatMap(([start, stop]) => range(start, stop));
}

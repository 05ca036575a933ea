/** The cells of a picture, decoded: which values each stands for, and what is known of them. */
import { inflateSync, strToU8 } from 'fflate';

import type { Picture, Scale } from '../generated/payload.js';
import { approximate } from '../words.js';
import { clamp, type Index, range, type Region } from './region.js';

export const NAN = 1;
const FLAG_NAMES = ['NaN', '+inf', '-inf'];
const EMPTY = -128;
const MOST_CELLS = 1 << 20;

export function anchorOf({ low, high }: Scale): number {
  return clamp(0, low, high);
}

export function reachOf(scale: Scale): number {
  return Math.max(scale.high - anchorOf(scale), anchorOf(scale) - scale.low);
}

/** Cells are numbered by panel, then row, then column. */
export class Pooled {
  /** The number of cells along each axis. */
  readonly counts: number[];
  readonly panelAxes: number[];
  readonly panels: number;
  readonly height: number;
  readonly width: number;
  readonly flags: Int8Array;
  readonly shown: Int8Array;
  private readonly other: Int8Array | null;

  /** `origin` is the index of the first value, for a picture of part of a tensor. */
  constructor(
    readonly picture: Picture,
    readonly origin: Index = picture.shape.map(() => 0),
  ) {
    const { shape, steps, rows, columns } = picture;
    this.counts = shape.map((length, axis) => Math.ceil(length / steps[axis]));
    this.panelAxes = range(0, shape.length).filter(axis => axis !== rows && axis !== columns);
    this.panels = this.panelAxes.reduce((count, axis) => count * this.counts[axis], 1);
    this.height = rows === undefined ? 1 : this.counts[rows];
    this.width = this.counts[columns];
    const size = this.panels * this.height * this.width;
    if (!(size > 0 && size <= MOST_CELLS)) {
      throw new RangeError(`a picture of ${size} cells`);
    }
    this.flags = inflated(picture.flags, size, 0);
    this.shown = inflated(picture.shown, size, EMPTY);
    this.other = picture.other ? inflated(picture.other, size, EMPTY) : null;
    if (picture.smooth) {
      [this.shown, this.other].forEach(plane => plane && accumulate(plane));
    }
  }

  /** Whether some cell has no value at all, finite or not. */
  get hasMasked(): boolean {
    const { shown, flags, picture } = this;
    return (
      !picture.bitmap &&
      shown.includes(EMPTY) &&
      shown.some((code, cell) => code === EMPTY && !flags[cell])
    );
  }

  get size(): number {
    return this.shown.length;
  }

  /** How strong the colour of a code is, from -1 to 1, or null for no finite value. */
  strength(code: number): number | null {
    const { levels = 1, whole } = this.picture;
    const middle = whole || code === 0 ? code : code - Math.sign(code) / 2;
    return code === EMPTY ? null : clamp(middle / levels, -1, 1);
  }

  /** Bounds on the finite values of a cell, if it has any. */
  bounds(cell: number): [number, number] | null {
    const { scale } = this.picture;
    const code = this.shown[cell];
    if (!scale || code === EMPTY) {
      return null;
    }
    const other = this.other ? this.other[cell] * (code < 0 ? -1 : 1) : code;
    return [
      this.level(Math.min(code, other), scale)[0],
      this.level(Math.max(code, other), scale)[1],
    ];
  }

  /** `within -2.6 … 3.1`, and what is not finite. */
  describe(cell: number): string {
    const bounds = this.bounds(cell);
    const found = FLAG_NAMES.filter((_, bit) => this.flags[cell] & (1 << bit));
    if (bounds && this.picture.scale) {
      const step = reachOf(this.picture.scale) / (this.picture.levels ?? 1);
      const [low, high] = bounds.map(bound => approximate(bound, step / 4));
      found.push(bounds[0] === bounds[1] ? low : `within ${low} … ${high}`);
    }
    return found.join(', ') || (this.picture.bitmap ? '' : 'masked');
  }

  /** A cell's place along each axis, counted in cells. */
  place(cell: number): number[] {
    const place = [...this.counts];
    for (const axis of this.order().reverse()) {
      place[axis] = cell % this.counts[axis];
      cell = Math.floor(cell / this.counts[axis]);
    }
    return place;
  }

  region(cell: number): Region {
    const { shape, steps } = this.picture;
    return this.place(cell).map((at, axis) => [
      this.origin[axis] + at * steps[axis],
      this.origin[axis] + Math.min((at + 1) * steps[axis], shape[axis]),
    ]);
  }

  /** The cell that holds an index, or the nearest to it. */
  cellAt(index: Index): number {
    return this.order().reduce((cell, axis) => {
      const at = Math.floor((index[axis] - this.origin[axis]) / this.picture.steps[axis]);
      return cell * this.counts[axis] + clamp(at, 0, this.counts[axis] - 1);
    }, 0);
  }

  private order(): number[] {
    const { rows, columns } = this.picture;
    return [...this.panelAxes, ...(rows === undefined ? [] : [rows]), columns];
  }

  /** The values that share a code. */
  private level(code: number, scale: Scale): [number, number] {
    const { levels = 1, whole } = this.picture;
    const edge = (at: number) =>
      clamp(anchorOf(scale) + reachOf(scale) * (at / levels), scale.low, scale.high);
    let [low, high] = [edge(code > 0 ? code - 1 : code), edge(code < 0 ? code + 1 : code)];
    if (Math.abs(code) > levels) {
      [low, high] = code > 0 ? [scale.high, scale.greatest] : [scale.least, scale.low];
    }
    if (whole && code !== 0) {
      // The end that is nearer to the anchor belongs to the level before.
      const hair = 1e-6;
      const inward = code > 0 ? hair : -hair;
      [low, high] = [Math.ceil(low + inward), Math.floor(high + inward)];
    }
    return [Math.max(low, scale.least), Math.min(high, scale.greatest)];
  }
}

function accumulate(plane: Int8Array): void {
  for (let at = 1; at < plane.length; at++) {
    plane[at] += plane[at - 1];
  }
}

function inflated(plane: string | undefined, size: number, otherwise: number): Int8Array {
  if (plane === undefined) {
    return new Int8Array(size).fill(otherwise);
  }
  const packed = strToU8(atob(plane), true);
  // One byte to spare shows a plane that is too long, and no more is ever written.
  const bytes = inflateSync(packed, { out: new Uint8Array(size + 1) });
  if (bytes.length !== size) {
    throw new RangeError(`a plane of ${bytes.length} bytes for ${size} cells`);
  }
  return new Int8Array(bytes.buffer, 0, size);
}

/** The cells of a picture, decoded: which values each stands for, and what is known of them. */
import { inflateSync, strToU8 } from 'fflate';

import type { Picture } from '../generated/payload.js';
import { approximate } from '../words.js';
import { clamp, cornerOf, type Index, range, type Region } from './region.js';
import { Scale } from './scale.js';

export const NAN = 1;
export const EMPTY = -128;
export const NO_CLASS = 255;
const FLAG_NAMES = ['NaN', '+inf', '-inf'];
const MOST_CELLS = 1 << 20;

/** One signed byte for each cell. */
interface Planes {
  flags: Int8Array;
  shown: Int8Array;
  other?: Int8Array;
  means?: Int8Array;
  classes?: Int8Array;
}

/** Codes that count levels of a scale, away from its anchor. */
export interface Levels {
  codes: Int8Array;
  levels: number;
  scale: Scale;
}

/** Cells are numbered by panel, then row, then column. */
export class Pooled {
  /** The number of cells along each axis. */
  readonly counts: number[];
  readonly panelAxes: number[];
  readonly panels: number;
  readonly height: number;
  readonly width: number;
  readonly scale?: Scale;
  readonly means?: Levels;
  private readonly planes: Planes;

  /** `origin` is the index of the first value, for a picture of part of a tensor. */
  constructor(
    readonly picture: Picture,
    readonly origin: Index = picture.shape.map(() => 0),
    planes?: Planes,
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
    this.planes = planes ?? planesOf(picture, size);
    this.scale = picture.scale && new Scale(picture.scale);
    const [means, codes] = [picture.means, this.planes.means];
    this.means = means && codes && { codes, levels: means.levels, scale: new Scale(means.scale) };
  }

  get flags(): Int8Array {
    return this.planes.flags;
  }

  get shown(): Int8Array {
    return this.planes.shown;
  }

  get size(): number {
    return this.shown.length;
  }

  /** Whether some cell has no value at all, finite or not. */
  get hasMasked(): boolean {
    const { shown, flags, picture } = this;
    return (
      !(picture.bitmap || picture.chart) &&
      shown.includes(EMPTY) &&
      shown.some((code, cell) => code === EMPTY && !flags[cell])
    );
  }

  /** Whether the values are 0 and 1, or False and True. */
  get isMask(): boolean {
    return this.picture.whole === true && this.scale?.least === 0 && this.scale.greatest === 1;
  }

  /** One panel as a picture of its own. */
  panel(panel: number): Pooled {
    const count = this.width * this.height;
    const [first, last] = [panel * count, (panel + 1) * count - 1];
    const origin = cornerOf(this.region(first));
    const shape = this.region(last).map(([, stop], axis) => stop - origin[axis]);
    const rings = this.picture.rings
      ?.filter(({ cell }) => first <= cell && cell <= last)
      .map(ring => ({ ...ring, cell: ring.cell - first }));
    const cut = Object.entries(this.planes).map(([name, plane]) => [
      name,
      plane?.subarray(first, last + 1),
    ]);
    return new Pooled({ ...this.picture, shape, rings }, origin, Object.fromEntries(cut));
  }

  /** The share of the scale that a code of `shown` stands for. */
  strength(code: number): number {
    const { levels = 1, whole } = this.picture;
    return strengthOf(code, levels, whole && !this.scale?.floor);
  }

  /** The position of a cell's commonest class among the picture's keys. */
  classOf(cell: number): number {
    return (this.planes.classes?.[cell] ?? NO_CLASS) & 255;
  }

  /** The codes of a cell's least and greatest value, if it has a finite one. */
  codes(cell: number): [number, number] | null {
    const code = this.shown[cell];
    const other = this.planes.other ? this.planes.other[cell] * (code < 0 ? -1 : 1) : code;
    return code === EMPTY ? null : [Math.min(code, other), Math.max(code, other)];
  }

  /** Bounds on the finite values of a cell, if it has any. */
  bounds(cell: number): [number, number] | null {
    const { scale } = this;
    const codes = this.codes(cell);
    return scale && codes ? [this.level(codes[0], scale)[0], this.level(codes[1], scale)[1]] : null;
  }

  /** `within -2.6 … 3.1`, and what is not finite. */
  describe(cell: number): string {
    const { bitmap, chart } = this.picture;
    const found = FLAG_NAMES.filter((_, bit) => this.flags[cell] & (1 << bit));
    const said = [...found, this.describeValues(cell)].filter(Boolean).join(', ');
    return said || (bitmap ? '' : chart ? 'not measured' : 'masked');
  }

  private describeValues(cell: number): string {
    const { scale, means, picture } = this;
    const label = picture.classes?.keys[this.classOf(cell)]?.[0];
    if (label !== undefined) {
      return picture.steps.some(step => step > 1) ? `commonest: ${label}` : label;
    }
    const bounds = this.bounds(cell);
    if (!scale || !bounds) {
      return '';
    }
    const step = scale.reach / (picture.levels ?? 1);
    const write = (bound: number, rounding?: 'down' | 'up') =>
      approximate(bound, scale.floor ? Math.abs(bound) / 10 : step / 4, rounding);
    if (bounds[0] === bounds[1]) {
      return write(bounds[0]);
    }
    if (this.isMask && means && Math.abs(means.codes[cell]) < means.levels) {
      const share = means.scale.value(strengthOf(means.codes[cell], means.levels));
      return `about ${Number((100 * share).toPrecision(1))}% are not zero`;
    }
    return `within ${write(bounds[0], 'down')} … ${write(bounds[1], 'up')}`;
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
    const edge = (at: number) => scale.value(at / levels);
    let [low, high] = [edge(code > 0 ? code - 1 : code), edge(code < 0 ? code + 1 : code)];
    if (Math.abs(code) > levels) {
      [low, high] = code > 0 ? [scale.high, scale.greatest] : [scale.least, scale.low];
    }
    if (whole && code !== 0 && !scale.floor) {
      // The end that is nearer to the anchor belongs to the level before.
      const inward = Math.sign(code) * 1e-6;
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

/** The middle of a level, as a share of its scale. A level of whole numbers is its far end. */
export function strengthOf(code: number, levels: number, whole = false): number {
  return clamp((whole ? code : code - Math.sign(code) / 2) / levels, -1, 1);
}

function planesOf({ flags, shown, other, means, classes, smooth }: Picture, size: number): Planes {
  const decoded = (plane?: string) => (plane === undefined ? undefined : inflated(plane, size));
  const planes = {
    flags: decoded(flags) ?? new Int8Array(size),
    shown: decoded(shown) ?? new Int8Array(size).fill(EMPTY),
    other: decoded(other),
    means: decoded(means?.plane),
    classes: decoded(classes?.plane),
  };
  if (smooth) {
    [planes.shown, planes.other].forEach(plane => plane && accumulate(plane));
  }
  return planes;
}

export function inflated(plane: string, size: number): Int8Array {
  // One byte to spare shows a plane that is too long, and no more is ever written.
  const bytes = inflateSync(strToU8(atob(plane), true), { out: new Uint8Array(size + 1) });
  if (bytes.length !== size) {
    throw new RangeError(`a plane of ${bytes.length} bytes for ${size} cells`);
  }
  return new Int8Array(bytes.buffer, 0, size);
}

/** A block of a tensor: a start and a stop along each axis. */
import type { Taken } from '../generated/payload.js';
import { formatIndex } from '../words.js';

export type Index = readonly number[];
export type Run = readonly [start: number, stop: number];
export type Region = readonly Run[];

export function wholeOf(shape: Index): Region {
  return shape.map(length => [0, length]);
}

/** The least region that holds both corners. */
export function between(one: Index, other: Index = one): Region {
  return one.map((at, axis) => [Math.min(at, other[axis]), Math.max(at, other[axis]) + 1]);
}

export function holds(region: Region, index: Index): boolean {
  return region.every(([start, stop], axis) => start <= index[axis] && index[axis] < stop);
}

export function cornerOf(region: Region): number[] {
  return region.map(([start]) => start);
}

export function sizeOf(region: Region): number {
  return region.reduce((size, [start, stop]) => size * (stop - start), 1);
}

/** `[3, :, 10:20]`, ready to paste after the tensor's name. */
export function sliceText(region: Region, shape: Index): string {
  const parts = region.map(([start, stop], axis) =>
    stop - start === 1 ? start : stop - start === shape[axis] ? ':' : `${start}:${stop}`,
  );
  return formatIndex(parts);
}

/** As `sliceText`, for a region of a slice, in the indices of the tensor that it was taken from. */
export function originalSliceText(region: Region, taken: readonly Taken[]): string {
  const runs = [...region];
  const parts = taken.map(({ start, step, length }) => {
    const [from, to] = step === undefined ? [0, 1] : runs.shift()!;
    const [first, last] = [from, to - 1].map(at => start + at * (step ?? 0));
    if (first === last) {
      return first;
    }
    if (step === 1) {
      return to - from === length ? ':' : `${first}:${last + 1}`;
    }
    const stop = last + Math.sign(step!);
    return `${first}:${stop < 0 ? '' : stop}:${step}`;
  });
  return formatIndex(parts);
}

/** A run of `span` positions around a centre, moved or cut so as to lie within the axis. */
export function runAround(centre: number, span: number, length: number): Run {
  const size = Math.min(Math.round(span), length);
  const start = clamp(Math.round(centre - size / 2), 0, length - size);
  return [start, start + size];
}

export function replaced<Item>(items: readonly Item[], at: number, item: Item): Item[] {
  return items.map((each, position) => (position === at ? item : each));
}

export function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}

export function range(start: number, stop: number): number[] {
  return Array.from({ length: stop - start }, (_, at) => start + at);
}

/** Maps values to shares of a scale and back: 0 has no colour, and ±1 the strongest. */
import type { ScaleBounds } from '../generated/payload.js';
import { clamp } from './region.js';

export class Scale {
  readonly low: number;
  readonly high: number;
  readonly least: number;
  readonly greatest: number;
  readonly ends: string[];
  /** The value that has no colour. */
  readonly anchor: number;
  /** How far from the anchor colour is strongest. */
  readonly reach: number;
  /** Set on a log scale: the size from which colour grows. */
  readonly floor?: number;

  constructor({ low, high, floor, top, least, greatest, ends }: ScaleBounds) {
    const size = floor === undefined ? NaN : (top ?? NaN);
    this.low = low ?? clamp(least, -size, 0);
    this.high = high ?? clamp(greatest, 0, size);
    if (!(this.low <= this.high)) {
      throw new RangeError('a scale with no range');
    }
    [this.least, this.greatest, this.ends, this.floor] = [least, greatest, ends, floor];
    this.anchor = clamp(0, this.low, this.high);
    this.reach = Math.max(this.high - this.anchor, this.anchor - this.low);
  }

  /** The shares of `low` and `high`. */
  get span(): [number, number] {
    return [this.share(this.low), this.share(this.high)];
  }

  share(value: number): number {
    const { floor, anchor, reach } = this;
    if (floor === undefined) {
      return (value - anchor) / (reach || 1);
    }
    const [bottom, top, size] = [floor, reach, Math.abs(value)].map(Math.log);
    return Math.sign(value) * Math.max((size - bottom) / (top - bottom), 0);
  }

  /** A share of 0 is zero itself, since the first level of a log scale reaches down to it. */
  value(share: number): number {
    const { floor, anchor, reach } = this;
    const size = Math.abs(share);
    const value =
      floor === undefined
        ? anchor + reach * share
        : Math.sign(share) * floor ** (1 - size) * reach ** size;
    return clamp(value, this.low, this.high);
  }
}

/** A histogram of the bulk of the values, with the tails counted beside it. */
import { type Child, el, set } from '../dom.js';
import type { Histogram } from '../generated/payload.js';
import { tipOnHover } from '../tooltip.js';
import { approximate, formatCount } from '../words.js';

interface Bar {
  count: number;
  /** The values in it. */
  label: string;
  tone: string;
}

export function showHistogram(histogram: Histogram, size: 'small' | 'large'): HTMLElement {
  const { low, high, counts, sampled } = histogram;
  const bars = barsOf(histogram);
  const tallest = counts.reduce((most, count) => Math.max(most, count), 1);
  const total = bars.reduce((sum, bar) => sum + bar.count, 0);
  const columns = bars.map(({ count, tone }) => {
    const bar = el('i', tone);
    // No bin that holds a value may look empty.
    bar.style.height = count
      ? `max(${(100 * Math.min(count / tallest, 1)).toFixed(1)}%, 2px)`
      : '0';
    return el('span', tone === 'tail' ? 'apart' : '', bar);
  });
  const plot = el('div', 'bars', columns);
  tipOnHover(plot, event => {
    const bar = bars[columns.findIndex(column => column.contains(event.target as Node))];
    return bar && describe(bar, total, sampled === true);
  });
  const ends = [low, high].map(end => approximate(end, high / 50 - low / 50));
  const axis = el('div', 'extents', el('span', '', ends[0]), el('span', '', ends[1]));
  const label = `Histogram from ${ends[0]} to ${ends[1]}`;
  return set(el('div', `histogram ${size}`, plot, axis), { role: 'img', 'aria-label': label });
}

function describe({ count, label }: Bar, total: number, sampled: boolean): Child {
  const share = `${Number(((100 * count) / total).toPrecision(2))}%`;
  const amount = sampled ? `about ${share}` : `${formatCount(count, 'value')}, ${share}`;
  return [el('span', 'faint', label), ' ', el('b', '', amount)];
}

function barsOf({ low, high, counts, below, above, whole }: Histogram): Bar[] {
  const width = whole
    ? Math.ceil((high - low + 1) / counts.length)
    : high / counts.length - low / counts.length;
  const write = (value: number) => approximate(value, width);
  const bars = counts.map((count, at) => {
    const start = low + at * width;
    const stop = start + width - (whole ? 1 : 0);
    const label = start === stop ? write(start) : `${write(start)} … ${write(stop)}`;
    return { count, label, tone: start + stop < 0 ? 'below-zero' : 'above-zero' };
  });
  const tail = (count: number, label: string) => (count ? [{ count, label, tone: 'tail' }] : []);
  return [...tail(below, `below ${write(low)}`), ...bars, ...tail(above, `above ${write(high)}`)];
}

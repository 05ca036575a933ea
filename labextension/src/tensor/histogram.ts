/** A histogram of the bulk of the values, with the tails counted beside it. */
import { type Child, el, set } from '../dom.js';
import type { Histogram } from '../generated/payload.js';
import { tipOnHover } from '../tooltip.js';
import { approximate, formatCount } from '../words.js';
import { rangeLabels } from './legend.js';

interface Bar {
  count: number;
  /** The values in it. */
  label: string;
  tone: string;
}

export function showHistogram(histogram: Histogram, size: 'small' | 'large'): HTMLElement {
  const { ends, below, above, sampled } = histogram;
  const bars = barsOf(histogram);
  const tallest = bars.reduce((most, { count }) => Math.max(most, count), 1);
  const total = bars.reduce((sum, bar) => sum + bar.count, 0);
  const columns = bars.map(({ count, tone }) => {
    const column = el('span', tone);
    // As square roots, a spike flattens nothing.
    column.style.backgroundSize = `100% ${Math.ceil(100 * Math.sqrt(count / tallest))}%`;
    return column;
  });
  const plot = el('div', 'bars', columns);
  tipOnHover(plot, event => {
    const bar = bars[columns.indexOf(event.target as HTMLElement)];
    return bar && describe(bar, total, sampled === true);
  });
  const axis = rangeLabels(ends, below > 0, above > 0);
  const label = `Histogram from ${ends[0]} to ${ends[1]}`;
  const note = size === 'large' && `heights: √count${sampled ? ', of a sample' : ''}`;
  return set(el('div', `histogram ${size}-histogram`, plot, axis, note), {
    role: 'img',
    'aria-label': label,
  });
}

function describe({ count, label }: Bar, total: number, sampled: boolean): Child {
  const share = `${Number(((100 * count) / total).toPrecision(2))}%`;
  const amount = sampled ? `about ${share}` : `${formatCount(count, 'value')}, ${share}`;
  return [el('span', 'faint', label), ' ', el('b', '', amount)];
}

function barsOf({ low, high, counts, below, above, whole, log }: Histogram): Bar[] {
  const width = whole
    ? Math.ceil((high - low + 1) / counts.length)
    : high / counts.length - low / counts.length;
  const write = (value: number) =>
    log ? approximate(10 ** value, 10 ** value * width) : approximate(value, width);
  const bars = counts.map((count, at) => {
    const start = low + at * width;
    const stop = start + width - (whole ? 1 : 0);
    const label = start === stop ? write(start) : `${write(start)} … ${write(stop)}`;
    return { count, label, tone: start + stop < 0 && !log ? 'below-zero' : 'above-zero' };
  });
  const tail = (count: number, label: string) => (count ? [{ count, label, tone: 'tail' }] : []);
  return [...tail(below, `below ${write(low)}`), ...bars, ...tail(above, `above ${write(high)}`)];
}

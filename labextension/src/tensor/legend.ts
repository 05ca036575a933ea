/** What the colours and the cells of a picture stand for. */
import { type Child, el } from '../dom.js';
import type { Scale } from '../generated/payload.js';
import { approximate } from '../words.js';
import { colourOf } from './paint.js';
import { anchorOf, type Pooled, reachOf } from './pooled.js';
import { range } from './region.js';
import { longAxes } from './sheet.js';

const STOPS = 24;

export function colourBar(scale: Scale): HTMLElement {
  const { low, high, least, greatest } = scale;
  const stops = range(0, STOPS + 1).map(at => {
    const value = low * (1 - at / STOPS) + high * (at / STOPS);
    const [red, green, blue, opacity] = colourOf((value - anchorOf(scale)) / (reachOf(scale) || 1));
    return `rgba(${red},${green},${blue},${(opacity / 255).toFixed(2)})`;
  });
  const bar = el('div', 'colours');
  bar.style.background = `linear-gradient(to right, ${stops.join(',')})`;
  const write = (value: number) => approximate(value, high / 50 - low / 50);
  const ends = [
    `${least < low ? '≤ ' : ''}${write(low)}`,
    `${greatest > high ? '≥ ' : ''}${write(high)}`,
  ];
  return el('div', 'scale', bar, el('div', 'extents', ...ends.map(end => el('span', '', end))));
}

/** The axes, where they are not plain to see, and how much a cell holds. */
export function explanation(
  pooled: Pooled,
  names: readonly (string | null)[],
  isMap: boolean,
): Child {
  const { rows, columns, steps, shape, sampled } = pooled.picture;
  const name = (axis: number) => names[axis] ?? `axis ${axis}`;
  const isPlain =
    isMap || (names.length === 0 && shape.length <= 2 && columns === shape.length - 1);
  const panels = longAxes(pooled).map(name).join(', ');
  const axes = [
    panels && `panels: ${panels}`,
    rows !== undefined && `↓ ${name(rows)}`,
    `→ ${name(columns)}`,
  ];
  const sizes = steps.filter((step, axis) => step > 1 || axis === rows || axis === columns);
  const cell = sizes.map(step => step.toLocaleString('en-US')).join('×');
  const pooling =
    steps.some(step => step > 1) && `${sampled ? 'a sample' : 'extremes'} of ${cell} a cell`;
  const said = [...(isPlain ? [] : axes), pooling];
  return said.map(text => text && el('span', '', text));
}

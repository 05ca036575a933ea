/** Draws one panel of a picture. Fills are translucent, so one drawing suits every theme. */
import { el, svg } from '../dom.js';
import { NAN, type Pooled } from './pooled.js';
import { clamp, range } from './region.js';

type Colour = readonly [red: number, green: number, blue: number];

const POSITIVE: Colour = [230, 140, 20];
const NEGATIVE: Colour = [50, 125, 225];
const INFINITE: Colour = [150, 70, 210];
const ALARM: Colour = [215, 40, 45];
const NEUTRAL: Colour = [128, 128, 128];

/** Red, green, blue and opacity, for a strength from -1 to 1. */
export function colourOf(strength: number): readonly number[] {
  return [...(strength < 0 ? NEGATIVE : POSITIVE), Math.round(Math.abs(strength) * 255)];
}

/** One pixel for each cell; the style sheet enlarges it without blur. */
export function paintCells(pooled: Pooled, panel: number): Element {
  const { width, height } = pooled;
  const image = new ImageData(width, height);
  const colours = new Map<number, readonly number[]>();
  const colourAt = (cell: number) => {
    const [flags, strength] = [pooled.flags[cell], pooled.strength(cell)];
    if (flags || strength === null) {
      return flags ? [...(flags & NAN ? ALARM : INFINITE), 255] : [...NEUTRAL, 110];
    }
    return colours.get(strength) ?? colours.set(strength, colourOf(strength)).get(strength)!;
  };
  for (let at = 0; at < width * height; at++) {
    image.data.set(colourAt(panel * width * height + at), at * 4);
  }
  const canvas = Object.assign(el('canvas'), { width, height });
  // Kept in main memory: hundreds of small canvases are slow to hand to a GPU.
  canvas.getContext('2d', { willReadFrequently: true })?.putImageData(image, 0, 0);
  return canvas;
}

/** The values of one axis as a line, or as the band between each cell's extremes. */
export function paintCurve(pooled: Pooled): Element {
  const { width, picture } = pooled;
  const y = (value: number) => (1 - shareOf(pooled, value)).toFixed(3);
  const isPooled = picture.steps.some(step => step > 1);
  let path = '';
  let joined = false;
  for (const cell of range(0, width)) {
    const bounds = pooled.bounds(cell);
    if (bounds && isPooled) {
      path += `M${cell},${y(bounds[0])}h1V${y(bounds[1])}h-1z`;
    } else if (bounds) {
      path += `${joined ? 'L' : 'M'}${cell + 0.5},${y(bounds[0] / 2 + bounds[1] / 2)}h0`;
    }
    joined = bounds !== null;
  }
  const { low = 0, high = 0 } = picture.scale ?? {};
  const flagged = range(0, width).filter(cell => pooled.flags[cell]);
  return svg(
    'svg',
    '',
    { viewBox: `0 0 ${width} 1`, preserveAspectRatio: 'none' },
    low < 0 && high > 0 && svg('path', 'zero', { d: `M0,${y(0)}H${width}` }),
    svg('path', isPooled ? 'band' : 'curve', { d: path }),
    flagged.map(cell =>
      svg('path', pooled.flags[cell] & NAN ? 'nan' : 'infinite', { d: `M${cell + 0.5},0v1` }),
    ),
  );
}

/** How far up the scale a value is, from 0 to 1. */
export function shareOf({ picture: { scale } }: Pooled, value: number): number {
  const isFlat = !scale || scale.low === scale.high;
  // Halved, since the distance between the ends may overflow.
  return isFlat ? 0.5 : clamp((value / 2 - scale.low / 2) / (scale.high / 2 - scale.low / 2), 0, 1);
}

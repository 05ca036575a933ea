/** Draws one panel of a picture. Fills are translucent, so one drawing suits every theme. */
import { el, svg } from '../dom.js';
import type { Scale } from '../generated/payload.js';
import { anchorOf, NAN, type Pooled } from './pooled.js';
import { clamp, range } from './region.js';

type Colour = readonly [red: number, green: number, blue: number];

const POSITIVE: Colour = [230, 140, 20];
const NEGATIVE: Colour = [50, 125, 225];
const INFINITE: Colour = [150, 70, 210];
const ALARM: Colour = [215, 40, 45];
const NEUTRAL: Colour = [128, 128, 128];

const FAINTEST = 0.07;
const DIMMED = 0.45;
const MOST_BARS = 80;
/** Room for the stroke of a curve that runs along an edge. */
const MARGIN = 0.02;

/** Red, green, blue and opacity, for a strength from -1 to 1. Only zero is grey. */
export function colourOf(strength: number, dimmed = false): readonly number[] {
  const opacity = FAINTEST + (1 - FAINTEST) * Math.abs(strength) ** 1.25 * (dimmed ? DIMMED : 1);
  const colour = strength < 0 ? NEGATIVE : strength > 0 ? POSITIVE : NEUTRAL;
  return [...colour, Math.round(opacity * 255)];
}

/** One canvas for each panel, with a pixel for each cell. The style sheet enlarges them. */
export function paintCells(pooled: Pooled): HTMLCanvasElement[] {
  const { width, height, picture } = pooled;
  const { flags, shown } = pooled;
  // A pixel for each code, as a signed byte, and after them those for inf and NaN.
  const colours = range(-128, 128).map(code => {
    const strength = pooled.strength(code);
    return strength === null ? [...NEUTRAL, 128] : colourOf(strength, picture.dimmed);
  });
  const bytes = Uint8Array.from([...colours.flat(), ...INFINITE, 255, ...ALARM, 255]);
  const palette = new Uint32Array(bytes.buffer);
  const photograph = picture.bitmap ? decoded(picture.bitmap) : null;
  palette.fill(0, 0, photograph ? colours.length : 0);
  return range(0, pooled.panels).map(panel => {
    const image = new ImageData(width, height);
    const pixels = new Uint32Array(image.data.buffer);
    for (let at = 0, cell = panel * pixels.length; at < pixels.length; at++, cell++) {
      pixels[at] = palette[flags[cell] ? 256 + (flags[cell] & NAN) : shown[cell] + 128];
    }
    const canvas = Object.assign(el('canvas'), { width, height });
    // Kept in main memory: hundreds of small canvases are slow to hand to a GPU.
    const context = canvas.getContext('2d', { willReadFrequently: true })!;
    context.putImageData(image, 0, 0);
    context.globalCompositeOperation = 'destination-over';
    void photograph?.then(bitmap => bitmap && context.drawImage(bitmap, 0, -panel * height));
    return canvas;
  });
}

function decoded(bitmap: string): Promise<HTMLImageElement | null> {
  const image = new Image();
  image.src = `data:image/${bitmap.startsWith('/9j/') ? 'jpeg' : 'png'};base64,${bitmap}`;
  return image.decode().then(
    () => image,
    () => null,
  );
}

/** The values of one axis: as bars where they are few, else as a line or the band of each cell. */
export function paintCurve(pooled: Pooled): Element {
  const { width, picture } = pooled;
  const { scale } = picture;
  const y = (value: number) => (scale ? depthOf(value, scale) : 0).toFixed(3);
  const base = y(scale ? anchorOf(scale) : 0);
  const form = picture.steps.some(step => step > 1)
    ? 'band'
    : width <= MOST_BARS
      ? 'column'
      : 'curve';
  const segments = range(0, width).map(cell => {
    const [low, high] = pooled.bounds(cell) ?? [];
    if (low === undefined || high === undefined) {
      return '';
    }
    const middle = y(low / 2 + high / 2);
    return {
      band: `M${cell},${y(low)}h1V${y(high)}h-1z`,
      column: `M${cell + 0.1},${base}h0.8V${middle}h-0.8z`,
      curve: `${cell && pooled.bounds(cell - 1) ? 'L' : 'M'}${cell + 0.5},${middle}h0`,
    }[form];
  });
  // The same path twice, each in a viewport that cuts it off at zero, gives each sign its colour.
  const zero = scale && scale.low < 0 ? Number(base) : 1 + MARGIN;
  const half = (name: string, top: number, height: number) =>
    height > MARGIN &&
    svg(
      'svg',
      name,
      {
        y: top,
        width,
        height,
        viewBox: `0 ${top} ${width} ${height}`,
        preserveAspectRatio: 'none',
      },
      svg('path', form, { d: segments.join('') }),
    );
  const flagged = range(0, width).filter(cell => pooled.flags[cell]);
  // Where many cells are flagged and have values too, those stay in view under a tick at the top.
  const reach = (cell: number) => (flagged.length > width / 20 && pooled.bounds(cell) ? 0.06 : 1);
  return svg(
    'svg',
    '',
    { viewBox: `0 0 ${width} 1`, preserveAspectRatio: 'none' },
    svg('path', 'zero', { d: `M0,${base}H${width}` }),
    half('above-zero', -MARGIN, zero + MARGIN),
    half('below-zero', zero, 1 + MARGIN - zero),
    flagged.map(cell =>
      svg('path', pooled.flags[cell] & NAN ? 'nan' : 'infinite', {
        d: `M${cell},0h1v${reach(cell)}h-1z`,
      }),
    ),
  );
}

/** How far down the scale a value is, from 0 to 1. Halved, since the span may overflow. */
function depthOf(value: number, { low, high }: Scale): number {
  return low === high ? 0.5 : clamp((high / 2 - value / 2) / (high / 2 - low / 2), 0, 1);
}

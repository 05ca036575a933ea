/** Draws one panel of a picture. Fills are translucent, so one drawing suits every theme. */
import { el, svg } from '../dom.js';
import { PALETTE } from '../generated/palette.js';
import { EMPTY, NAN, NO_CLASS, type Pooled, strengthOf } from './pooled.js';
import { clamp, range } from './region.js';

const { colours: COLOURS, opacity: OPACITY, classes: CLASSES } = PALETTE;
/** For a payload that does not say how its curve is drawn. */
const MOST_BARS = 80;
/** Room for the stroke of a curve that runs along an edge. */
const MARGIN = 0.02;

/** Red, green, blue and opacity, for a strength from -1 to 1. Only zero is grey. */
export function colourOf(strength: number, dimmed = false): readonly number[] {
  const grown = Math.abs(strength) ** OPACITY.exponent * (dimmed ? OPACITY.dimmed : 1);
  const opacity = OPACITY.faintest + (1 - OPACITY.faintest) * grown;
  const colour = COLOURS[strength < 0 ? 'negative' : strength > 0 ? 'positive' : 'neutral'];
  return [...colour, Math.round(opacity * 255)];
}

export function classColour(position: number): number[] {
  return CLASSES[position % CLASSES.length];
}

/** The byte that colours each cell, and the colour of each byte. */
function colouring(pooled: Pooled): [(cell: number) => number, (readonly number[])[]] {
  const { classes, dimmed, chart } = pooled.picture;
  const missing = [...COLOURS.neutral, chart ? 0 : 128];
  if (classes) {
    const opacity = Math.round(255 * (dimmed ? OPACITY.dimmed : 1));
    const colour = (at: number) => (at === NO_CLASS ? missing : [...classColour(at), opacity]);
    return [cell => pooled.classOf(cell), range(0, 256).map(colour)];
  }
  const { means, shown } = pooled;
  const strength = (code: number) =>
    means ? strengthOf(code, means.levels) : pooled.strength(code);
  const colour = (code: number) => (code === EMPTY ? missing : colourOf(strength(code), dimmed));
  const codes = means?.codes ?? shown;
  return [cell => codes[cell] + 128, range(-128, 128).map(colour)];
}

/** One canvas for each panel, with a pixel for each cell. The style sheet enlarges them. */
export function paintCells(pooled: Pooled): HTMLCanvasElement[] {
  const { width, height, picture, flags } = pooled;
  const [byteOf, colours] = colouring(pooled);
  // After the pixel for each byte come those for inf and NaN.
  const flagged = [...COLOURS.infinite, 255, ...COLOURS.alarm, 255];
  const palette = new Uint32Array(Uint8Array.from([...colours.flat(), ...flagged]).buffer);
  const photograph = picture.bitmap ? decoded(picture.bitmap) : null;
  palette.fill(0, 0, photograph ? colours.length : 0);
  return range(0, pooled.panels).map(panel => {
    const image = new ImageData(width, height);
    const pixels = new Uint32Array(image.data.buffer);
    for (let at = 0, cell = panel * pixels.length; at < pixels.length; at++, cell++) {
      pixels[at] = palette[flags[cell] ? 256 + (flags[cell] & NAN) : byteOf(cell)];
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
  const { width, picture, scale, means } = pooled;
  const { form = width <= MOST_BARS ? 'bars' : 'line' } = picture;
  const y = (share: number) => depthAt(pooled, share).toFixed(3);
  const depth = (code: number) => depthOf(pooled, code).toFixed(3);
  const base = y(0);
  const trace = (segment: (cell: number, low: number, high: number) => string) =>
    range(0, width)
      .map(cell => {
        const codes = pooled.codes(cell);
        return codes ? segment(cell, ...codes) : '';
      })
      .join('');
  const point = (cell: number, down: string) =>
    `${cell && pooled.codes(cell - 1) ? 'L' : 'M'}${cell + 0.5},${down}h0`;
  const paths: Record<string, string> = {};
  if (picture.other || (picture.steps.some(step => step > 1) && !picture.chart)) {
    paths[means ? 'band behind' : 'band'] = trace(
      (cell, low, high) => `M${cell},${depth(low)}h1V${depth(high)}h-1z`,
    );
  } else if (form === 'bars') {
    paths.column = trace((cell, code) => `M${cell + 0.1},${base}h0.8V${depth(code)}h-0.8z`);
  } else {
    paths.curve = trace((cell, code) => point(cell, depth(code)));
  }
  if (means) {
    paths.curve = trace(cell => point(cell, y(strengthOf(means.codes[cell], means.levels))));
  }
  // The same paths twice, each in a viewport that cuts it off at zero, give each sign its colour.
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
      Object.entries(paths).map(([form, d]) => svg('path', form, { d })),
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

/** How far down a curve the values of a code are, from 0 to 1. */
export function depthOf(pooled: Pooled, code: number): number {
  return depthAt(pooled, pooled.strength(code));
}

export function depthAt({ scale }: Pooled, share: number): number {
  const [bottom, top] = scale?.span ?? [0, 0];
  return bottom === top ? 0.5 : clamp((top - share) / (top - bottom), 0, 1);
}

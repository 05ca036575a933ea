/** Says what the canvas of an image can tell of its values: themselves, bounds, or nothing. */
import type { Picture } from '../generated/payload.js';
import { approximate } from '../words.js';

const WHITE = 255;

/** `R 255, G 128, B 0`, or bounds on each. Null where the stored image has lost the values. */
export function describePixel(
  canvas: HTMLCanvasElement,
  { row, column }: { row: number; column: number },
  { pixels, bitmap = '', steps, sampled }: Picture,
): string | null {
  if (!pixels || sampled || bitmap.startsWith('/9j/')) {
    return null;
  }
  const bytes = [...canvas.getContext('2d')!.getImageData(column, row, 1, 1).data];
  // A canvas keeps translucent colours multiplied by their opacity, which loses digits.
  if (bytes[3] < WHITE) {
    return null;
  }
  const { channels, black, white, clipped, exact } = pixels;
  const step = white / WHITE - black / WHITE;
  const bound = (byte: number, rounding: 'down' | 'up') =>
    approximate(black + step * byte, step, rounding);
  const values = bytes.slice(0, channels).map((byte, channel) => {
    const low = bound(clipped ? byte - 0.5 : Math.max(byte - 0.5, 0), 'down');
    const high = bound(clipped ? byte + 0.5 : Math.min(byte + 0.5, WHITE), 'up');
    const open = clipped ? { 0: `≤${high}`, [WHITE]: `≥${low}` }[byte] : undefined;
    const text = exact ? String(byte) : (open ?? `${low} … ${high}`);
    return channels > 1 ? `${'RGBA'[channel]} ${text}` : text;
  });
  const isPooled = steps.reduce((count, each) => count * each) > channels;
  return `${isPooled ? 'mean ' : ''}${values.join(', ')}`;
}

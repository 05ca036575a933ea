/** Reads the values of an image back from the canvas that it is drawn on. */
import type { Picture } from '../generated/payload.js';
import { approximate } from '../words.js';

/** `R 255, G 128, B 0`, with `≈` unless the bytes are the values themselves. */
export function describePixel(
  canvas: HTMLCanvasElement,
  { row, column }: { row: number; column: number },
  { pixels }: Picture,
): string {
  const bytes = [...canvas.getContext('2d')!.getImageData(column, row, 1, 1).data];
  if (!pixels) {
    return `drawn as RGB ${bytes.slice(0, 3).join(', ')}`;
  }
  const { channels, black, white, clipped, exact } = pixels;
  if (bytes[3] === 0 && channels < 4) {
    return 'masked';
  }
  // A canvas keeps translucent colours multiplied by their opacity, which loses digits.
  const isExact = exact && bytes[3] === 255;
  const values = bytes.slice(0, channels).map((byte, channel) => {
    const bound = clipped ? { 0: '≤', 255: '≥' }[byte] : undefined;
    const value = black * (1 - byte / 255) + white * (byte / 255);
    const text = white - black === 255 ? black + byte : approximate(value, (white - black) / 30);
    return `${channels > 1 ? `${'RGBA'[channel]} ` : ''}${bound ?? (isExact ? '' : '≈')}${text}`;
  });
  return values.join(', ');
}

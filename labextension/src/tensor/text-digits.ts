/** Restores the floats that a payload leaves to the output's text. */
import type { Excerpt } from '../generated/payload.js';
import { shortestText } from './decimal.js';
import { parseNumber } from './numbers.js';
import { inflated } from './pooled.js';
import { sizeOf, wholeOf } from './region.js';

const FLOAT = /-?(?:\d+\.\d*(?:e[-+]\d+)?|nan|inf)/g;

export function withTextDigits(excerpt: Excerpt, text: string): Excerpt {
  const { inText, digits, lengths } = excerpt;
  if (!inText || !digits.floats) {
    return excerpt;
  }
  const size = sizeOf(wholeOf(lengths));
  const cells = text.match(FLOAT)?.slice(0, size) ?? [];
  if (cells.length < size) {
    throw new RangeError(`a text with ${cells.length} of ${size} values`);
  }
  const [form] = digits.floats;
  const numbers = cells.map(parseNumber);
  const exact = inText.corrections ? corrected(numbers, inText.corrections) : numbers;
  const values = exact.map(value => shortestText(value, form.bits));
  return { ...excerpt, digits: { ...digits, cells, floats: [{ ...form, values }] } };
}

function corrected(numbers: number[], corrections: string): number[] {
  const floats = Float32Array.from(numbers);
  const bits = new Int32Array(floats.buffer);
  const bytes = inflated(corrections, bits.byteLength);
  bits.forEach((_, at) => {
    const unsigned = [3, 2, 1, 0].reduce(
      (sum, plane) => (sum << 8) | (bytes[plane * bits.length + at] & 255),
      0,
    );
    bits[at] += (unsigned >>> 1) ^ -(unsigned & 1);
  });
  return [...floats];
}

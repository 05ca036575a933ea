/**
 * Writes floats at another precision, in the notation that Python chose for them.
 *
 * This is all the formatting of values that the browser repeats. test/number-vectors.json, which
 * Python's tests check too, holds the two to the same output.
 */
import type { Floats } from '../generated/payload.js';
import {
  type Decimal,
  exactDecimal,
  magnitude,
  parseDecimal,
  rounded,
  trimmed,
} from './decimal.js';

const FINITE = /^-?\d/;

/** One text for each value. A complex tensor has two components, the real and the imaginary. */
export function formatCells([real, imaginary]: Floats[], precision: number): string[] {
  const reals = formatFloats(real, precision);
  if (!imaginary) {
    return reals;
  }
  return formatFloats(imaginary, precision).map((text, at) => joinComplex(reals[at], text));
}

/** The shortest text that tells a value from every other of its dtype. */
export function exactText([real, imaginary]: Floats[], at: number): string {
  return imaginary ? joinComplex(real.values[at], imaginary.values[at]) : real.values[at];
}

export function parseNumber(text: string): number {
  return Number(text.replace('inf', 'Infinity'));
}

function joinComplex(real: string, imaginary: string): string {
  return real === '--' ? real : `${real}${imaginary.startsWith('-') ? '' : '+'}${imaginary}j`;
}

function formatFloats(floats: Floats, precision: number): string[] {
  const write = (floats.notation === 'scientific' ? scientific : positional)(floats, precision);
  return floats.values.map(text =>
    FINITE.test(text) ? (text.startsWith('-') ? '-' : '') + write(text) : text,
  );
}

function positional({ notation, bits, shortest }: Floats, precision: number) {
  const places = notation === 'whole' ? 0 : precision;
  return (text: string): string => {
    if (!shortest) {
      const value = rounded(exactDecimal(text, bits), -places);
      return withPoint(value, notation === 'whole');
    }
    const short = trimmed(parseDecimal(text));
    const fits = short.exponent >= -places && short.exponent < 0;
    const value = fits ? short : trimmed(rounded(exactDecimal(text, bits), -places));
    return withPoint(rounded(value, Math.min(value.exponent, 0)), true);
  };
}

function scientific({ values, bits, shortest }: Floats, precision: number) {
  let [places, exponentWidth] = [precision, 2];
  if (shortest) {
    // numpy gives every value as many digits as the longest needs.
    const needed = values
      .filter(text => FINITE.test(text))
      .map(text => {
        const short = trimmed(parseDecimal(text));
        const fits = placesOf(short) <= precision;
        return fits ? short : trimmed(significant(exactDecimal(text, bits), precision));
      });
    places = needed.reduce((most, value) => Math.max(most, placesOf(value)), 0);
    exponentWidth = needed.some(value => Math.abs(magnitude(value)) >= 100) ? 3 : 2;
  }
  return (text: string): string => {
    const short = trimmed(parseDecimal(text));
    const whole = shortest && placesOf(short) === places;
    const value = whole ? short : significant(exactDecimal(text, bits), places);
    const power = magnitude(value);
    const mantissa = withPoint({ digits: value.digits, exponent: -places }, shortest === true);
    const exponent = String(Math.abs(power)).padStart(exponentWidth, '0');
    return `${mantissa}e${power < 0 ? '-' : '+'}${exponent}`;
  };
}

function placesOf(value: Decimal): number {
  return magnitude(value) - value.exponent;
}

/** Rounded to one digit and `places` more. Twice, since 9.99 gains a digit on the way to 10.0. */
function significant(value: Decimal, places: number): Decimal {
  const once = rounded(value, magnitude(value) - places);
  return rounded(once, magnitude(once) - places);
}

function withPoint({ digits, exponent }: Decimal, barePoint: boolean): string {
  const text = digits.toString().padStart(1 - exponent, '0');
  if (exponent === 0) {
    return barePoint ? `${text}.` : text;
  }
  return `${text.slice(0, exponent)}.${text.slice(exponent)}`;
}

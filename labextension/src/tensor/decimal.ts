/** Exact decimal arithmetic. `toFixed` will not do: it rounds a tie up, and Python to even. */

/** A number that is not negative: `digits` × 10^`exponent`. */
export interface Decimal {
  digits: bigint;
  exponent: number;
}

/** Reads `12.5` or `1.25e+01`, without its sign. */
export function parseDecimal(text: string): Decimal {
  const [mantissa, exponent = '0'] = text.replace(/^-/, '').split('e');
  const [whole, fraction = ''] = mantissa.split('.');
  return { digits: BigInt(whole + fraction), exponent: Number(exponent) - fraction.length };
}

/** The float of this many bits that is nearest to the text, without its sign. */
export function exactDecimal(text: string, bits: number): Decimal {
  let value = nearestFloat(Math.abs(Number(text)), bits);
  let halvings = 0;
  for (; !Number.isInteger(value); halvings++) {
    value *= 2;
  }
  return { digits: BigInt(value) * 5n ** BigInt(halvings), exponent: -halvings };
}

/** The shortest decimal that reads back as the same float of this many bits. */
export function shortestText(value: number, bits: number): string {
  const [sign, size] = [value < 0 || Object.is(value, -0) ? '-' : '', Math.abs(value)];
  if (!Number.isFinite(value)) {
    return Number.isNaN(value) ? 'nan' : `${sign}inf`;
  }
  let short = size;
  for (let digits = 9; bits !== 64 && digits > 0; digits--) {
    const fewer = Number(size.toPrecision(digits));
    short = nearestFloat(fewer, bits) === size ? fewer : short;
  }
  const isPlain = short === 0 || (short >= 1e-4 && short < 1e16);
  return sign + (isPlain ? String(short).replace(/^\d+$/, '$&.0') : short.toExponential());
}

function nearestFloat(value: number, bits: number): number {
  if (bits !== 16) {
    return bits === 32 ? Math.fround(value) : value;
  }
  const spacing = 2 ** (Math.max(Math.floor(Math.log2(value)), -14) - 10);
  const nearest = Math.round(value / spacing);
  const isTie = nearest - value / spacing === 0.5;
  return (isTie ? nearest - (nearest % 2) : nearest) * spacing;
}

/** The nearest multiple of 10^`exponent`. */
export function rounded(value: Decimal, exponent: number): Decimal {
  const unit = 10n ** BigInt(Math.abs(exponent - value.exponent));
  if (exponent <= value.exponent) {
    return { digits: value.digits * unit, exponent };
  }
  const [quotient, twiceRest] = [value.digits / unit, (value.digits % unit) * 2n];
  const up = twiceRest > unit || (twiceRest === unit && quotient % 2n === 1n);
  return { digits: up ? quotient + 1n : quotient, exponent };
}

/** The same number with no zero at the end of its digits. */
export function trimmed({ digits, exponent }: Decimal): Decimal {
  if (digits === 0n) {
    return { digits, exponent: 0 };
  }
  for (; digits % 10n === 0n; exponent++) {
    digits /= 10n;
  }
  return { digits, exponent };
}

/** The power of ten of the first digit. */
export function magnitude({ digits, exponent }: Decimal): number {
  return digits === 0n ? 0 : digits.toString().length - 1 + exponent;
}

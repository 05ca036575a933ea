/** Small phrases, written as the Python side writes them. */

export function formatCount(count: number, noun: string, plural = `${noun}s`): string {
  return `${count.toLocaleString('en-US')} ${count === 1 ? noun : plural}`;
}

export function formatIndex(index: readonly (number | string)[]): string {
  return `[${index.join(', ')}]`;
}

/** With enough digits to show a difference of `resolution`. A bound is rounded outwards. */
export function approximate(value: number, resolution: number, rounding?: 'down' | 'up'): string {
  const needed = Math.ceil(Math.log10(Math.abs(value) / resolution) + 0.5);
  const digits = Math.min(Math.max(needed || 0, 2), 16);
  let short = Number(value.toPrecision(digits));
  if (rounding === 'down' ? short > value : rounding === 'up' && short < value) {
    const unit = 10 ** (Math.floor(Math.log10(Math.abs(value))) + 1 - digits);
    const moved = Number((short + Math.sign(value - short) * unit).toPrecision(digits));
    short = Number.isFinite(moved) && moved !== short ? moved : value;
  }
  const size = Math.abs(short);
  if (Number.isSafeInteger(value) && size < 1e9) {
    return String(value);
  }
  return size && (size < 1e-4 || size >= 1e9) ? short.toExponential() : String(short);
}

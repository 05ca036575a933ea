/** Small phrases, written as the Python side writes them. */

export function formatCount(count: number, noun: string, plural = `${noun}s`): string {
  return `${count.toLocaleString('en-US')} ${count === 1 ? noun : plural}`;
}

export function formatIndex(index: readonly (number | string)[]): string {
  return `[${index.join(', ')}]`;
}

/** A bound or a tick, with enough digits to show a difference of `resolution`. */
export function approximate(value: number, resolution: number): string {
  const needed = Math.ceil(Math.log10(Math.abs(value) / resolution) + 0.5);
  const short = Number(value.toPrecision(Math.min(Math.max(needed || 0, 2), 16)));
  const size = Math.abs(short);
  if (Number.isSafeInteger(value) && size < 1e9) {
    return String(value);
  }
  return size && (size < 1e-4 || size >= 1e9) ? short.toExponential() : String(short);
}

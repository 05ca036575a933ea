/** Small phrases, written as the Python side writes them. */

export function formatCount(count: number, noun: string, plural = `${noun}s`): string {
  return `${count.toLocaleString('en-US')} ${count === 1 ? noun : plural}`;
}

export function formatIndex(index: readonly (number | string)[]): string {
  return `[${index.join(', ')}]`;
}

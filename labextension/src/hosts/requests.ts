/** What the transports to a kernel share. */

export const BUSY_AFTER_MS = 400;
export const NO_KERNEL = 'No kernel is running.';
export const RESTARTED = 'The kernel has restarted since this output was made. Run the cell again.';

/** Not a counter, since every page on the kernel gets every reply. */
export function randomId(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join('-');
}

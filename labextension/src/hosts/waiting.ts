/** What the hosts that have a kernel say when it does not answer. */

export const BUSY_AFTER_MS = 400;
export const NO_KERNEL = 'No kernel is running.';
export const RESTARTED = 'The kernel has restarted since this output was made. Run the cell again.';

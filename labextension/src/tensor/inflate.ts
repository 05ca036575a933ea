/** Unpacks what a payload holds as raw deflate in base64. */
import { inflateSync, strToU8 } from 'fflate';

/** No more than `most` bytes and one to spare are ever written, whatever the data says. */
export function inflated(packed: string, most: number): Uint8Array {
  const bytes = inflateSync(strToU8(atob(packed), true), { out: new Uint8Array(most + 1) });
  if (bytes.length > most) {
    throw new RangeError(`more than ${most} bytes`);
  }
  return bytes;
}

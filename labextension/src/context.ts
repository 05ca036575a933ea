import type { Link } from './link.js';

/** What a view gets besides its payload. */
export interface Context {
  /** The bundle's text/plain. */
  text: string;
  link: Link;
}

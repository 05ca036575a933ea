import type { Link } from './link.js';

/** What a view gets besides its payload. */
export interface Context {
  /** The bundle's text/plain. */
  text: string;
  link: Link;
  /** What the user has opened, by keys that each view picks. It outlasts updates of the output. */
  memory: Map<string, unknown>;
}

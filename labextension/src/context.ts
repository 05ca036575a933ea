import type { Link } from './link.js';
import type { Settings } from './tensor/settings.js';

/** What a view gets besides its payload. */
export interface Context {
  /** The bundle's text/plain. */
  text: string;
  link: Link;
  /** What the user has opened, by keys that each view picks. It outlasts updates of the output. */
  memory: Map<string, unknown>;
  /** For the output of `tv.controls`: calls back once there is no kernel behind its widgets. */
  whenOffline?(takeOver: (offline: Offline) => void): void;
}

/** What a view needs to stand in for the widgets of `tv.controls`. */
export interface Offline {
  settings: Partial<Settings>;
  remember(settings: Settings): void;
}

/** The output of `tv.controls` without its kernel: its settings are kept in the output's metadata. */
import type { Offline } from '../context.js';
import { el } from '../dom.js';
import { type Bundle, MIME_TYPE } from '../output.js';
import { validSettings } from '../tensor/settings.js';

const NOTE =
  'This is the saved data; all else needs a kernel. Run the cell again to use the controls.';

export function offlineNote(): HTMLElement {
  return el('div', 'not-live faint', NOTE);
}

export function offlineOf(
  { metadata }: Bundle,
  save: (metadata: Bundle['metadata']) => void,
): Offline {
  const ours = metadata[MIME_TYPE] as { settings?: unknown };
  return {
    settings: validSettings(ours.settings),
    remember: settings => save({ ...metadata, [MIME_TYPE]: { ...ours, settings } }),
  };
}

/** Keeps a notebook from taking the keys that are meant for an output: "d d" deletes a cell. */
import { ROOT_CLASS } from '../output.js';

/** An output, and the ipywidgets above the output of `tv.controls`. */
const OURS = `.${ROOT_CLASS}, .tensorview-controls`;

export function keepPlainKeys(root: HTMLElement): void {
  window.addEventListener('keydown', suppressJupyterShortcuts, { capture: true });
  root.addEventListener('keydown', event => {
    if (isPlainKey(event)) {
      event.stopPropagation();
    }
  });
}

/**
 * Notebook 7 reads keys while they descend through the document, before any output sees them. It
 * skips a target that has this attribute, which is set for each key so that Ctrl+S still saves.
 */
function suppressJupyterShortcuts(event: KeyboardEvent): void {
  const { target } = event;
  if (target instanceof Element && target.closest(OURS)) {
    target.toggleAttribute('data-lm-suppress-shortcuts', isPlainKey(event));
  }
}

function isPlainKey(event: KeyboardEvent): boolean {
  const runsCell = event.key === 'Enter' && event.shiftKey;
  return !(runsCell || event.ctrlKey || event.metaKey || event.altKey || event.key === 'Escape');
}

/** Keeps a notebook from taking the keys that are meant for an output. */

/** Plain keys work the focused control. The notebook would take them as commands: "d d" deletes. */
export function keepPlainKeys(root: HTMLElement): void {
  root.addEventListener('keydown', event => {
    if (isPlainKey(event)) {
      event.stopPropagation();
    }
  });
}

function isPlainKey(event: KeyboardEvent): boolean {
  const runsCell = event.key === 'Enter' && event.shiftKey;
  return !(runsCell || event.ctrlKey || event.metaKey || event.altKey || event.key === 'Escape');
}

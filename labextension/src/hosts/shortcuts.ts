/**
 * Shares the keyboard between an output and its notebook, where "d d" deletes a cell.
 *
 * After a click, a key that the output has no use for is the notebook's. Once the keyboard is at
 * work in the output, or in one of its text boxes, every plain key stays there. Esc leaves.
 */
import { ROOT_CLASS } from '../output.js';

/** An output, and the ipywidgets above the output of `tv.controls`. */
const OURS = `.${ROOT_CLASS}, .tensorview-controls`;
const TEXT_BOX = 'input, select, textarea, [contenteditable=true]';
/** What the browser does with these is not announced by `preventDefault`. */
const NATIVE_KEYS = ['Tab', 'Shift', ' '];

export function shareKeys(root: HTMLElement): void {
  let isPressing = false;
  let wasClicked = false;
  const press = () => {
    isPressing = wasClicked = true;
    // The handlers of the click, which may move the focus, run before this timer.
    const release = () => setTimeout(() => (isPressing = false));
    window.addEventListener('mouseup', release, { once: true, capture: true });
  };
  window.addEventListener('keydown', suppressJupyterShortcuts, { capture: true });
  root.addEventListener('mousedown', press, { capture: true });
  root.addEventListener('focusin', () => (wasClicked = isPressing));
  root.addEventListener('keydown', event => {
    const target = event.target as HTMLElement;
    if (!isOurKey(event, target)) {
      return;
    }
    event.stopPropagation();
    if (event.defaultPrevented) {
      wasClicked = false;
    } else if ((wasClicked || target === root) && !isNative(event, target)) {
      event.preventDefault();
      leave(target).dispatchEvent(new KeyboardEvent(event.type, event));
    }
  });
}

/**
 * Notebook 7 reads keys while they descend through the document, before any output sees them. It
 * skips a target that has this attribute, which is set for each key so that Ctrl+S still saves.
 */
function suppressJupyterShortcuts(event: KeyboardEvent): void {
  const [target] = event.composedPath();
  if (target instanceof HTMLElement && target.closest(OURS)) {
    target.toggleAttribute('data-lm-suppress-shortcuts', isOurKey(event, target));
    if (event.key === 'Escape' && !event.isComposing) {
      event.preventDefault(); // A search box would be emptied.
      leave(target);
    }
  }
}

/** In a text box no Enter runs the cell, which would replace the output that is being searched. */
function isOurKey(event: KeyboardEvent, target: HTMLElement): boolean {
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (event.key === 'Enter') {
    return target.matches(TEXT_BOX) || !(hasModifier || event.shiftKey);
  }
  return !hasModifier && event.key !== 'Escape';
}

function isNative({ key }: KeyboardEvent, target: HTMLElement): boolean {
  const presses = key === 'Enter' && target.matches('button, summary, a');
  return presses || NATIVE_KEYS.includes(key) || target.matches(TEXT_BOX);
}

/** Gives the focus to the cell, and returns the element that has it then. */
function leave(target: HTMLElement): Element {
  target.blur();
  const cell = target.closest<HTMLElement>('.jp-Cell');
  cell?.focus({ preventScroll: true });
  return cell ?? document.body;
}

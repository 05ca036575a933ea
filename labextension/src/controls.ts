/** The labelled controls that every view shares. */
import { type Child, el, set } from './dom.js';

const FLASH_MS = 1200;

/** The first line of a view. Its tools show only while the output is hovered or has the focus. */
export function header(title: Child, ...tools: Child[]): HTMLElement {
  return el('div', 'header', el('div', 'title', title), el('div', 'tools', tools));
}

/** `label` is the tooltip and the accessible name, for a face that does not say it all. */
export function button(face: Child, action: () => void, label?: string): HTMLButtonElement {
  const control = el('button', 'button', face);
  control.addEventListener('click', action);
  return set(control, { type: 'button', title: label, 'aria-label': label });
}

export function toggle(face: string, change: (on: boolean) => void): HTMLButtonElement {
  const control = button(face, () => {
    const on = control.getAttribute('aria-pressed') !== 'true';
    set(control, { 'aria-pressed': on });
    change(on);
  });
  return set(control, { 'aria-pressed': false });
}

/** A row of buttons, of which one is pressed. */
export function choice<Value extends string>(
  label: string,
  values: readonly Value[],
  chosen: Value,
  choose: (value: Value) => void,
): HTMLElement {
  const press = (pressed: Value) =>
    buttons.forEach((each, at) => set(each, { 'aria-pressed': values[at] === pressed }));
  const buttons = values.map(value =>
    button(value, () => {
      press(value);
      choose(value);
    }),
  );
  press(chosen);
  return set(el('span', 'choice', buttons), { role: 'group', 'aria-label': label });
}

export function copyButton(face: string, text: () => string, label?: string): HTMLButtonElement {
  const flash = (outcome: string) => {
    control.textContent = outcome;
    setTimeout(() => (control.textContent = face), FLASH_MS);
  };
  const copy = () => void writeClipboard(text()).then(done => flash(done ? 'copied' : 'blocked'));
  const control = button(face, copy, label);
  return control;
}

async function writeClipboard(text: string): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A server reached over plain HTTP has no navigator.clipboard.
    const supply = (event: ClipboardEvent) => {
      event.clipboardData?.setData('text/plain', text);
      event.preventDefault();
      event.stopImmediatePropagation();
    };
    window.addEventListener('copy', supply, { capture: true });
    const done = document.execCommand('copy');
    window.removeEventListener('copy', supply, { capture: true });
    return done;
  }
}

/** A box that reports each keystroke. Enter and ↓ `step` to the next match, Shift+Enter and ↑ back. */
export function searchBox(
  label: string,
  search: (text: string) => void,
  step?: (by: number) => void,
): HTMLInputElement {
  const box = el('input', 'input');
  box.addEventListener('input', () => search(box.value));
  box.addEventListener('keydown', event => {
    const by = { Enter: event.shiftKey ? -1 : 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && by && !event.isComposing) {
      event.preventDefault();
      step(by);
    }
  });
  return set(box, { type: 'search', placeholder: label, 'aria-label': label, spellcheck: false });
}

/** A box that reports whole numbers from `least` to `most`, and flags anything else. */
export function numberBox(
  value: number,
  [least, most]: readonly [number, number],
  change: (value: number) => void,
): HTMLInputElement {
  const box = el('input', 'input number');
  set(box, { type: 'number', min: least, max: most, required: '', value });
  box.addEventListener('input', () => {
    box.title = box.validationMessage;
    if (box.validity.valid) {
      change(box.valueAsNumber);
    }
  });
  return box;
}

export function labelled(label: string, control: Child): HTMLLabelElement {
  return el('label', 'label', el('span', 'faint', label), control);
}

/** A line that screen readers announce when it changes. It takes no room while empty. */
export function statusLine(): HTMLElement {
  return set(el('div', 'status'), { role: 'status' });
}

export function fold(summary: string, content: Child, open = false): HTMLElement {
  return Object.assign(el('details', '', el('summary', 'disclosure faint', summary), content), {
    open,
  });
}

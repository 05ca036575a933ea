/** The arrow keys, as steps down and across. */
export const ARROWS: Record<string, readonly [down: number, across: number] | undefined> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

/** Makes an element one stop for the Tab key. `handle` says whether it used a key. */
export function onKeys(
  target: HTMLElement,
  label: string,
  handle: (event: KeyboardEvent) => boolean,
): void {
  target.tabIndex = 0;
  target.setAttribute('role', 'group');
  target.setAttribute('aria-label', label);
  target.addEventListener('keydown', event => {
    if (!(event.ctrlKey || event.metaKey || event.altKey) && handle(event)) {
      event.preventDefault();
    }
  });
}

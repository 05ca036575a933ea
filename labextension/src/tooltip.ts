/** One tooltip for the page. It lives in the body, since a notebook's cells clip what overflows. */
import { type Child, el, fill, set } from './dom.js';

const OFFSET = 14;

let tip: HTMLElement | undefined;

export function showTip(content: Child, x: number, y: number): void {
  if (!tip) {
    tip = set(el('div', 'tip'), { role: 'tooltip', 'aria-live': 'polite' });
    document.body.append(tip);
    // An output can scroll away, or be cleared by a key, with no pointerleave.
    for (const type of ['scroll', 'keydown']) {
      window.addEventListener(type, hideTip, { capture: true, passive: true });
    }
  }
  fill(tip, content).hidden = false;
  const left = Math.max(Math.min(x + OFFSET, window.innerWidth - tip.offsetWidth - OFFSET), 0);
  const fitsBelow = y + OFFSET + tip.offsetHeight < window.innerHeight;
  const top = fitsBelow ? y + OFFSET : y - OFFSET - tip.offsetHeight;
  tip.style.transform = `translate(${Math.round(left)}px, ${Math.round(top)}px)`;
}

export function hideTip(): void {
  if (tip) {
    tip.hidden = true;
  }
}

/** Shows what `describe` says of the place under the pointer, if it says anything. */
export function tipOnHover(target: HTMLElement, describe: (event: MouseEvent) => Child): void {
  target.addEventListener('pointermove', event => {
    const content = event.buttons ? null : describe(event);
    return content ? showTip(content, event.clientX, event.clientY) : hideTip();
  });
  target.addEventListener('pointerleave', hideTip);
  target.addEventListener('focusout', hideTip);
}

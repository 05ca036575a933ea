/** One tooltip for the page. It lives in the body, since a notebook's cells clip what overflows. */
import { type Child, el, fill, set } from './dom.js';

const OFFSET = 14;

let tip: HTMLElement | undefined;
let frame = 0;

/** The tip describes `subject`, and goes when that leaves the page. */
export function showTip(content: Child, x: number, y: number, subject: Element): void {
  if (!tip) {
    tip = set(el('div', 'tip'), { role: 'tooltip', 'aria-live': 'polite' });
    document.body.append(tip);
    // An output can scroll away with no pointerleave.
    for (const type of ['scroll', 'keydown']) {
      window.addEventListener(type, hideTip, { capture: true, passive: true });
    }
  }
  fill(tip, content).hidden = false;
  const left = Math.max(Math.min(x + OFFSET, window.innerWidth - tip.offsetWidth - OFFSET), 0);
  const fitsBelow = y + OFFSET + tip.offsetHeight < window.innerHeight;
  const top = fitsBelow ? y + OFFSET : y - OFFSET - tip.offsetHeight;
  tip.style.transform = `translate(${Math.round(left)}px, ${Math.round(top)}px)`;
  watch(subject);
}

export function hideTip(): void {
  cancelAnimationFrame(frame);
  if (tip) {
    tip.hidden = true;
  }
}

/** Shows what `describe` says of the place under the pointer, if it says anything. */
export function tipOnHover(target: HTMLElement, describe: (event: MouseEvent) => Child): void {
  // An output that replaces another under a resting pointer gets a pointerover, and no move.
  for (const type of ['pointerover', 'pointermove'] as const) {
    target.addEventListener(type, event => {
      const content = event.buttons ? null : describe(event);
      const subject = event.target as Element;
      return content ? showTip(content, event.clientX, event.clientY, subject) : hideTip();
    });
  }
  target.addEventListener('pointerleave', hideTip);
  target.addEventListener('focusout', hideTip);
}

/** A removed element gets no event, and no observer sees into every host's shadow root. */
function watch(subject: Element): void {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => (subject.isConnected ? watch(subject) : hideTip()));
}

/** The search box of a graph, which steps through its matches. */
import { button, searchBox } from '../controls.js';
import { el, set } from '../dom.js';
import type { Session } from './session.js';

export function searchControl(session: Session): HTMLElement {
  let at = 0;
  const count = set(el('span', 'faint'), { role: 'status' });
  const step = (by: number) => {
    const matches = session.found;
    at = matches.length && (at + by + matches.length) % matches.length;
    count.textContent = matches.length ? `${at + 1} of ${matches.length}` : 'no match';
    if (session.query.text) {
      session.goTo(matches[at] ?? {});
    }
  };
  const steps = el(
    'span',
    'label',
    count,
    button('↑', () => step(-1), 'Previous match'),
    button('↓', () => step(1), 'Next match'),
  );
  steps.hidden = true;
  const search = (text: string) => {
    session.search(text);
    steps.hidden = !session.query.text;
    step(-at);
  };
  return el('span', 'label search', searchBox('search', search, step), steps);
}

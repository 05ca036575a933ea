/** Lines of text that Python wrote, with their emphasis. */
import { type Child, el, set } from './dom.js';
import type { Line, Phrase } from './generated/payload.js';

const TONES: Record<string, string | undefined> = {
  faint: 'faint',
  strong: 'strong',
  nan: 'badge',
  inf: 'badge inf',
};

export type Visit = (index: number[]) => void;

/** With `visit`, a phrase that stands for an index is a button that goes there. */
export function phrases(line: Line, visit?: Visit): Child[] {
  return line.map(each => (typeof each === 'string' ? each : phrase(each, visit)));
}

export function notes(texts: readonly string[] = []): HTMLElement[] {
  return texts.map(text => el('div', 'line', el('i', '', text)));
}

function phrase({ text, tone = '', index }: Phrase, visit?: Visit): HTMLElement {
  const span = el('span', Object.hasOwn(TONES, tone) ? TONES[tone] : '', text);
  if (!index || !visit) {
    return span;
  }
  const link = el('button', 'link', span);
  link.addEventListener('click', () => visit(index));
  return set(link, { type: 'button', title: `Go to [${index.join(', ')}]` });
}

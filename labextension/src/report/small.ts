/** The block for a small collection. */
import { button } from '../controls.js';
import { type Child, el, fill, set } from '../dom.js';
import type { Line, SmallValue } from '../generated/payload.js';
import { phrases } from '../phrases.js';

/** A small collection as Python writes it, and one line that leads to its table. */
export function showSmall({ pieces, summary = [] }: SmallValue, behind: () => Child): HTMLElement {
  const piece = (lines: Line[]) => lines.map((line, at) => [at > 0 && '\n', phrases(line)]);
  const tabulate = () => fill(node, behind()).querySelector('button')?.focus();
  const table = set(button('table', tabulate), { title: 'Show the statistics of each tensor' });
  const node: HTMLElement = el(
    'div',
    '',
    el(
      'div',
      'literal',
      pieces.map(lines => el('pre', 'text', piece(lines))),
    ),
    summary.length > 0 && el('div', '', phrases(summary), ' ', el('span', 'on-hover', table)),
  );
  return node;
}

/** Two tensors beside their error, with one explorer for all three pictures. */
import type { Context } from '../context.js';
import { statusLine } from '../controls.js';
import { el } from '../dom.js';
import type { Sides } from '../generated/payload.js';
import { Explorer } from '../tensor/explorer.js';
import { Figure } from '../tensor/figure.js';
import { Pooled } from '../tensor/pooled.js';
import type { Region } from '../tensor/region.js';
import { Remote } from '../tensor/remote.js';

const TITLES = { actual: 'actual', expected: 'expected', error: '|actual − expected|' };

export function showSides(sides: Sides, { link }: Context) {
  const { path, kinds, names = [], error } = sides;
  const status = statusLine();
  const subjects = ['actual', 'expected'].map((side, at) => ({
    remote: new Remote(link, path === undefined ? side : `${side}:${path}`, status),
    kind: kinds[at],
    caption: side,
  }));
  const outline = (region: Region | null) => figures.forEach(figure => figure.outline(region));
  const moved = (shown: { view: Region } | null) => outline(shown && shown.view);
  const explorer = new Explorer({ subjects, shape: error.shape, names, picture: error, moved });
  const visit = (region: Region) => {
    outline(region);
    explorer.open(region);
  };
  const order = ['actual', 'expected', 'error'] as const;
  const figures = order.map(side => new Figure(new Pooled(sides[side]), { size: 'third' }));
  figures.forEach(figure => figure.pickable(outline, visit));
  const columns = order.map((side, at) =>
    el('div', '', el('div', 'line', TITLES[side]), figures[at].node),
  );
  const node = el(
    'div',
    '',
    el('div', 'sides', columns),
    el('div', 'line faint', sides.caption),
    status,
    explorer.node,
  );
  return { node, visit };
}

/** The view of a comparison: the verdict, the facts, and both tensors beside their error. */
import { plainButton } from '../collection/row.js';
import { TableView } from '../collection/table.js';
import type { Context } from '../context.js';
import { copyButton, fold, header, statusLine } from '../controls.js';
import { el, fill } from '../dom.js';
import type { Comparison, Sides, TableRow } from '../generated/payload.js';
import { phrases, type Visit } from '../phrases.js';
import { Explorer } from '../tensor/explorer.js';
import { Figure } from '../tensor/figure.js';
import { Pooled } from '../tensor/pooled.js';
import { between, type Index, type Region } from '../tensor/region.js';
import { Remote } from '../tensor/remote.js';

const TITLES = { actual: 'actual', expected: 'expected', error: '|actual − expected|' };

export function showComparison(comparison: Comparison, context: Context): HTMLElement {
  const { title, pairs } = comparison;
  const copy = copyButton('copy', () => context.text, 'Copy the text');
  if (!pairs) {
    return el('div', '', header(phrases(title), copy), showPair(comparison, context).node);
  }
  const panel = new PairPanel(comparison, context);
  const visitor = (key?: string) =>
    key === undefined ? undefined : (index: number[]) => void panel.open(key, index);
  const table = new TableView(pairs, ({ key }) =>
    key === undefined
      ? null
      : { name: plainButton(key, () => void panel.open(key)), visit: visitor(key) },
  );
  return el(
    'div',
    '',
    header(phrases(title), table.filter, copy),
    showFacts(comparison, visitor),
    table.node,
    panel.node,
  );
}

/** All but the title of the comparison of two tensors. */
function showPair(comparison: Comparison, context: Context) {
  const { pictures, mismatches } = comparison;
  const sides = pictures && showSides(pictures, context);
  const visit = sides && ((index: Index) => sides.visit(between(index)));
  // The first cell of a mismatch is its index, which leads there.
  const opener = ({ links }: TableRow) =>
    visit && links ? { name: plainButton('', () => visit(links[0].index)) } : null;
  const node = el(
    'div',
    '',
    showFacts(comparison, () => visit),
    sides?.node,
    mismatches && fold('first mismatches', new TableView(mismatches, opener).node, !sides),
  );
  return { node, visit };
}

function showFacts({ facts }: Comparison, visitor: (key?: string) => Visit | undefined) {
  const rows = facts.map(({ label, line, alarming, key }) =>
    el(
      'tr',
      alarming ? 'tinted' : '',
      el('th', alarming ? 'strong' : 'faint', label),
      el('td', '', phrases(line, visitor(key))),
    ),
  );
  return el('table', 'facts', el('tbody', '', rows));
}

/** Under the table of two collections: the pair that differs most, until another is opened. */
class PairPanel {
  readonly node: HTMLElement;
  private readonly status = statusLine();
  private readonly content = el('div');
  private wanted: string | null = null;
  private shown: { path: string; visit?: Visit } | null = null;

  constructor(
    private readonly comparison: Comparison,
    private readonly context: Context,
  ) {
    const { pictures } = comparison;
    if (pictures) {
      fill(
        this.content,
        el('div', 'line strong', pictures.path),
        showSides(pictures, context).node,
      );
    }
    this.node = el('div', '', this.status, this.content);
  }

  /** Asks the kernel for the whole comparison of one pair, and goes to an element of it. */
  async open(path: string, index?: number[]): Promise<void> {
    this.wanted = path;
    if (this.shown?.path !== path) {
      const { rtol, atol } = this.comparison;
      const remote = new Remote(this.context.link, `actual:${path}`, this.status);
      const pair = await remote.ask('comparison', { against: `expected:${path}`, rtol, atol });
      if (!pair || this.wanted !== path) {
        return this.status.scrollIntoView({ block: 'nearest' });
      }
      const { node, visit } = showPair(pair, this.context);
      fill(this.content, el('div', 'line', el('b', '', path), ' ', phrases(pair.title)), node);
      this.shown = { path, visit };
    }
    this.content.scrollIntoView({ block: 'nearest' });
    if (index) {
      this.shown.visit?.(index);
    }
  }
}

function showSides(sides: Sides, { link }: Context) {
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

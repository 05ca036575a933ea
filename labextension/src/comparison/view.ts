/** The view of a comparison: the verdict, the facts, and both tensors beside their error. */
import { plainButton } from '../collection/row.js';
import { TableView } from '../collection/table.js';
import type { Context } from '../context.js';
import { copyButton, fold, header, statusLine } from '../controls.js';
import { el, fill, set } from '../dom.js';
import type { Comparison, Sides, Table, TableRow } from '../generated/payload.js';
import { phrases, type Visit } from '../phrases.js';
import { Explorer } from '../tensor/explorer.js';
import { Figure } from '../tensor/figure.js';
import { Pooled } from '../tensor/pooled.js';
import { between, type Index, type Region } from '../tensor/region.js';
import { Remote } from '../tensor/remote.js';

const TITLES = { actual: 'actual', expected: 'expected', error: '|actual − expected|' };

export function showComparison(comparison: Comparison, context: Context): HTMLElement {
  const pairs = comparison.pairs && showPairs(comparison, comparison.pairs, context);
  const copy = copyButton('copy', () => context.text, 'Copy the text');
  const top = header(phrases(comparison.title), pairs?.table.filter, copy);
  if (!pairs) {
    return el('div', '', top, showPair(comparison, context).node);
  }
  const { pictures } = comparison;
  return el(
    'div',
    '',
    top,
    showFacts(comparison, key => (key === undefined ? undefined : at => pairs.visit(key, at))),
    pairs.table.node,
    pictures && [el('div', 'line strong', pictures.path), showSides(pictures, context).node],
  );
}

/** All but the title of the comparison of two tensors. */
function showPair(comparison: Comparison, context: Context) {
  const { pictures, mismatches } = comparison;
  const sides = pictures && showSides(pictures, context);
  const visit = sides && ((index: Index) => sides.visit(between(index)));
  // The first cell of a mismatch is its index, which leads there.
  const opener = ({ links }: TableRow) =>
    visit && links
      ? { name: plainButton('', () => visit(links[0].index)), below: el('div') }
      : null;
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

/** The table of two collections, whose rows open. */
function showPairs(comparison: Comparison, pairs: Table, context: Context) {
  const drawers = new Map<string, PairDrawer>();
  const table = new TableView(pairs, ({ key }) =>
    key === undefined ? null : drawers.set(key, new PairDrawer(key, comparison, context)).get(key)!,
  );
  const visit = (key: string, index: Index) => {
    const row = table.rows.find(each => each.key === key);
    if (row) {
      table.reveal(row);
      drawers.get(key)?.visit(index);
    }
  };
  return { table, visit };
}

/** What stands under an opened row: the whole comparison of its two tensors, from the kernel. */
class PairDrawer {
  readonly name: HTMLElement;
  readonly below = el('div', 'drawer');
  private isOpen = false;
  private shown: ReturnType<typeof showPair> | null = null;

  constructor(
    private readonly path: string,
    private readonly comparison: Comparison,
    private readonly context: Context,
  ) {
    this.name = plainButton(path, () => (this.isOpen ? this.close() : void this.open()));
    this.close();
  }

  readonly visit = (index: Index) => void this.open().then(() => this.shown?.visit?.(index));

  private async open(): Promise<void> {
    set(this.name, { 'aria-expanded': (this.isOpen = true) });
    if (this.shown) {
      return;
    }
    const { rtol, atol } = this.comparison;
    const remote = new Remote(this.context.link, `actual:${this.path}`);
    fill(this.below, remote.status);
    const pair = await remote.ask('comparison', { against: `expected:${this.path}`, rtol, atol });
    if (pair && this.isOpen) {
      this.shown = showPair(pair, this.context);
      fill(this.below, el('div', 'line', phrases(pair.title)), this.shown.node);
    }
  }

  private close(): void {
    set(this.name, { 'aria-expanded': (this.isOpen = false) });
    this.shown = null;
    fill(this.below);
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

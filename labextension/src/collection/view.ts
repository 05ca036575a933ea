/** The view of a collection: totals, what is wrong, and a table whose rows open. */
import type { Context } from '../context.js';
import { button, copyButton, fold, header } from '../controls.js';
import { type Child, el, fill, set } from '../dom.js';
import type { Collection, Line, SmallValue } from '../generated/payload.js';
import { phrases } from '../phrases.js';
import { Drawer } from '../table/drawer.js';
import { TableView } from '../table/table.js';

export function showCollection(collection: Collection, context: Context): HTMLElement {
  if (!collection.small) {
    return showTable(collection, context);
  }
  const node = el('div');
  const tabulate = () => {
    fill(node, showTable(collection, context));
    node.querySelector<HTMLElement>('input')?.focus();
  };
  return fill(node, showSmall(collection.small, tabulate));
}

/** A small collection as Python writes it, and one line that leads to its table. */
function showSmall({ blocks, summary = [] }: SmallValue, tabulate: () => void): Child {
  const block = (lines: Line[]) => lines.map((line, at) => [at > 0 && '\n', phrases(line)]);
  const table = set(button('table', tabulate), { title: 'Show the statistics of each tensor' });
  return [
    el(
      'div',
      'literal',
      blocks.map(lines => el('pre', 'text', block(lines))),
    ),
    summary.length > 0 && el('div', '', phrases(summary), ' ', el('span', 'on-hover', table)),
  ];
}

function showTable(collection: Collection, context: Context): HTMLElement {
  const { title, problems = [], structure, digits } = collection;
  const table = new TableView(collection.table, row =>
    row.key === undefined ? null : new Drawer(row, row.key, context),
  );
  const lines = problems.map(({ line, key }) =>
    el(
      'div',
      'line',
      phrases(line, index => table.visit(key, index)),
    ),
  );
  return el(
    'div',
    '',
    header(
      phrases(title),
      copyButton('copy', () => context.text, 'Copy the text'),
    ),
    lines.length > 0 && el('div', 'problems', lines),
    table.node,
    digits && fold('more digits', el('pre', 'text', digits)),
    structure && fold('structure', el('pre', 'text', structure)),
  );
}

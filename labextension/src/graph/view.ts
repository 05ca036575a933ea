/** The view of a graph: its summary line, its explorer and its constants. */
import type { Context } from '../context.js';
import { type Child, el, set } from '../dom.js';
import type { Graph, NamedTensor } from '../generated/payload.js';
import { showTensor } from '../tensor/view.js';
import { formatCount } from '../words.js';
import { Explorer } from './explorer.js';
import { readProgram } from './program.js';

const FEW_CONSTANTS = 2;

export function showGraph(graph: Graph, context: Context): HTMLElement {
  const { title, facts = [], constants = [], notes = [] } = graph;
  const valuesOf = (name: string) => {
    const constant = constants.find(each => each.name === name);
    return constant && showTensor(constant.tensor, { ...context, text: '' });
  };
  const explorer = new Explorer(readProgram(graph), { title: title ?? 'graph', valuesOf });
  return el(
    'div',
    '',
    title !== undefined &&
      el(
        'div',
        'line',
        el('span', 'strong', title),
        el('span', 'faint', ['', ...facts].join(' · ')),
      ),
    explorer.node,
    constants.length > 0 && constantTable(constants, graph.constantCount, context),
    notes.map(note => el('div', 'line faint', note)),
  );
}

function constantTable(
  constants: NamedTensor[],
  count = constants.length,
  context: Context,
): Child {
  const rows = () =>
    constants.map(({ name, tensor }) =>
      el('div', 'named-tensor', el('div', '', name), showTensor(tensor, { ...context, text: '' })),
    );
  const table = el('details', '', el('summary', 'faint', formatCount(count, 'constant')));
  if (constants.length <= FEW_CONSTANTS) {
    set(table, { open: '' }).append(...rows());
  } else {
    table.addEventListener('toggle', () => table.append(...rows()), { once: true });
  }
  return table;
}

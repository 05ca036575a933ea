/** The view of a graph: its summary line, its explorer and its constants. */
import type { Context } from '../context.js';
import { type Child, el } from '../dom.js';
import type { Graph, Tensor } from '../generated/payload.js';
import { showTensor } from '../tensor/view.js';
import { formatCount } from '../words.js';
import { Explorer } from './explorer.js';
import { readProgram } from './program.js';

const FEW_CONSTANTS = 2;

export function showGraph(graph: Graph, context: Context): HTMLElement {
  const { title = 'graph', constants = [], constantCount = constants.length } = graph;
  const valuesOf = (name: string) => {
    const constant = constants.find(each => each.name === name);
    return constant && showInnerTensor(constant.tensor, context);
  };
  const rows = () =>
    constants.map(({ name }) => el('div', 'named-tensor', el('div', '', name), valuesOf(name)));
  const small = constants.length <= FEW_CONSTANTS && !constants.some(({ tensor }) => tensor.opens);
  const copyNote = graph.copyNote && `${graph.copyNote}\n`;
  return framed(graph, [
    new Explorer(readProgram(graph), { title, valuesOf, copyNote }).node,
    constants.length > 0 && lazyDetails(formatCount(constantCount, 'constant'), small, rows),
  ]);
}

/** Between a graph's summary line and its notes. */
export function framed({ title, facts = [], notes = [] }: Graph, body: Child): HTMLElement {
  const summary = [el('span', 'strong', title), el('span', 'faint', ['', ...facts].join(' · '))];
  return el(
    'div',
    '',
    title !== undefined && el('div', 'line', summary),
    body,
    notes.map(note => el('div', 'line faint', note)),
  );
}

/** The bundle's text is the whole output's, so this tensor has none to copy. */
export function showInnerTensor(tensor: Tensor, context: Context): HTMLElement {
  return showTensor(tensor, { ...context, text: '' });
}

/** Its content is built when it is first open. */
export function lazyDetails(label: string, open = false, content: () => Child): HTMLDetailsElement {
  const details = el('details', 'details', el('summary', 'faint', label));
  const build = () => details.append(el('div', '', content()));
  details.open = open;
  if (open) {
    build();
  } else {
    details.addEventListener('toggle', build, { once: true });
  }
  return details;
}

/** A function as nested boxes: modules, calls and blocks are groups, and statements are their leaves. */
import { formatCount } from '../words.js';
import type { Link } from './flow.js';
import { type Fold, lineage, type Span, type Variable } from './program.js';
import type { Selection } from './session.js';

export interface Node extends Span {
  role: 'op' | 'input' | 'output' | 'gap' | 'module' | 'call' | 'part' | 'block' | 'root';
  title: string;
  note: string;
  /** How many like modules it stands for. */
  repeats: number;
  selection: Selection;
  parent?: Node;
  children: Node[];
  /** What runs directly inside a group. */
  strands: Strand[];
  /** The links that a loop takes from its bottom back to its top. */
  carries: Map<Variable, Link[]>;
}

/** The stretch of a link inside one group. A missing end is the group's own top or bottom. */
export interface Strand {
  from?: Node;
  to?: Node;
  link: Link;
}

/** A group of more is split into parts, which bounds the time that a layout takes. */
const MOST_CHILDREN = 100;
const PART = 40;
const LONG_RUN = 10;
const LONGEST_TITLE = 44;

export function everyNode(node: Node): Node[] {
  return [node, ...node.children.flatMap(everyNode)];
}

/** Blocks are open, and so is a module that is most of the function: alone it would say nothing. */
export function openAtFirst(root: Node): Set<Node> {
  const size = (node: Node) => everyNode(node).length;
  const whole = size(root);
  const opens = (node: Node) =>
    node.role === 'block'
      ? node.stop - node.start <= PART
      : size(node) > 0.6 * whole && node.repeats === 1;
  return new Set(everyNode(root).filter(node => node.children.length && opens(node)));
}

export function makeNode(
  role: Node['role'],
  span: Span,
  title: string,
  selection: Selection,
  note = '',
): Node {
  return {
    ...{ role, selection, start: span.start, stop: span.stop },
    ...{ title: shortened(title), note: shortened(note) },
    ...{ repeats: 1, children: [], strands: [], carries: new Map() },
  };
}

function shortened(text: string): string {
  const letters = [...text];
  return letters.length > LONGEST_TITLE ? `${letters.slice(0, LONGEST_TITLE - 1).join('')}…` : text;
}

export function adopt(parent: Node, child: Node): Node {
  child.parent = parent;
  parent.children.push(child);
  return child;
}

/** Among modules, a long run of loose ops would be all that one sees. */
export function gatherLooseOps(group: Node): void {
  if (!group.children.some(child => child.role === 'module' || child.role === 'call')) {
    return;
  }
  const runs: Node[][] = [];
  for (const child of group.children) {
    const joins = child.role === 'op' && runs.at(-1)?.[0].role === 'op';
    runs.push([...(joins ? (runs.pop() ?? []) : []), child]);
  }
  group.children = runs.flatMap(run =>
    run.length < LONG_RUN ? run : part(group, run, formatCount(run.length, 'statement')),
  );
}

export function split(group: Node): void {
  if (group.children.length > MOST_CHILDREN) {
    const ends = group.children.filter(child => child.role === 'output');
    const all = group.children.filter(child => child.role !== 'output');
    const parts = Array.from({ length: Math.ceil(all.length / PART) }, (_, at) => {
      const members = all.slice(at * PART, (at + 1) * PART);
      const range = `${at * PART + 1}–${at * PART + members.length}`;
      return part(group, members, `${range} of ${all.length}`);
    });
    group.children = [...parts, ...ends];
  }
}

/** A group that only the diagram has. */
function part(parent: Node, members: Node[], name: string): Node {
  const [first, last] = [members[0], members[members.length - 1]];
  const [start, stop] = [first.start, last.stop];
  const fold: Fold = {
    ...{ name, label: name, kind: '', start, stop, size: stop - start },
    ...{
      result: '',
      repeats: 1,
      open: false,
      children: [],
      modules: [],
      moduleKind: '',
      calls: [],
    },
  };
  const modules = new Set(members.flatMap(({ note }) => note.match(/[^.]+(?:\.\d+)*$/) ?? []));
  const note = [...modules].join(', ') || `${first.title} … ${last.title}`;
  const box = {
    ...makeNode('part', fold, name, { fold, calls: first.selection.calls }, note),
    parent,
  };
  members.forEach(member => adopt(box, member));
  return box;
}

/** Out of the groups around the source, across, and into the groups around the target. */
export function route({ from, to, link }: Required<Strand>, loop?: Node): void {
  const [rising, falling] = [lineage(from), lineage(to)];
  const common = loop ?? rising.find(each => falling.includes(each));
  const [out, into] = [rising, falling].map(path => path.slice(0, path.indexOf(common as Node)));
  if (loop) {
    loop.carries.set(link.variable, [...(loop.carries.get(link.variable) ?? []), link]);
  } else if (into.length) {
    common?.strands.push({ from: out.pop(), to: into.pop(), link });
  }
  out.forEach(each => each.parent?.strands.push({ from: each, link }));
  into.forEach(each => each.parent?.strands.push({ to: each, link }));
}

/** A function as nested boxes: modules and blocks are groups, and statements are their leaves. */
import { formatCount } from '../words.js';
import { type Clause, everyClause, type Link } from './flow.js';
import {
  contains,
  everyFold,
  type Fold,
  lineage,
  moduleWithin,
  spanOf,
  type Program,
  type Span,
  type Statement,
  type Variable,
} from './program.js';
import type { Selection } from './session.js';

export interface Node extends Span {
  role: 'op' | 'input' | 'output' | 'gap' | 'module' | 'part' | 'block' | 'root';
  title: string;
  note: string;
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

export function buildNodes(program: Program, definition: Clause, links: readonly Link[]): Node {
  const root = makeNode('root', definition, '', {});
  const { head } = definition;
  const inputs = head.defines.map(variable =>
    adopt(root, makeNode('input', spanOf(head), variable.name, { statement: head, variable })),
  );
  const nodes = new Map<Statement, Node>();
  const strands: Required<Strand>[] = [];
  const folds = foldsWithin(program, definition);
  let group = root;
  for (const clause of everyClause(definition.body)) {
    const statement = clause.head;
    group = lineage(group).find(each => contains(each, statement.at)) ?? root;
    for (const fold of folds.filter(each => each.start === statement.at)) {
      const note = fold.kind === fold.label ? '' : fold.kind;
      group = adopt(group, makeNode('module', fold, fold.label, { fold }, note));
    }
    const returnsAtOnce = statement.keyword === 'return' && !opsOf(statement).length;
    const own = returnsAtOnce ? output(group, statement) : adopt(group, leaf(clause));
    nodes.set(statement, own);
    if (statement.keyword === 'return' && !returnsAtOnce) {
      const link = { from: statement, to: statement, variable: resultOf(statement) };
      strands.push({ from: own, to: output(group, statement), link });
    }
    group = clause.body.length ? own : group;
  }
  for (const link of [...withoutBypasses(links), ...intoGaps(program, definition)]) {
    const from = link.from === head ? inputs[head.defines.indexOf(link.variable)] : undefined;
    const ends = { from: from ?? nodes.get(link.from), to: nodes.get(link.to) };
    if (ends.from && ends.to) {
      strands.push({ from: ends.from, to: ends.to, link });
    }
  }
  everyNode(root).forEach(gatherLooseOps);
  everyNode(root).forEach(split);
  strands.forEach(strand => route(strand, strand.link.loop && nodes.get(strand.link.loop.head)));
  return root;
}

export function everyNode(node: Node): Node[] {
  return [node, ...node.children.flatMap(everyNode)];
}

/** Blocks are open, and so is a module that is most of the function: alone it would say nothing. */
export function openAtFirst(root: Node): Set<Node> {
  const size = (span: Span) => span.stop - span.start;
  const opens = (node: Node) =>
    node.role === 'block'
      ? size(node) <= PART
      : size(node) > 0.6 * size(root) && (node.selection.fold?.repeats ?? 1) === 1;
  return new Set(everyNode(root).filter(node => node.children.length && opens(node)));
}

/** `aten.add.Tensor`, `aten::add` and `com.acme.add` are all `add`. */
export function shortOp(op: string): string {
  const name = /^(?:aten|prims)\.(\w+)/.exec(op)?.[1] ?? op.split(/::|\./).at(-1) ?? op;
  return name.replace(/^__(\w+)__$/, '$1');
}

/** Building a tuple or a list is not worth a name. */
function opsOf({ ops }: Statement): string[] {
  return ops.filter(op => !/^prim::(List|Tuple|Dict)/.test(op));
}

function makeNode(
  role: Node['role'],
  span: Span,
  title: string,
  selection: Selection,
  note = '',
): Node {
  return {
    ...{ role, selection, start: span.start, stop: span.stop },
    ...{ title: shortened(title), note: shortened(note) },
    ...{ children: [], strands: [], carries: new Map() },
  };
}

function shortened(text: string): string {
  const letters = [...text];
  return letters.length > LONGEST_TITLE ? `${letters.slice(0, LONGEST_TITLE - 1).join('')}…` : text;
}

function adopt(parent: Node, child: Node): Node {
  child.parent = parent;
  parent.children.push(child);
  return child;
}

function leaf(clause: Clause): Node {
  const statement = clause.head;
  const { brief, keyword, omitted } = statement;
  const ops = opsOf(statement);
  if (omitted) {
    return makeNode('gap', clause, `${formatCount(omitted, 'statement')} left out`, { statement });
  }
  if (clause.body.length) {
    return makeNode('block', clause, brief.replace(/:$/, ''), { statement });
  }
  // TorchScript's op for a call does not say what it calls.
  const telling = ops.length > 0 && !ops.some(op => op.startsWith('prim::Call'));
  const named = telling && (!keyword || keyword === 'return');
  const code = ops.length ? brief.replace(/^(?:return |[\w, ]+ = )/, '') : brief;
  const last = ops.slice(-3).map(shortOp);
  const title = named ? [...(ops.length > 3 ? ['…'] : []), ...last].join(' › ') : code;

  return makeNode('op', clause, title, { statement }, moduleWithin(statement));
}

/** A result leaves every module. */
function output(group: Node, statement: Statement): Node {
  const owner = lineage(group).find(each => each.role !== 'module') ?? group;
  return adopt(owner, makeNode('output', spanOf(statement), 'return', { statement }));
}

/** What `return f(x)` gives has no name, and its type is in the trailer. */
function resultOf({ text }: Statement): Variable {
  return unnamed(/# ([\w ]+\{[^{}]*\})$/m.exec(text)?.[1] ?? '');
}

function unnamed(type: string): Variable {
  return { id: -1, name: '', kind: 'local', type };
}

/** The modules of a function, but for any that would cut through a block. */
function foldsWithin({ segments }: Program, definition: Clause): Fold[] {
  const blocks = everyClause([definition]).filter(clause => clause.body.length);
  const nests = (fold: Span, block: Span) =>
    contains(fold, block.start)
      ? block.stop <= fold.stop
      : !contains(block, fold.start) || fold.stop <= block.stop;
  return everyFold(segments).filter(
    fold => fold.parent && blocks.every(block => nests(fold, block)),
  );
}

/** A loop that runs no times hands its carries on as they came: that needs no wire around it. */
function withoutBypasses(links: readonly Link[]): Link[] {
  const carried = links.flatMap(({ loop, variable }) => (loop ? [{ loop, variable }] : []));
  const bypasses = ({ from, to, variable }: Link, loop: Clause) =>
    from.at < loop.start &&
    loop.stop <= to.at &&
    loop.head.indent <= Math.max(from.indent, to.indent) &&
    links.some(l => l.from === from && l.variable === variable && contains(loop, l.to.at));
  return links.filter(
    link => link.loop || !carried.some(c => c.variable === link.variable && bypasses(link, c.loop)),
  );
}

/** What a gap reads is not known. A wire from the statement before keeps the code in order. */
function intoGaps({ statements }: Program, definition: Clause): Link[] {
  const gaps = statements.slice(definition.start + 1, definition.stop).filter(s => s.omitted);
  return gaps.map(to => ({ from: statements[to.at - 1], to, variable: unnamed('') }));
}

/** Among modules, a long run of loose ops would be all that one sees. */
function gatherLooseOps(group: Node): void {
  if (!group.children.some(child => child.role === 'module')) {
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

function split(group: Node): void {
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
    ...{ result: '', repeats: 1, open: false, children: [] },
  };
  const modules = new Set(members.flatMap(({ note }) => note.match(/[^.]+(?:\.\d+)*$/) ?? []));
  const note = [...modules].join(', ') || `${first.title} … ${last.title}`;
  const box = { ...makeNode('part', fold, name, { fold }, note), parent };
  members.forEach(member => adopt(box, member));
  return box;
}

/** Out of the groups around the source, across, and into the groups around the target. */
function route({ from, to, link }: Required<Strand>, loop?: Node): void {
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

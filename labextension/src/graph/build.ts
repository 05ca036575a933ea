/** Builds the boxes of a function, and within each call of another function, that one's boxes. */
import { formatCount } from '../words.js';
import { type Call, callsMadeBy } from './calls.js';
import { type Clause, everyClause, type Flow, type Link } from './flow.js';
import {
  adopt,
  everyNode,
  gatherLooseOps,
  makeNode,
  type Node,
  route,
  split,
  type Strand,
} from './nodes.js';
import {
  type Computation,
  contains,
  everyFold,
  type Fold,
  lineage,
  moduleWithin,
  type Program,
  type Span,
  spanOf,
  type Statement,
  type Typed,
  type Variable,
} from './program.js';

/** Past this many boxes, calls can no longer be opened in place. */
const MOST_NODES = 4000;
const MOST_OPS_IN_TITLE = 3;

/** Where the wires of a statement end and start. */
interface Ends {
  into(variable: Variable): Node[];
  outOf(variable: Variable): Node[];
}

/** A function's boxes that its caller's wires join. */
interface Ports {
  inputs: Node[];
  outputs: { label: string; node: Node }[];
}

/** `calls` are those of the function that the diagram is to stand for. */
export function buildNodes(
  program: Program,
  flow: Flow,
  definition: Clause,
  calls: Call[] = [],
): Node {
  const root = makeNode('root', definition, '', {});
  const builder = new Builder(program, flow);
  builder.addFunction(root, definition, calls);
  everyNode(root).forEach(gatherLooseOps);
  everyNode(root).forEach(split);
  builder.strands.forEach(([strand, loop]) => route(strand, loop));
  return root;
}

class Builder {
  /** Each with the loop that carries it, if one does. */
  readonly strands: [Required<Strand>, Node?][] = [];
  /** The functions that are being built, the innermost last, and the calls that each stands for. */
  private readonly running = new Map<Clause, Call[]>();
  private readonly links = new Map<Clause, Link[]>();
  private room = MOST_NODES;

  constructor(
    private readonly program: Program,
    private readonly flow: Flow,
  ) {}

  private get calls(): Call[] {
    return [...this.running.values()].at(-1) ?? [];
  }

  addFunction(root: Node, definition: Clause, calls: Call[]): Ports {
    const { head } = definition;
    this.running.set(definition, calls);
    this.room -= definition.stop - definition.start;
    const inputs = head.defines.map(variable =>
      adopt(
        root,
        makeNode('input', spanOf(head), variable.name, { statement: head, variable, calls }),
      ),
    );
    const ports: Ports = { inputs, outputs: [] };
    const ends = new Map<Statement, Ends>([
      [
        head,
        { into: () => [], outOf: given => inputs.filter(i => i.selection.variable === given) },
      ],
    ]);
    const blocks = new Map<Clause | undefined, Node>();
    const folds = foldsWithin(this.program, definition);
    let group = root;
    for (const clause of everyClause(definition.body)) {
      const statement = clause.head;
      group = lineage(group).find(each => each === root || contains(each, statement.at)) ?? root;
      const starting = folds.filter(each => each.start === statement.at);
      for (const fold of starting.filter(each => !each.modules.length)) {
        const note = fold.kind === fold.label ? '' : fold.kind;
        group = adopt(group, makeNode('module', fold, fold.label, { fold, calls }, note));
        group.repeats = fold.repeats;
      }
      if (clause.body.length || statement.omitted) {
        const node = adopt(group, heading(clause, calls));
        // The fold of a loop over layers is there only to count them.
        node.repeats = starting.find(each => each.modules.length)?.repeats ?? 1;
        ends.set(statement, { into: () => [node], outOf: () => [node] });
        blocks.set(clause, node);
        group = clause.body.length ? node : group;
      } else if (statement.keyword === 'return') {
        ends.set(statement, this.addReturn(group, root, statement, ports));
      } else {
        ends.set(statement, this.addAssignment(group, statement));
      }
    }
    for (const link of this.linksOf(definition).map(each => ({ ...each, calls }))) {
      const sources = ends.get(link.from)?.outOf(link.variable) ?? [];
      this.join(sources, ends.get(link.to)?.into(link.variable) ?? [], link, blocks.get(link.loop));
    }
    this.running.delete(definition);
    return ports;
  }

  /** `a, b = b, f(a)` has a box for each result. */
  private addAssignment(group: Node, statement: Statement): Ends {
    const { results, defines } = statement;
    if (!results.length) {
      return this.addComputation(group, statement, statement);
    }
    const parts = results.map((result, at) => {
      const brief = result.ops.length ? result.brief : `${defines[at]?.name} = ${result.brief}`;
      return this.addComputation(group, statement, { ...result, brief }, result);
    });
    return {
      into: variable =>
        parts.flatMap((part, at) => (reads(results[at], variable) ? part.into(variable) : [])),
      outOf: variable => parts[defines.indexOf(variable)]?.outOf(variable) ?? [],
    };
  }

  /** Each result has an output of its own, after the box that computes it, if it needs one. */
  private addReturn(group: Node, root: Node, statement: Statement, ports: Ports): Ends {
    const { calls } = this;
    const whole = { ...statement, ...statement.returns, label: '' };
    const results = statement.results.length ? statement.results : [whole];
    const parts = results.map(result => {
      const computed =
        opsOf(result).length > 0 &&
        this.addComputation(group, statement, result, result === whole ? statement : result);
      // A result leaves every module.
      const owner = lineage(group).find(each => each === root || each.role !== 'module') ?? root;
      const title = `return${result.label}`;
      const node = adopt(owner, makeNode('output', spanOf(statement), title, { statement, calls }));
      ports.outputs.push({ label: result.label, node });
      if (computed) {
        const link = { from: statement, to: statement, variable: unnamed(result), calls };
        this.join(computed.outOf(link.variable), [node], link);
      }
      return (variable: Variable) =>
        !reads(result, variable) ? [] : computed ? computed.into(variable) : [node];
    });
    return { into: variable => parts.flatMap(part => part(variable)), outOf: () => [] };
  }

  /** A call of a printed function opens into that function's own boxes. `maker` is what makes it. */
  private addComputation(
    group: Node,
    statement: Statement,
    computation: Computation,
    maker = computation,
  ): Ends {
    const { calls } = this;
    const { call } = computation;
    const callee = call && this.flow.named.get(call.function);
    const module = moduleWithin(statement);
    if (!call || !callee?.body.length || this.running.has(callee) || this.room <= 0) {
      const title = titleOf(computation, statement.keyword);
      const node = adopt(
        group,
        makeNode('op', spanOf(statement), title, { statement, calls }, module),
      );
      return { into: () => [node], outOf: () => [node] };
    }
    const [title, note] = module ? [module, statement.moduleKind] : [call.function, ''];
    const node = adopt(
      group,
      makeNode('call', spanOf(statement), title, { statement, calls }, note),
    );
    const { inputs, outputs } = this.addFunction(node, callee, callsMadeBy(calls, maker));
    const unpacked = computation === statement && statement.defines.length > 1;
    return {
      into: variable => inputs.filter((_, at) => call.arguments[at]?.includes(variable)),
      outOf: variable => {
        const step = unpacked ? `[${statement.defines.indexOf(variable)}]` : '';
        const picked = outputs.filter(
          ({ label }) => !label.startsWith('[') || label.startsWith(step),
        );
        return picked.length ? picked.map(output => output.node) : [node];
      },
    };
  }

  private join(sources: Node[], targets: Node[], link: Link, loop?: Node): void {
    for (const from of sources) {
      targets.forEach(to => this.strands.push([{ from, to, link }, loop]));
    }
  }

  private linksOf(definition: Clause): Link[] {
    const own = () => this.flow.links.filter(link => contains(definition, link.to.at));
    const links = this.links.get(definition) ?? [
      ...withoutBypasses(own()),
      ...intoGaps(this.program, definition),
    ];
    this.links.set(definition, links);
    return links;
  }
}

/** `aten.add.Tensor`, `aten::add` and `com.acme.add` are all `add`. */
export function shortOp(op: string): string {
  const name = /^(?:aten|prims)\.(\w+)/.exec(op)?.[1] ?? op.split(/::|\./).at(-1) ?? op;
  return name.replace(/^__(\w+)__$/, '$1');
}

/** Building a tuple or a list is not worth a name. */
function opsOf({ ops, levels }: Computation): { op: string; level: number }[] {
  const all = ops.map((op, at) => ({ op, level: levels[at] ?? ops.length - 1 - at }));
  return all.filter(({ op }) => !/^prim::(List|Tuple|Dict)/.test(op));
}

/** `mul, mul › add`: ops that run side by side are listed, and › leads to what takes their results. */
function titleOf(computation: Computation, keyword: string): string {
  const ops = opsOf(computation).sort((a, b) => b.level - a.level);
  // TorchScript's op for a call does not say what it calls.
  const telling = ops.length > 0 && !ops.some(({ op }) => op.startsWith('prim::Call'));
  if (!telling || (keyword && keyword !== 'return')) {
    return ops.length
      ? computation.brief.replace(/^(?:return |[\w, ]+ = )/, '')
      : computation.brief;
  }
  const last = ops.slice(-MOST_OPS_IN_TITLE);
  const joints = last.map(({ level }, at) => (level === last[at - 1]?.level ? ', ' : ' › '));
  const title = last.map(({ op }, at) => joints[at] + shortOp(op)).join('');
  return ops.length > last.length ? `…${title}` : title.slice(joints[0].length);
}

function heading(clause: Clause, calls: Call[]): Node {
  const statement = clause.head;
  return statement.omitted
    ? makeNode('gap', clause, `${formatCount(statement.omitted, 'statement')} left out`, {
        statement,
        calls,
      })
    : makeNode('block', clause, statement.brief.replace(/:$/, ''), { statement, calls });
}

function reads({ uses }: Computation, variable: Variable): boolean {
  return uses.includes(variable);
}

function unnamed({ type, byCall }: Typed): Variable {
  return { id: -1, name: '', kind: 'local', type, byCall };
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
  return gaps.map(to => ({ from: statements[to.at - 1], to, variable: unnamed({ type: '' }) }));
}

/** Finds the blocks of printed Python, and which definitions reach each use. */
import type { Call } from './calls.js';
import { contains, type Program, type Span, type Statement, type Variable } from './program.js';

/** A statement, and the block that it heads, if any. */
export interface Clause extends Span {
  head: Statement;
  body: Clause[];
}

export interface Link {
  from: Statement;
  to: Statement;
  variable: Variable;
  /** The loop that carries the value into its next iteration. */
  loop?: Clause;
  /** In a diagram: the calls of its function that it is drawn for. */
  calls?: Call[];
}

export interface Flow {
  /** Every `def` but those of the header. The entry is last. */
  functions: Clause[];
  /** The same, as calls name them: `block`, `Block.forward`. */
  named: Map<string, Clause>;
  links: Link[];
}

/** Whatever an iteration leaves in a variable. It is known only after the loop's body is read. */
interface Carry {
  loop: Clause;
  sources: Definition[];
}
type Definition = Statement | Carry;
/** Null where control cannot reach. */
type Reach = Map<Variable, Definition[]> | null;
type Exits = Record<'break' | 'continue', Reach[]>;

const HEADS = new Set(['class', 'def', 'if', 'elif', 'else', 'for', 'while', 'with']);

export function traceFlow({ statements, segments }: Program): Flow {
  const clauses = segments
    .filter(segment => segment.kind !== 'header')
    .flatMap(segment => nest(statements.slice(segment.start, segment.stop)));
  const tracer = new Tracer(statements);
  tracer.block(clauses, new Map(), { break: [], continue: [] });
  return {
    functions: everyClause(clauses).filter(({ head }) => head.keyword === 'def'),
    named: new Map(clauses.flatMap(clause => namesIn(clause, ''))),
    links: tracer.links(),
  };
}

export function everyClause(clauses: readonly Clause[]): Clause[] {
  return clauses.flatMap(clause => [clause, ...everyClause(clause.body)]);
}

function namesIn(clause: Clause, owner: string): [string, Clause][] {
  const [, keyword, name] = /^(def|class) ([^(:]+)/.exec(clause.head.brief) ?? [];
  if (keyword === 'class') {
    return clause.body.flatMap(method => namesIn(method, `${name}.`));
  }
  return keyword ? [[owner + name, clause]] : [];
}

function nest(statements: readonly Statement[]): Clause[] {
  const top: Clause[] = [];
  let open: Clause[] = [];
  for (const head of statements.filter(statement => statement.text)) {
    const clause = { head, start: head.at, stop: head.at + 1, body: [] };
    open = open.filter(outer => outer.head.indent < head.indent);
    open.forEach(outer => (outer.stop = clause.stop));
    (open.at(-1)?.body ?? top).push(clause);
    if (HEADS.has(head.keyword)) {
      open.push(clause);
    }
  }
  return top;
}

/** `items.append(x)` and `x[0] = y` define nothing, yet what follows depends on them. */
function writes({ defines, keyword, pieces, brief }: Statement): Variable[] {
  const first = pieces.find(piece => typeof piece !== 'string');
  const isOwner = first && ['.', '['].some(step => brief.startsWith(first.name + step));
  return defines.length || keyword || !isOwner ? defines : [first];
}

function merged(reaches: readonly Reach[]): Reach {
  const [first, ...others] = reaches.filter(reach => reach !== null);
  const all = first ? new Map(first) : null;
  for (const [variable, definitions] of others.flatMap(reach => [...reach])) {
    if (all && all.get(variable) !== definitions) {
      all.set(variable, [...new Set([...(all.get(variable) ?? []), ...definitions])]);
    }
  }
  return all;
}

class Tracer {
  private readonly reads: [Statement, Variable, Definition[]][] = [];
  private gap?: Statement;

  constructor(private readonly statements: readonly Statement[]) {}

  links(): Link[] {
    return this.reads.flatMap(([to, variable, definitions]) => {
      const found = new Map<Definition, Clause | undefined>(definitions.map(d => [d, undefined]));
      for (const [definition, outer] of found) {
        if ('sources' in definition) {
          const loop = contains(definition.loop, to.at) ? definition.loop : undefined;
          const fresh = definition.sources.filter(source => !found.has(source));
          fresh.forEach(source => found.set(source, loop ?? outer));
        }
      }
      return [...found].flatMap(([from, loop]) =>
        'sources' in from ? [] : [{ from, to, variable, loop }],
      );
    });
  }

  /** May change `reach`. Returns what reaches the end of the block. */
  block(clauses: readonly Clause[], reach: Reach, exits: Exits): Reach {
    for (let at = 0; at < clauses.length; at++) {
      const clause = clauses[at];
      const { keyword } = clause.head;
      // A gap may hide the heading that made the code after a jump reachable.
      reach ??= new Map();
      if (keyword === 'if') {
        const arms = [clause];
        while (['elif', 'else'].includes(clauses[at + 1]?.head.keyword)) {
          arms.push(clauses[++at]);
        }
        reach = this.branch(arms, reach, exits);
      } else if (keyword === 'for' || keyword === 'while') {
        reach = this.loop(clause, reach);
      } else if (keyword === 'break' || keyword === 'continue') {
        exits[keyword].push(reach);
        reach = null;
      } else {
        reach = keyword === 'def' ? new Map() : reach;
        this.read(clause.head, clause.head.uses, reach);
        this.write(clause.head, reach);
        reach = ['return', 'raise'].includes(keyword)
          ? null
          : this.block(clause.body, reach, exits);
      }
    }
    return reach;
  }

  private branch(arms: readonly Clause[], reach: Reach, exits: Exits): Reach {
    const ends = arms.map(({ head, body }, at) => {
      // An `else` runs or not by the condition before it.
      this.read(head, (head.keyword === 'else' ? arms[at - 1].head : head).uses, reach);
      return this.block(body, merged([reach]), exits);
    });
    return merged(arms.at(-1)?.head.keyword === 'else' ? ends : [reach, ...ends]);
  }

  private loop(loop: Clause, reach: NonNullable<Reach>): Reach {
    const { head } = loop;
    const top = new Map(reach);
    const carries = new Map<Variable, Carry>();
    for (const variable of new Set(this.statements.slice(loop.start, loop.stop).flatMap(writes))) {
      const carry = { loop, sources: [] };
      carries.set(variable, carry);
      top.set(variable, [...(reach.get(variable) ?? []), carry]);
    }
    this.read(head, head.uses, head.keyword === 'while' ? top : reach);
    const inside = new Map(top);
    this.write(head, inside);
    const exits: Exits = { break: [], continue: [] };
    const end = merged([this.block(loop.body, inside, exits), ...exits.continue]);
    for (const [variable, carry] of carries) {
      const before = reach.get(variable) ?? [];
      carry.sources = (end?.get(variable) ?? []).filter(source => !before.includes(source));
    }
    return merged([head.brief === 'while True:' ? null : top, ...exits.break]);
  }

  private read(statement: Statement, variables: readonly Variable[], reach: Reach): void {
    for (const variable of variables) {
      const cut = this.gap && variable.kind === 'local' ? [this.gap] : [];
      this.reads.push([statement, variable, reach?.get(variable) ?? cut]);
    }
  }

  private write(statement: Statement, reach: Reach): void {
    writes(statement).forEach(variable => reach?.set(variable, [statement]));
    if (statement.omitted || statement.keyword === 'def') {
      this.gap = statement.omitted ? statement : undefined;
    }
  }
}

/** One function stands for many modules. These are its calls, each with its module and its shapes. */
import { type Clause, everyClause, type Flow } from './flow.js';
import {
  type Computation,
  lineage,
  modulesWithin,
  type Program,
  type Statement,
  type Typed,
} from './program.js';

export interface Call {
  definition: Clause;
  /** The full path of the module that it runs. Empty for the whole model. */
  module: string;
  /** Absent for the entry, and where the line that makes it is left out or does other things too. */
  site?: { statement: Statement; computation: Computation; iteration: number };
  parent?: Call;
  children: Call[];
  /** Its place in `Typed.byCall`. It has several where the calls of a module cannot be told apart. */
  places: number[];
}

/** Calls can multiply at every level. Past this many, no more are traced from their callers. */
const MOST_CALLS = 20_000;

export class Calls {
  private readonly byFunction = new Map<Clause, Call[]>();
  private readonly functionAt: (Clause | undefined)[];
  private room = MOST_CALLS;

  constructor(
    { statements }: Program,
    private readonly flow: Flow,
  ) {
    this.functionAt = new Array<Clause | undefined>(statements.length);
    flow.functions.forEach(each => this.functionAt.fill(each, each.start, each.stop));
    const called = new Set(statements.flatMap(computationsOf).map(each => this.calleeOf(each)));
    const callersFirst = [...flow.functions].reverse();
    for (const definition of [...callersFirst.filter(each => !called.has(each)), ...callersFirst]) {
      const { modules = [] } = lineage(definition.head.fold).at(-1) ?? {};
      const traced = new Set(this.ofFunction(definition).map(call => call.module));
      const missing = modules.length || traced.size ? modules.filter(m => !traced.has(m)) : [''];
      missing.forEach(module => this.add({ definition, module, children: [], places: [] }));
    }
    flow.functions.forEach(definition => this.place(definition));
  }

  ofFunction(definition: Clause | undefined): Call[] {
    return (definition && this.byFunction.get(definition)) ?? [];
  }

  /** Those of the function that holds this position. */
  at(position: number): Call[] {
    return this.ofFunction(this.functionAt[position]);
  }

  private calleeOf({ call }: Computation): Clause | undefined {
    return call && this.flow.named.get(call.function);
  }

  private add(call: Call): Call {
    const { definition } = call;
    const siblings = this.byFunction.get(definition) ?? [];
    this.byFunction.set(definition, siblings);
    siblings.push(call);
    for (const { head: statement } of everyClause(definition.body)) {
      for (const computation of computationsOf(statement)) {
        const callee = this.calleeOf(computation);
        if (callee && !lineage(call).some(each => each.definition === callee)) {
          modulesWithin(statement).forEach((inner, iteration) => {
            const site = { statement, computation, iteration };
            const module = joinedPath(call.module, inner);
            const child = { definition: callee, module, site, parent: call };
            if (this.room-- > 0) {
              call.children.push(this.add({ ...child, children: [], places: [] }));
            }
          });
        }
      }
    }
    return call;
  }

  private place(definition: Clause): void {
    const listed = lineage(definition.head.fold).at(-1)?.calls ?? [];
    for (const module of new Set(listed)) {
      const places = listed.flatMap((each, at) => (each === module ? [at] : []));
      const calls = this.ofFunction(definition).filter(call => call.module === module);
      // Calls are traced in running order, except in a loop.
      const inLoop = calls.some(call => call.site?.iteration);
      const isKnown = calls.length === places.length && !inLoop;
      calls.forEach((call, at) => (call.places = isKnown ? [places[at]] : places));
    }
  }
}

/** Its type in these calls if they agree on it, and else the type that holds in all calls. */
export function typeIn(calls: readonly Call[] = [], { type, byCall }: Typed): string {
  const types = new Set(
    byCall && calls.flatMap(({ places }) => (places.length ? places.map(at => byCall[at]) : type)),
  );
  return (types.size === 1 && [...types][0]) || type;
}

/** The calls that a statement, or one result of it, makes in these calls of its own function. */
export function callsMadeBy(calls: readonly Call[], maker: Computation): Call[] {
  return calls.flatMap(({ children }) =>
    children.filter(({ site }) => site?.computation === maker || site?.statement === maker),
  );
}

/** The full path of each module that a statement runs in. */
export function modulePaths(statement: Statement, call: Call | undefined): string[] {
  return modulesWithin(statement).map(inner => joinedPath(call?.module ?? '', inner));
}

/** No calls at all stand for any. */
export function overlap(some: readonly Call[] = [], others: readonly Call[] = []): boolean {
  return !some.length || !others.length || some.some(call => others.includes(call));
}

export function joinedPath(outer: string, inner: string): string {
  return outer && inner ? `${outer}.${inner}` : outer || inner;
}

function computationsOf(statement: Statement): Computation[] {
  return statement.results.length ? statement.results : [statement];
}

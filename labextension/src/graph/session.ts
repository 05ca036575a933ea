/** What the code, the diagram and the inspector of one output share. */
import type { Child } from '../dom.js';
import { type Call, Calls, callsMadeBy, overlap } from './calls.js';
import { type Flow, type Link, traceFlow } from './flow.js';
import { Query } from './matching.js';
import {
  type Fold,
  lineage,
  type Program,
  type Span,
  type Statement,
  type Variable,
} from './program.js';

/** A fold, a statement, or one name in a statement. Empty if nothing is selected. */
export interface Selection {
  fold?: Fold;
  statement?: Statement;
  variable?: Variable;
  /** The calls of its function that are meant. By default, those in view. */
  calls?: Call[];
  /** In a loop over layers, the one layer that is meant. */
  iteration?: number;
}

export interface Place extends Selection {
  statement: Statement;
}

/** A label that is never told by its colour alone. */
export interface Flag {
  text: string;
  tone: 'nan' | 'inf';
  /** The trouble starts here, and is not just passing through. */
  origin?: boolean;
}

/** What a run adds to its program. */
export interface Overlay {
  /** Where a pane opens. */
  focus?: Statement;
  /** Names what `beside` shows. */
  heading(): Child;
  /** A comment to go above a line, or nothing. */
  remark(statement: Statement): string;
  /** Stands to the right of a line, a closed fold or an input. */
  beside(span: Span, variable?: Variable): Child;
  flag(span: Span, variable?: Variable): Flag | undefined;
  summary(variable: Variable): Child;
  /** How strongly the diagram tints a box, from 0 to 1. */
  heat?(span: Span, variable?: Variable): number | undefined;
}

export interface Pane {
  node: HTMLElement;
  /** Its own controls, which join the explorer's while it is on show. */
  tools?: Child;
  showOnly(segment: Fold | undefined): void;
  setAllOpen(open: boolean): void;
  /** Opens whatever hides a place, and brings it into view. */
  reveal(place: Selection): void;
}

export class Session {
  selection: Selection = {};
  query = new Query('');
  /** What the search found, the best first, and the statements of those places. */
  found: readonly Place[] = [];
  matches: ReadonlySet<Statement> = new Set();
  private traced?: Flow;
  private tracedCalls?: Calls;
  /** The innermost calls that the selection points to. */
  private focus: Call[] = [];
  private readonly listeners = { select: [] as (() => void)[], search: [] as (() => void)[] };

  constructor(
    readonly program: Program,
    /** Shows the selection in the pane that is on show. */
    private readonly reveal: () => void,
    readonly overlay?: Overlay,
  ) {}

  /** The first paint does without it. */
  get flow(): Flow {
    return (this.traced ??= traceFlow(this.program));
  }

  get calls(): Calls {
    return (this.tracedCalls ??= new Calls(this.program, this.flow));
  }

  /** Of the calls of the function at a position, those around or within the selection; or all. */
  callsInView(at: number): Call[] {
    const [all, focus] = [this.calls.at(at), new Set(this.focus)];
    const around = new Set(this.focus.flatMap(call => lineage(call)));
    const related = all.filter(call => around.has(call) || lineage(call).some(c => focus.has(c)));
    return related.length ? related : all;
  }

  on(event: 'select' | 'search', listener: () => void): void {
    this.listeners[event].push(listener);
  }

  select(selection: Selection): void {
    const { fold, statement, iteration } = selection;
    const at = statement?.at ?? fold?.start;
    const calls = selection.calls ?? (at === undefined ? [] : this.callsInView(at));
    const made = statement && !selection.variable ? callsMadeBy(calls, statement) : [];
    const meant = made.filter(({ site }) => (iteration ?? site?.iteration) === site?.iteration);
    this.focus = meant.length ? meant : calls;
    this.selection = selection.calls ? selection : { ...selection, calls };
    this.listeners.select.forEach(listener => listener());
  }

  goTo(selection: Selection): void {
    this.select(selection);
    this.reveal();
  }

  search(text: string): void {
    this.query = new Query(text.trim());
    this.found = this.query.text ? this.query.matches(this.program, this.calls) : [];
    this.matches = new Set(this.found.map(place => place.statement));
    this.listeners.search.forEach(listener => listener());
  }

  countMatches({ start, stop }: Span, calls?: Call[]): number {
    return this.found.filter(
      each => start <= each.statement.at && each.statement.at < stop && overlap(each.calls, calls),
    ).length;
  }

  /**
   * One step towards where a name's value is made: its definitions or, from a parameter, the
   * arguments of the calls that are meant.
   */
  sourcesOf({ statement, variable, calls = [], iteration }: Place): Place[] {
    if (!variable) {
      return [];
    }
    if (statement.keyword === 'def') {
      return argumentsOf(statement.defines.indexOf(variable), calls);
    }
    const links = this.flow.links.filter(l => l.to === statement && l.variable === variable);
    // A loop's first layer reads what was made before the loop, and any other its predecessor.
    const carried = links.filter(link => link.loop);
    const earlier = links.filter(link => !link.loop);
    if (iteration && carried.length) {
      return carried.map(({ from }) => ({
        statement: from,
        variable,
        calls,
        iteration: iteration - 1,
      }));
    }
    const definitions = (iteration === 0 ? earlier : links).map(link => link.from);
    return inOrder(definitions).map(from => ({ statement: from, variable, calls }));
  }

  /** The arguments that a parameter stands for, from caller to caller, and what makes the last. */
  trailOf(parameter: Place): { passed: Place[]; made: Place[] } {
    const passed = this.sourcesOf(parameter);
    const made = passed.length === 1 ? this.makersOf(passed[0]) : [];
    const further =
      made.length === 1 && made[0].statement.keyword === 'def' && this.trailOf(made[0]);
    return further && further.passed.length
      ? { passed: [...passed, ...further.passed], made: further.made }
      : { passed, made };
  }

  /** As `sourcesOf`, but through a mere second name such as `residual = x`. */
  private makersOf(name: Place): Place[] {
    return this.sourcesOf(name).flatMap(source => {
      const { brief, defines, uses, at } = source.statement;
      const isCopy = at < name.statement.at && brief === `${defines[0]?.name} = ${uses[0]?.name}`;
      return isCopy ? this.makersOf({ ...source, variable: uses[0] }) : [source];
    });
  }

  /** The statements whose value a name stands for, where `statement` mentions it. */
  definitionsOf(statement: Statement, variable: Variable): Statement[] {
    const reads = (link: Link) => link.to === statement && link.variable === variable;
    return statement.defines.includes(variable)
      ? [statement]
      : inOrder(this.flow.links.filter(reads).map(link => link.from));
  }

  usesOf(statement: Statement, variable: Variable): Statement[] {
    const definitions = this.definitionsOf(statement, variable);
    // Weights have no definition, and a gap stands for many.
    if (!definitions.some(each => each.defines.includes(variable))) {
      return this.program.statements.filter(each => each.uses.includes(variable));
    }
    const gives = (link: Link) => link.variable === variable && definitions.includes(link.from);
    const readers = this.flow.links.filter(gives).map(link => link.to);
    return inOrder(readers.filter(reader => reader.uses.includes(variable)));
  }
}

/** What these calls pass at a position, with one place for each line that makes some of them. */
function argumentsOf(position: number, calls: Call[]): Place[] {
  const sites = new Map(calls.flatMap(({ site }) => (site ? [[site.computation, site]] : [])));
  return [...sites.values()].flatMap(({ statement, computation }) => {
    const made = calls.filter(({ site }) => site?.computation === computation);
    const [iteration, ...others] = new Set(made.map(({ site }) => site?.iteration));
    const callers = [...new Set(made.flatMap(({ parent }) => parent ?? []))];
    return (computation.call?.arguments[position] ?? []).map(variable => ({
      ...{ statement, variable, calls: callers },
      iteration: others.length ? undefined : iteration,
    }));
  });
}

function inOrder(statements: Statement[]): Statement[] {
  return [...new Set(statements)].sort((a, b) => a.at - b.at);
}

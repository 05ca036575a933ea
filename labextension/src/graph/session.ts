/** What the code, the diagram and the inspector of one output share. */
import type { Child } from '../dom.js';
import { type Flow, type Link, traceFlow } from './flow.js';
import { Query } from './matching.js';
import type { Fold, Program, Span, Statement, Variable } from './program.js';

/** A fold, a statement, or one name in a statement. Empty if nothing is selected. */
export interface Selection {
  fold?: Fold;
  statement?: Statement;
  variable?: Variable;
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
  matches: ReadonlySet<Statement> = new Set();
  private traced?: Flow;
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

  on(event: 'select' | 'search', listener: () => void): void {
    this.listeners[event].push(listener);
  }

  select(selection: Selection): void {
    this.selection = selection;
    this.listeners.select.forEach(listener => listener());
  }

  goTo(selection: Selection): void {
    this.select(selection);
    this.reveal();
  }

  search(text: string): void {
    this.query = new Query(text.trim());
    this.matches = new Set(this.query.text ? this.query.matches(this.program) : []);
    this.listeners.search.forEach(listener => listener());
  }

  countMatches({ start, stop }: Span): number {
    return [...this.matches].filter(({ at }) => start <= at && at < stop).length;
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

function inOrder(statements: Statement[]): Statement[] {
  return [...new Set(statements)].sort((a, b) => a.at - b.at);
}

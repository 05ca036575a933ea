/** The program as highlighted code, folded by module. Only what is unfolded is in the page. */
import { type Child, el, fill, mark, set } from '../dom.js';
import { onKeys } from '../keys.js';
import { highlighted, markQuery } from './highlight.js';
import {
  contains,
  everyFold,
  type Fold,
  foldNote,
  lineage,
  type Span,
  type Statement,
  type Variable,
} from './program.js';
import type { Pane, Selection, Session } from './session.js';

const LABEL =
  'Code. Up and down select a line, left and right a name. Enter opens a fold or goes to a definition.';

export class CodePane implements Pane {
  readonly node = el('div', 'code');
  private open: Set<Fold>;
  /** What a search opened closes again when the search moves on. */
  private borrowed: Fold[] = [];
  private only?: Fold;
  /** The rows and the names on show, in order. */
  private rows = new Map<HTMLElement, Selection>();
  private names = new Map<HTMLElement, Required<Omit<Selection, 'fold'>>>();

  constructor(private readonly session: Session) {
    this.open = new Set(everyFold(session.program.segments).filter(fold => fold.open));
    onKeys(this.node, LABEL, event => this.press(event.key));
    this.node.addEventListener('click', event => this.click(event.target as HTMLElement));
    session.on('select', () => this.markSelection());
    session.on('search', () => {
      this.borrowed.splice(0).forEach(fold => this.open.delete(fold));
      this.draw();
    });
    this.draw();
  }

  showOnly(segment: Fold | undefined): void {
    this.only = segment;
    this.draw();
  }

  setAllOpen(open: boolean): void {
    const folds = everyFold(this.session.program.segments);
    this.open = new Set(folds.filter(fold => open || (fold.open && !fold.parent)));
    this.borrowed = [];
    this.draw();
  }

  reveal(): void {
    const { fold, statement } = this.session.selection;
    const around = lineage(fold ? fold.parent : statement?.fold);
    const closed = around.filter(each => !this.open.has(each));
    if (closed.length) {
      const spent = this.borrowed.filter(each => !around.includes(each));
      spent.forEach(each => this.open.delete(each));
      closed.forEach(each => this.open.add(each));
      this.borrowed = this.session.query ? [...this.borrowed, ...closed] : [];
      this.draw();
    }
    this.scrollToSelection('middle');
  }

  private draw(): void {
    this.rows.clear();
    this.names.clear();
    const { statements, segments } = this.session.program;
    const whole = { start: 0, stop: statements.length, children: segments };
    fill(this.node, el('div', 'listing', this.contents(this.only ?? whole, 0)));
    this.markSelection();
  }

  private contents({ start, stop, children }: Span & { children: Fold[] }, level: number): Child[] {
    const lines = (from: number, to: number) =>
      this.session.program.statements.slice(from, to).map(each => this.line(each, level));
    const parts = children.map((fold, at) => [
      lines(children[at - 1]?.stop ?? start, fold.start),
      this.fold(fold, level),
    ]);
    return [parts, lines(children.at(-1)?.stop ?? start, stop)];
  }

  private fold(fold: Fold, level: number): Child {
    if (fold.open && !fold.parent) {
      return el('div', 'segment', this.contents(fold, level));
    }
    const open = this.open.has(fold);
    const { indent } = this.session.program.statements[fold.start];
    const found = open ? 0 : this.session.countMatches(fold);
    const summary = el(
      'span',
      'summary',
      el('span', 'strong', fold.label),
      fold.repeats > 1 && [' ', el('span', 'chip', `×${fold.repeats}`)],
      el('span', 'faint', ` ${foldNote(fold)}`),
      found > 0 && [' ', el('span', 'chip hit', `${found} found`)],
    );
    summary.style.paddingLeft = `${indent + 2 * level}ch`;
    const row = this.row({ fold }, summary, open ? undefined : fold);
    set(row, { role: 'button', 'aria-expanded': open });
    const body = open && el('div', 'folded', this.contents(fold, level + 1));
    if (body) {
      body.style.setProperty('--tv-guide', `${indent + 2 * level}ch`);
    }
    return el('div', fold.parent ? '' : 'segment', row, body);
  }

  private line(statement: Statement, level: number): HTMLElement {
    const pieces = statement.pieces.map(piece =>
      typeof piece === 'string' ? highlighted(piece) : this.name(statement, piece),
    );
    const code = el('span', 'statement', statement.text ? pieces : ' ');
    code.style.paddingLeft = `${2 * level}ch`;
    const row = this.row({ statement }, code, { start: statement.at, stop: statement.at + 1 });
    if (this.session.matches.has(statement)) {
      mark(row, 'found', true);
      markQuery(code, this.session.query);
    }
    return row;
  }

  private row(selection: Selection, content: HTMLElement, span?: Span): HTMLElement {
    const { overlay } = this.session;
    const row = el('div', 'code-row', content, span && overlay?.beside(span, !!selection.fold));
    const flag = span && overlay?.flag(span);
    if (flag?.origin) {
      mark(row, `origin-${flag.tone}`, true);
    }
    this.rows.set(row, selection);
    return row;
  }

  private name(statement: Statement, variable: Variable): HTMLElement {
    const name = el('span', 'variable', variable.name);
    this.names.set(name, { statement, variable });
    return name;
  }

  private markSelection(): void {
    const { fold, statement, variable } = this.session.selection;
    for (const [row, shown] of this.rows) {
      const selected = shown.fold === fold && shown.statement === statement;
      const hides = shown.fold && statement && !this.open.has(shown.fold);
      mark(row, 'selected', selected || (!!hides && contains(shown.fold as Fold, statement.at)));
      set(row, { 'aria-current': selected || null });
    }
    for (const [name, shown] of this.names) {
      mark(name, 'mentioned', shown.variable === variable);
    }
  }

  private click(target: HTMLElement): void {
    // The end of a drag over some text is no click on a line.
    if (this.node.contains(getSelection()?.anchorNode ?? null) && !getSelection()?.isCollapsed) {
      return;
    }
    let chosen: Selection | undefined;
    for (let at: HTMLElement | null = target; at && !chosen; at = at.parentElement) {
      chosen = this.names.get(at) ?? this.rows.get(at);
    }
    if (chosen) {
      this.session.select(chosen.statement?.text === '' ? {} : chosen);
    }
    if (chosen?.fold) {
      this.toggle(chosen.fold);
    }
  }

  private toggle(fold: Fold, open = !this.open.has(fold)): void {
    this.open[open ? 'add' : 'delete'](fold);
    this.borrowed = [];
    this.draw();
  }

  private press(key: string): boolean {
    const { fold, statement, variable } = this.session.selection;
    const across = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const down = { ArrowUp: -1, ArrowDown: 1, Home: -Infinity, End: Infinity }[key];
    if (down) {
      this.step(down);
    } else if (fold && (across || key === 'Enter' || key === ' ')) {
      this.toggle(fold, across ? across > 0 : undefined);
    } else if (statement && across) {
      const names = [undefined, ...new Set(statement.pieces.filter(p => typeof p !== 'string'))];
      const next = names.at((names.indexOf(variable) + across) % names.length);
      this.session.select({ statement, variable: next });
    } else if (statement && variable && key === 'Enter') {
      const [definition = statement] = this.session.definitionsOf(statement, variable);
      this.session.goTo({ statement: definition, variable });
    } else {
      return false;
    }
    return true;
  }

  private step(by: number): void {
    const { fold, statement } = this.session.selection;
    const rows = [...this.rows.values()].filter(row => row.statement?.text !== '');
    const at = rows.findIndex(row => row.fold === fold && row.statement === statement);
    this.session.select(rows[Math.min(Math.max(at + by, 0), rows.length - 1)] ?? {});
    this.scrollToSelection('edge');
  }

  /** Scrolls the pane alone: scrollIntoView would move the notebook too. */
  private scrollToSelection(to: 'edge' | 'middle'): void {
    const row = this.node.querySelector('[aria-current]')?.getBoundingClientRect();
    const pane = this.node.getBoundingClientRect();
    const bottom = pane.top + this.node.clientHeight;
    if (row && (row.top < pane.top || row.bottom > bottom)) {
      const nearest = row.top < pane.top ? row.top - pane.top : row.bottom - bottom;
      this.node.scrollTop += to === 'edge' ? nearest : row.top - (pane.top + bottom) / 2;
    }
  }
}

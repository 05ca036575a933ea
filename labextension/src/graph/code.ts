/** The program as highlighted code, folded by module. Only what is unfolded is in the page. */
import { type Child, el, fill, mark, set } from '../dom.js';
import { onKeys } from '../keys.js';
import { type Call, typeIn } from './calls.js';
import { Folding } from './folding.js';
import { highlighted, markWords } from './highlight.js';
import {
  contains,
  everyFold,
  type Fold,
  foldNote,
  lineage,
  type Span,
  spanOf,
  type Statement,
  type Variable,
} from './program.js';
import type { Pane, Selection, Session } from './session.js';

const LABEL =
  'Code. Up and down select a line, left and right a name. Enter opens a fold or goes to a definition.';

const HEADS_HEIGHT = 20;
/** As a comment has it: `float32{1,?}`, or `float32{1,?} ×2` for two results. */
const TYPE = /(\w+\{[^{}]*\})(?: ×(\d+))?/g;

export class CodePane implements Pane {
  private readonly listing = el('div', 'listing');
  readonly node = el('div', 'code', this.listing);
  private open: Folding<Fold>;
  private only?: Fold;
  /** For each function whose shapes differ among its modules, the one module that is in view. */
  private inView = new Map<Fold, Call[]>();
  /** The rows and the names on show, in order. */
  private rows = new Map<HTMLElement, Selection>();
  private names = new Map<HTMLElement, Selection>();

  constructor(private readonly session: Session) {
    this.open = new Folding(everyFold(session.program.segments).filter(fold => fold.open));
    onKeys(this.node, LABEL, event => this.press(event.key));
    this.node.addEventListener('click', event => this.click(event.target as HTMLElement));
    session.on('select', () => (this.followSelection() ? this.draw() : this.markSelection()));
    session.on('search', () => this.draw());
    this.draw();
    let focus = session.overlay?.focus;
    new ResizeObserver(() => {
      mark(this.node, 'clipped', this.node.scrollHeight > this.node.clientHeight + 1);
      // An output has no size until it is in the page.
      if (focus && this.node.clientHeight) {
        this.scrollTo({ statement: focus }, 'middle');
        focus = undefined;
      }
    }).observe(this.listing);
  }

  showOnly(segment: Fold | undefined): void {
    this.only = segment;
    this.draw();
  }

  setAllOpen(open: boolean): void {
    const folds = everyFold(this.session.program.segments);
    this.open = new Folding(
      folds.filter(fold => open || (fold.open && (!fold.parent || fold.modules.length))),
    );
    this.draw();
  }

  reveal(place: Selection): void {
    const { fold, statement } = place;
    const around = lineage(fold ? fold.parent : statement?.fold);
    const searching = this.session.query.text !== '';
    if (this.open.reveal(around, searching)) {
      this.draw();
    }
    this.scrollTo(place, 'middle');
    // A match may lie far along its line, or in a part of the pane that is outside the window.
    const row = searching ? this.rowOf(place) : undefined;
    const match = row?.querySelector('mark') ?? row?.firstElementChild;
    match?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  }

  /** Says whether other shapes are to be shown. */
  private followSelection(): boolean {
    const before = this.inView;
    const { segments } = this.session.program;
    const narrowed = segments.flatMap(segment => {
      const calls = segment.calls.length > 1 ? this.session.callsInView(segment.start) : [];
      const { statements } = this.session.program;
      const own = statements.slice(segment.start, segment.stop);
      return own.some(each => each.defines.some(v => typeIn(calls, v) !== v.type))
        ? [[segment, calls] as const]
        : [];
    });
    this.inView = new Map(narrowed);
    const same = ([segment, calls]: (typeof narrowed)[0]) =>
      before.get(segment)?.length === calls.length && before.get(segment)?.[0] === calls[0];
    return before.size !== narrowed.length || !narrowed.every(same);
  }

  private draw(): void {
    this.rows.clear();
    this.names.clear();
    const { statements, segments } = this.session.program;
    const whole = { start: 0, stop: statements.length, children: segments };
    const heads = this.session.overlay?.heading();
    const contents = this.contents(this.only ?? whole, 0);
    fill(this.listing, heads && el('div', 'column-heads', heads), contents);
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
    if (fold.open && !fold.parent && fold.repeats === 1) {
      return el('div', 'segment', this.contents(fold, level));
    }
    const open = this.open.has(fold);
    const { indent } = this.session.program.statements[fold.start];
    const found = open ? 0 : this.session.countMatches(fold);
    const shown = open && this.inView.get(fold);
    const others = shown && shown.length > 1 ? ` and ${shown.length - 1} more` : '';
    const summary = el(
      'span',
      'fold-label',
      el('span', 'strong', fold.label),
      fold.repeats > 1 && [' ', el('span', 'chip', `×${fold.repeats}`)],
      el('span', 'faint', ` ${foldNote(fold, !!this.session.overlay)}`),
      shown && [' ', el('span', 'chip', `shapes of ${shown[0].module}${others}`)],
      found > 0 && [' ', el('span', 'chip hit', `${found} found`)],
    );
    indented(summary, indent + 2 * level);
    const row = this.row({ fold }, summary, open ? undefined : fold);
    set(row, { role: 'button', 'aria-expanded': open });
    const body = open && el('div', 'folded', this.contents(fold, level + 1));
    if (body) {
      body.style.setProperty('--tv-guide', `${indent + 2 * level}ch`);
    }
    return el('div', fold.parent ? '' : 'segment', row, body);
  }

  private line(statement: Statement, level: number): Child {
    const calls = this.inView.get(lineage(statement.fold).at(-1) as Fold);
    const pieces = (calls ? withTypesIn(calls, statement) : statement.pieces).map(piece =>
      typeof piece === 'string' ? highlighted(piece) : this.name(statement, piece),
    );
    const code = indented(el('span', 'statement', statement.text ? pieces : ' '), 2 * level);
    const row = this.row({ statement }, code, spanOf(statement));
    if (this.session.matches.has(statement)) {
      mark(row, 'found', true);
      markWords(code, this.session.query.words);
    }
    return this.session.overlay ? this.annotated(row, statement, level) : row;
  }

  /** In a run, a line has its source above it, and each input has a row for its values. */
  private annotated(row: HTMLElement, statement: Statement, level: number): Child {
    const remark = this.session.overlay?.remark(statement);
    const indent = statement.indent + 2 * level;
    // A run's lines are wrapped here, and what is carried over hangs under its own line.
    const code = indented(row.firstElementChild as HTMLElement, indent + 4);
    code.style.textIndent = `-${statement.indent + 4}ch`;
    const inputs = statement.keyword === 'def' ? statement.defines : [];
    return [
      remark && indented(el('div', 'source-remark', `# ${remark}`), indent),
      row,
      inputs.map(variable => {
        const name = indented(el('span', '', this.name(statement, variable)), indent + 4);
        return this.row({ statement, variable }, name, spanOf(statement));
      }),
    ];
  }

  private row(selection: Selection, content: HTMLElement, span?: Span): HTMLElement {
    const { overlay } = this.session;
    const row = el('div', 'code-row', content, span && overlay?.beside(span, selection.variable));
    const flag = span && overlay?.flag(span, selection.variable);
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
    const { statement, variable } = this.session.selection;
    for (const [row, shown] of this.rows) {
      const selected = shows(shown, this.session.selection);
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

  private toggle(fold: Fold, open?: boolean): void {
    this.open.toggle(fold, open);
    this.draw();
  }

  private press(key: string): boolean {
    const { fold, statement, variable, calls, iteration } = this.session.selection;
    const across = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const down = { ArrowUp: -1, ArrowDown: 1, Home: -Infinity, End: Infinity }[key];
    if (down) {
      this.step(down);
    } else if (fold && (across || key === 'Enter' || key === ' ')) {
      this.toggle(fold, across ? across > 0 : undefined);
    } else if (statement && across) {
      const names = [undefined, ...new Set(statement.pieces.filter(p => typeof p !== 'string'))];
      const next = names.at((names.indexOf(variable) + across) % names.length);
      this.session.select({ statement, variable: next, calls, iteration });
    } else if (statement && variable && key === 'Enter') {
      const place = { statement, variable, calls, iteration };
      this.session.goTo(this.session.sourcesOf(place)[0] ?? place);
    } else {
      return false;
    }
    return true;
  }

  private step(by: number): void {
    const rows = [...this.rows.values()].filter(row => row.statement?.text !== '');
    const at = rows.map(row => shows(row, this.session.selection)).lastIndexOf(true);
    this.session.select(rows[Math.min(Math.max(at + by, 0), rows.length - 1)] ?? {});
    this.scrollTo(this.session.selection, 'edge');
  }

  private rowOf(place: Selection): HTMLElement | undefined {
    return [...this.rows].filter(([, shown]) => shows(shown, place)).at(-1)?.[0];
  }

  /** Scrolls the pane alone: scrollIntoView would move the notebook too. */
  private scrollTo(place: Selection, to: 'edge' | 'middle'): void {
    const row = this.rowOf(place)?.getBoundingClientRect();
    const pane = this.node.getBoundingClientRect();
    const bottom = pane.top + this.node.clientHeight;
    // The heads of the columns stay in view, over the first row.
    const top = pane.top + HEADS_HEIGHT;
    if (row && (row.top < top || row.bottom > bottom)) {
      const nearest = row.top < top ? row.top - top : row.bottom - bottom;
      this.node.scrollTop += to === 'edge' ? nearest : row.top - (pane.top + bottom) / 2;
    }
  }
}

/** Its pieces, with the types in its comments as they are in these calls. */
function withTypesIn(calls: Call[], { pieces, defines, returns }: Statement): Statement['pieces'] {
  const waiting = [...defines, returns].filter(({ type }) => type.includes('{'));
  const actual = (written: string, repeats?: string) => {
    const alike = waiting.filter(({ type }) => type === written);
    const meant = repeats ? alike.slice(0, Number(repeats)) : alike.slice(0, 1);
    meant.forEach(each => waiting.splice(waiting.indexOf(each), 1));
    const types = meant.map(each => typeIn(calls, each));
    const [first = written, ...others] = new Set(types);
    return others.length ? types.join(', ') : repeats ? `${first} ×${repeats}` : first;
  };
  return pieces.map(piece =>
    typeof piece === 'string'
      ? piece.replace(TYPE, (_, written: string, repeats?: string) => actual(written, repeats))
      : piece,
  );
}

function indented(element: HTMLElement, columns: number): HTMLElement {
  element.style.paddingLeft = `${columns}ch`;
  return element;
}

function shows(row: Selection, { fold, statement, variable }: Selection): boolean {
  return (
    row.fold === fold && row.statement === statement && (row.variable ?? variable) === variable
  );
}

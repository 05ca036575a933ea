/** What is known of the selection: its type, its definition, its uses and where it came from. */
import { button } from '../controls.js';
import { type Child, el, fill, set } from '../dom.js';
import { highlighted } from './highlight.js';
import {
  contains,
  type Fold,
  foldNote,
  lineage,
  place,
  spanOf,
  type Statement,
  type Variable,
} from './program.js';
import type { Selection, Session } from './session.js';

type Row = [label: string, content: Child];

const MOST_LINKS = 6;

export class Inspector {
  readonly node = el('div', 'inspector');

  constructor(
    private readonly session: Session,
    /** The values of a constant, where the payload has them. */
    private readonly valuesOf: (name: string) => Child,
  ) {
    set(this.node, { role: 'region', 'aria-label': 'Selection', 'aria-live': 'polite' });
    this.node.hidden = true;
    session.on('select', () => this.draw());
  }

  private draw(): void {
    const { fold, statement, variable } = this.session.selection;
    const hadFocus = this.node.matches(':focus-within');
    const [title, rows] = fold
      ? this.aboutFold(fold)
      : statement && variable
        ? this.aboutVariable(statement, variable)
        : this.aboutStatement(statement);
    const cells = rows
      .filter(([, content]) => content)
      .map(([label, content]) => [el('div', 'faint', label), el('div', '', content)]);
    const close = button('×', () => this.session.select({}), 'Clear the selection');
    fill(
      this.node,
      el('div', 'inspector-title', el('div', '', title), close),
      el('div', 'inspector-rows', cells),
    );
    this.node.hidden = !title;
    if (hadFocus) {
      // The link that was followed is gone, and the keys would go to the notebook.
      (title
        ? close
        : this.node.parentElement?.querySelector<HTMLElement>('[tabindex="0"]')
      )?.focus({
        preventScroll: true,
      });
    }
  }

  private aboutFold(fold: Fold): [Child, Row[]] {
    const { links } = this.session.flow;
    const crossing = (inner: 'from' | 'to', outer: 'from' | 'to') => {
      const found = links.filter(l => contains(fold, l[inner].at) && !contains(fold, l[outer].at));
      const places = new Map(found.map(link => [link.variable, link[inner]]));
      return this.listed([...places], ([variable, at]) => this.nameLink(at, variable));
    };
    const times = fold.repeats > 1 ? ` ×${fold.repeats}` : '';
    return [
      [
        el('span', 'strong', fold.name + times),
        el('span', 'faint', ` ${foldNote(fold, !!this.session.overlay)}`),
      ],
      [
        ['modules', this.listed(fold.modules, path => el('span', '', path))],
        ['reads', crossing('to', 'from')],
        ['gives', crossing('from', 'to')],
      ],
    ];
  }

  private aboutVariable(statement: Statement, variable: Variable): [Child, Row[]] {
    const { overlay } = this.session;
    const definitions = this.session.definitionsOf(statement, variable);
    const lines = (statements: Statement[]) =>
      this.listed(statements, each => this.lineLink({ statement: each, variable }));
    const kind = variable.kind === 'local' ? '' : variable.kind;
    return [
      [el('span', 'strong', variable.name), el('span', 'faint', `  ${variable.type}  ${kind}`)],
      [
        ['values', variable.kind === 'constant' && this.valuesOf(variable.name)],
        ['summary', overlay?.summary(variable)],
        ['defined', lines(definitions)],
        ['used', lines(this.session.usesOf(statement, variable)) || el('span', 'faint', 'nowhere')],
        ...this.origin(definitions.length === 1 ? definitions[0] : statement),
      ],
    ];
  }

  private aboutStatement(statement?: Statement): [Child, Row[]] {
    if (!statement) {
      return [null, []];
    }
    const names = (variables: Variable[]) =>
      this.listed(variables, variable => this.nameLink(statement, variable));
    const callees = [...this.session.flow.named]
      .filter(([name, { head }]) => head !== statement && calls(statement, name))
      .map(([, callee]) => callee);
    const flag = this.session.overlay?.flag(spanOf(statement));
    const badge = flag?.origin && ['  ', el('span', `badge ${flag.tone}`, flag.text)];
    return [
      [highlighted(statement.brief || statement.text.trim()), badge],
      [
        ['gives', names(statement.defines)],
        ['reads', names(statement.uses)],
        ['calls', this.listed(callees, ({ head }) => this.lineLink({ statement: head }))],
        ...this.origin(statement),
      ],
    ];
  }

  private origin(statement: Statement): Row[] {
    const { ops, moduleKind, fold, source } = statement;
    const paths = this.session.query.modulesOf(statement);
    const kind = el('span', 'faint', `  ${moduleKind || (lineage(fold).at(-1)?.moduleKind ?? '')}`);
    const first = (path: string) => el('span', '', path, path === paths[0] && kind);
    return [
      [ops.length > 1 ? 'ops' : 'op', ops.join(', ')],
      [paths.length > 1 ? 'modules' : 'module', this.listed(paths, first)],
      ['source', source && [place(source), '  ', highlighted(source.text ?? '')]],
    ];
  }

  /** The first few, and a button for the rest. */
  private listed<Item>(items: readonly Item[], show: (item: Item) => HTMLElement): Child {
    const list = el('div', 'links', items.slice(0, MOST_LINKS).map(show));
    if (items.length > MOST_LINKS) {
      const more = button(`${items.length - MOST_LINKS} more`, () => {
        const rest = items.slice(MOST_LINKS).map(show);
        more.replaceWith(...rest);
        rest[0].tabIndex = 0;
        rest[0].focus();
      });
      list.append(more);
    }
    return items.length > 0 && list;
  }

  private nameLink(statement: Statement, variable: Variable): HTMLElement {
    const summary = this.session.overlay?.summary(variable);
    const type = el('span', 'faint', variable.type && ` ${variable.type}`);
    return this.link([variable.name, type, summary && ['  ', summary]], !!summary, () => {
      const [definition = statement, other] = this.session.definitionsOf(statement, variable);
      this.session.goTo({ statement: other ? statement : definition, variable });
    });
  }

  private lineLink(selection: Selection & { statement: Statement }): HTMLElement {
    const { brief, text } = selection.statement;
    return this.link(highlighted(brief || text.trim()), true, () => this.session.goTo(selection));
  }

  private link(face: Child, fillsRow: boolean, follow: () => void): HTMLElement {
    const link = el('button', fillsRow ? 'reference reference-row' : 'reference', face);
    link.addEventListener('click', follow);
    return set(link, { type: 'button' });
  }
}

function calls({ brief, call }: Statement, name: string): boolean {
  const mentions = brief.split(/[^\p{L}\p{N}_.]+/u).includes(name) && brief.includes(`${name}(`);
  return mentions || call?.function === name;
}

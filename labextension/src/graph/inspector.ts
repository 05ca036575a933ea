/** What is known of the selection: its type, its definition, its uses and where it came from. */
import { button } from '../controls.js';
import { type Child, el, fill, set } from '../dom.js';
import { type Call, callsMadeBy, joinedPath, modulePaths, typeIn } from './calls.js';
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
import type { Place, Session } from './session.js';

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
    const { selection } = this.session;
    const { fold, statement, variable } = selection;
    const hadFocus = this.node.matches(':focus-within');
    const [title, rows] = fold
      ? this.aboutFold(fold)
      : statement && variable
        ? this.aboutVariable({ ...selection, statement }, variable)
        : statement
          ? this.aboutStatement({ ...selection, statement })
          : [null, []];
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
    const { calls } = this.session.selection;
    const crossing = (inner: 'from' | 'to', outer: 'from' | 'to') => {
      const found = links.filter(l => contains(fold, l[inner].at) && !contains(fold, l[outer].at));
      const places = new Map(found.map(link => [link.variable, link[inner]]));
      return this.listed([...places], ([variable, statement]) =>
        this.nameLink({ statement, calls }, variable),
      );
    };
    const times = fold.repeats > 1 ? ` ×${fold.repeats}` : '';
    return [
      [
        el('span', 'strong', fold.name + times),
        el('span', 'faint', ` ${foldNote(fold, !!this.session.overlay)}`),
      ],
      [
        [
          'modules',
          this.listed(fold.modules, path =>
            this.moduleLink(
              path,
              fold.parent
                ? []
                : this.session.calls.at(fold.start).filter(call => call.module === path),
            ),
          ),
        ],
        ['reads', crossing('to', 'from')],
        ['gives', crossing('from', 'to')],
      ],
    ];
  }

  private aboutVariable(here: Place, variable: Variable): [Child, Row[]] {
    const { session } = this;
    const { statement, calls = [] } = here;
    const definitions = session.definitionsOf(statement, variable);
    const only = definitions.length === 1 && definitions[0] !== statement && definitions[0];
    const defined = only ? { statement: only, variable, calls } : here;
    const lines = (statements: Statement[]) =>
      this.listed(statements, each => this.lineLink({ statement: each, variable, calls }));
    const isParameter = defined.statement.keyword === 'def';
    const { passed, made } = isParameter ? session.trailOf(defined) : { passed: [], made: [] };
    const kind = variable.kind === 'local' ? '' : variable.kind;
    const type = typeIn(calls, variable);
    return [
      [el('span', 'strong', variable.name), el('span', 'faint', `  ${type}  ${kind}`)],
      [
        ['path', this.listed(weightPaths(variable, calls), path => el('span', '', path))],
        ['values', variable.kind === 'constant' && this.valuesOf(variable.name)],
        ['summary', session.overlay?.summary(variable)],
        ['defined', lines(definitions)],
        [
          'passed',
          this.listed(passed, each => this.lineLink(each, `as ${each.variable?.name} to`)),
        ],
        ['made by', this.listed(made, each => this.lineLink(each, 'in'))],
        ['used', lines(session.usesOf(statement, variable)) || el('span', 'faint', 'nowhere')],
        ...this.origin(defined),
      ],
    ];
  }

  private aboutStatement(here: Place): [Child, Row[]] {
    const { statement, calls = [], iteration } = here;
    const names = (variables: Variable[]) =>
      this.listed(variables, variable => this.nameLink(here, variable));
    const made = callsMadeBy(calls, statement).filter(
      ({ site }) => iteration === undefined || site?.iteration === iteration,
    );
    const callees = [...this.session.flow.named]
      .filter(([name, { head }]) => head !== statement && isCallOf(statement, name))
      .map(([, callee]): Place => {
        const own = made.filter(call => call.definition === callee);
        return { statement: callee.head, calls: own.length ? own : undefined };
      });
    const flag = this.session.overlay?.flag(spanOf(statement));
    const badge = flag?.origin && ['  ', el('span', `badge ${flag.tone}`, flag.text)];
    const returned = statement.keyword === 'return' && typeIn(calls, statement.returns);
    return [
      [highlighted(statement.brief || statement.text.trim()), badge],
      [
        ['gives', names(statement.defines) || (returned && el('span', 'faint', returned))],
        ['reads', names(statement.uses)],
        ['calls', this.listed(callees, callee => this.lineLink(callee))],
        ...this.origin(here),
      ],
    ];
  }

  private origin(here: Place): Row[] {
    const { ops, moduleKind, fold, source } = here.statement;
    const modules = [...modulesAt(here)];
    const kind = el('span', 'faint', `  ${moduleKind || (lineage(fold).at(-1)?.moduleKind ?? '')}`);
    const show = ([path, one]: [string, Place]) => {
      const name = modules.length > 1 ? this.link(path, false, () => this.session.goTo(one)) : path;
      return el('span', '', name, path === modules[0][0] && kind);
    };
    return [
      [ops.length > 1 ? 'ops' : 'op', ops.join(', ')],
      [modules.length > 1 ? 'modules' : 'module', this.listed(modules, show)],
      ['source', source && [place(source), '  ', highlighted(source.text ?? '')]],
    ];
  }

  /** Leads to a function as it is in the calls of one module. */
  private moduleLink(path: string, calls: Call[]): HTMLElement {
    const go = () => this.session.goTo({ statement: calls[0].definition.head, calls });
    return calls.length ? this.link(path, false, go) : el('span', '', path);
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

  private nameLink(here: Place, variable: Variable): HTMLElement {
    const summary = this.session.overlay?.summary(variable);
    const type = el('span', 'faint', variable.type && ` ${typeIn(here.calls, variable)}`);
    return this.link([variable.name, type, summary && ['  ', summary]], !!summary, () => {
      const name = { ...here, variable };
      const sources = here.statement.uses.includes(variable) ? this.session.sourcesOf(name) : [];
      this.session.goTo(sources.length === 1 ? sources[0] : name);
    });
  }

  /** With a `preposition`, the line's module is named before it. */
  private lineLink(line: Place, preposition?: string): HTMLElement {
    const { brief, text } = line.statement;
    const [module, ...others] = preposition ? modulesAt(line).keys() : [];
    const more = others.length ? ` and ${others.length} more` : '';
    const where = module && el('span', 'faint', `${preposition} ${module}${more}:  `);
    const face = [where, highlighted(brief || text.trim())];
    return this.link(face, true, () => this.session.goTo(line));
  }

  private link(face: Child, fillsRow: boolean, follow: () => void): HTMLElement {
    const link = el('button', fillsRow ? 'reference reference-row' : 'reference', face);
    link.addEventListener('click', follow);
    return set(link, { type: 'button' });
  }
}

/** The full path of each module that a place stands for, and that place in that module alone. */
function modulesAt(here: Place): Map<string, Place> {
  const { statement, calls = [] } = here;
  const modules = new Map<string, Place>();
  for (const call of calls.length ? calls : [undefined]) {
    const paths = modulePaths(statement, call);
    paths.forEach((path, iteration) => {
      const isMeant = paths.length === 1 || (here.iteration ?? iteration) === iteration;
      if (path && isMeant) {
        const own = [...new Set([...(modules.get(path)?.calls ?? []), ...(call ? [call] : [])])];
        modules.set(path, {
          ...here,
          calls: own,
          iteration: paths.length > 1 ? iteration : here.iteration,
        });
      }
    });
  }
  return modules;
}

/** In a module's function, `self.conv.weight` is a weight of each module that is meant. */
function weightPaths({ kind, name }: Variable, calls: Call[]): string[] {
  const inner = name
    .replace(/^self\.?/, '')
    .replace(/\[(\d+)\]/g, '.$1')
    .replace(/^\./, '');
  const modules = new Set(kind === 'weight' ? calls.flatMap(({ module }) => module || []) : []);
  return [...modules].map(module => joinedPath(module, inner));
}

function isCallOf({ brief, call }: Statement, name: string): boolean {
  const mentions = brief.split(/[^\p{L}\p{N}_.]+/u).includes(name) && brief.includes(`${name}(`);
  return mentions || call?.function === name;
}

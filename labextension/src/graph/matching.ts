/** What a search finds: the statements whose code, ops, source line and modules have every word. */
import { type Call, type Calls, modulePaths } from './calls.js';
import { lineage, place, type Program, type Statement } from './program.js';
import type { Place } from './session.js';

/** A module that a statement runs in. */
interface Instance {
  call?: Call;
  iteration: number;
  path: string;
}

export class Query {
  readonly words: string[];
  private readonly patterns: RegExp[];
  /** For each word, a path that has it as whole steps, and a path that ends in it. */
  private readonly namings: RegExp[];

  constructor(readonly text: string) {
    this.words = text.toLowerCase().split(/\s+/).filter(Boolean);
    this.patterns = this.words.map(pathPattern);
    this.namings = this.patterns.flatMap(({ source }) =>
      ['(?:\\.|$)', '$'].map(end => new RegExp(`(?:^|\\.)${source}${end}`, 'i')),
    );
  }

  /**
   * Each match with the calls that the words pick out, those in a module of that very name first.
   * A module that has all the words by itself is found once, at its first statement.
   */
  matches({ statements }: Program, calls: Calls): Place[] {
    let rankBefore = -1;
    const found = statements.flatMap(statement => {
      const [code, kinds] = [codeText(statement), kindText(statement)];
      const all = instancesOf(statement, calls.at(statement.at));
      const byModule = this.best(all, kinds);
      const isInside = byModule.rank <= rankBefore && statement.keyword !== 'def';
      rankBefore = byModule.rank;
      const { rank, instances } =
        byModule.rank < 0 ? this.best(all, `${code}\n${kinds}`) : byModule;
      const isRepeat = byModule.rank >= 0 && isInside && !this.hasAll(code, '');
      return rank < 0 || isRepeat ? [] : [{ rank, place: placeOf(statement, instances) }];
    });
    return found.sort((a, b) => b.rank - a.rank).map(each => each.place);
  }

  /** The instances that have all the words and are named best by them. The rank of none is -1. */
  private best(all: Instance[], text: string): { rank: number; instances: Instance[] } {
    const ranks = all.map(({ path }) =>
      this.hasAll(text, path) ? this.namings.filter(each => each.test(path)).length : -1,
    );
    const rank = ranks.reduce((a, b) => Math.max(a, b), -1);
    return { rank, instances: all.filter((_, at) => ranks[at] === rank) };
  }

  private hasAll(text: string, path: string): boolean {
    return this.words.every((word, at) => includes(text, word) || this.patterns[at].test(path));
  }
}

function instancesOf(statement: Statement, calls: Call[]): Instance[] {
  return (calls.length ? calls : [undefined]).flatMap(call =>
    modulePaths(statement, call).map((path, iteration) => ({ call, iteration, path })),
  );
}

function placeOf(statement: Statement, instances: Instance[]): Place {
  const calls = [...new Set(instances.flatMap(({ call }) => call ?? []))];
  const [iteration, ...others] = new Set(instances.map(each => each.iteration));
  return { statement, calls, iteration: others.length ? undefined : iteration };
}

/** `layer.3` is not found in `layer.30`. */
function includes(text: string, word: string): boolean {
  return /\.\d+$/.test(word)
    ? new RegExp(`${escaped(word)}(?!\\d)`).test(text)
    : text.includes(word);
}

/** `layer.3`, `layers.3` and `layers[3]` all name one module. */
function pathPattern(word: string): RegExp {
  const dotted = escaped(word.replace(/\[(\d+)\]/g, '.$1'));
  return new RegExp(dotted.replace(/(?<=.)s?\\\.(\d+)/g, 's?\\.$1(?!\\d)'), 'i');
}

function escaped(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

function codeText({ text, brief, ops, source }: Statement): string {
  const line = source ? `${place(source)} ${source.text ?? ''}` : '';
  // The comment under a `def` names one of its modules, which must not stand in for the others.
  return [text.replace(/(?:\n *#.*)+$/, ''), brief, ...ops, line].join('\n').toLowerCase();
}

function kindText({ fold, moduleKind }: Statement): string {
  const around = lineage(fold).map(each => (each.parent ? each.kind : each.moduleKind));
  return [moduleKind, ...around].join('\n').toLowerCase();
}

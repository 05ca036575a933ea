/** What a search finds: the statements whose code, ops, source line and modules have every word. */
import { lineage, modulePaths, place, type Program, type Statement } from './program.js';

export class Query {
  readonly words: string[];
  private readonly patterns: RegExp[];

  constructor(readonly text: string) {
    this.words = text.toLowerCase().split(/\s+/).filter(Boolean);
    this.patterns = this.words.map(pathPattern);
  }

  /** A module that has all the words by itself is found once, at its first statement. */
  matches({ statements }: Program): Statement[] {
    let inMatchingModule = false;
    return statements.filter(statement => {
      const code = codeText(statement);
      const kinds = kindText(statement);
      const paths = modulePaths(statement);
      const has = (text: string) => [...paths, ''].some(path => this.hasAll(text, path));
      const wasInside = inMatchingModule && statement.keyword !== 'def';
      inMatchingModule = has(kinds);
      return inMatchingModule ? !wasInside || this.hasAll(code, '') : has(`${code}\n${kinds}`);
    });
  }

  /** Of the modules that a statement stands for, those that the words pick out; or else all. */
  modulesOf(statement: Statement): string[] {
    const text = `${codeText(statement)}\n${kindText(statement)}`;
    const paths = modulePaths(statement);
    const found = paths.filter(path => this.hasAll(text, path));
    return found.length ? found : paths;
  }

  private hasAll(text: string, path: string): boolean {
    return this.words.every((word, at) => includes(text, word) || this.patterns[at].test(path));
  }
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
  return [text.replace(/\n *#.*$/, ''), brief, ...ops, line].join('\n').toLowerCase();
}

function kindText({ fold, moduleKind }: Statement): string {
  const around = lineage(fold).map(each => (each.parent ? each.kind : each.moduleKind));
  return [moduleKind, ...around].join('\n').toLowerCase();
}

/** The payload of a graph, with its numbers resolved. One that contradicts itself throws. */
import type {
  Graph,
  GraphCall,
  GraphFold,
  GraphSource,
  GraphStatement,
} from '../generated/payload.js';
import { formatCount } from '../words.js';

export interface Typed {
  /** It holds in every call of its function: a size that differs among them is `?`. */
  type: string;
  /** The type in each of the function's `calls`, where they differ. */
  byCall?: string[];
}

/** A symbol of the payload: a local, an input, a weight or a constant. */
export interface Variable extends Typed {
  id: number;
  name: string;
  kind: string;
}

/** Code that computes one result: most statements, or a part of `return a, f(b)`. */
export interface Computation {
  /** The code on one line, without indentation or comments. */
  brief: string;
  ops: string[];
  /** For each op, how many others its result goes through. Empty if each feeds the next. */
  levels: number[];
  uses: Variable[];
  /** Where it only calls a printed function: that one's name, and what each parameter gets. */
  call?: { function: string; arguments: Variable[][] };
}

export interface Result extends Computation, Typed {
  /** Its place in what is returned: `[0]`, `.logits`. */
  label: string;
}

export interface Statement extends Computation {
  at: number;
  pieces: (string | Variable)[];
  text: string;
  indent: number;
  /** `if`, `for`, `return` and so on; empty for an assignment or an expression. */
  keyword: string;
  defines: Variable[];
  /** Empty unless there are several, computed apart. */
  results: Result[];
  /** What `return f(x)` gives, which has no name. */
  returns: Typed;
  module: string;
  moduleKind: string;
  source?: GraphSource;
  omitted: number;
  /** The innermost. */
  fold?: Fold;
}

export interface Span {
  start: number;
  stop: number;
}

export interface Fold extends Span {
  name: string;
  /** The name, relative to the module around it. */
  label: string;
  kind: string;
  size: number;
  result: string;
  repeats: number;
  open: boolean;
  /** The paths of the modules that a function or a loop over layers stands for, and their class. */
  modules: string[];
  moduleKind: string;
  /** The module that each call of a function runs, in running order. */
  calls: string[];
  children: Fold[];
  parent?: Fold;
}

export interface Program {
  statements: Statement[];
  segments: Fold[];
  variables: Variable[];
}

type RowFinder = (at?: number | null) => string[] | undefined;

export const STRING = String.raw`b?(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')`;
const COMMENT = new RegExp(`(${STRING})|#.*`, 'g');
const RANGE = /^((?:.*\.)?)(\d+)(?:,(\d+))?…(\d+)(.*)$/;
const TRAILER = /# ([\w ]+\{[^{}]*\})$/m;
const MOST_MODULES = 512;
const KEYWORD = /^(?:class|def|if|elif|else|for|while|with|return|raise|break|continue|pass)\b/;

export function readProgram(graph: Graph): Program {
  const { names, types, kinds, byCall = [] } = graph.symbols;
  const rows = (graph.typesByCall ?? []).map(row => row.map(at => item(graph.types, at)));
  const rowAt: RowFinder = at => (typeof at === 'number' ? item(rows, at) : undefined);
  const variables = names.map((name, id) => ({
    id,
    name,
    type: item(graph.types, item(types, id)),
    byCall: rowAt(byCall[id]),
    kind: item(kinds, id),
  }));
  const whole = { start: 0, stop: graph.statements.length };
  const segments = readFolds(graph.segments, whole);
  const innermost = new Array<Fold | undefined>(whole.stop);
  everyFold(segments).forEach(fold => innermost.fill(fold, fold.start, fold.stop));
  const statements = graph.statements.map((statement, at) => ({
    at,
    ...readCode(statement, variables, rowAt),
    ...readOrigin(graph, statement, innermost[at]),
  }));
  return { statements, segments, variables };
}

export function item<Item>(items: readonly Item[], at: number): Item {
  if (!(at in items)) {
    throw new RangeError(`the payload refers to item ${at} of ${items.length}`);
  }
  return items[at];
}

/** Each fold, before those inside it. */
export function everyFold(folds: readonly Fold[]): Fold[] {
  return folds.flatMap(fold => [fold, ...everyFold(fold.children)]);
}

/** A node and those around it, from the inside out. */
export function lineage<Node extends { parent?: Node }>(node: Node | undefined): Node[] {
  return node ? [node, ...lineage(node.parent)] : [];
}

export function contains(span: Span, at: number): boolean {
  return span.start <= at && at < span.stop;
}

/** What follows a fold's name: `GPT2Block, 40 statements → add float32{1,16,768}`. */
export function foldNote({ name, size, result, ...fold }: Fold, inRun: boolean): string {
  const kind = fold.moduleKind || fold.kind;
  const parts = [kind === name ? '' : kind, formatCount(size, inRun ? 'op' : 'statement')];
  return parts.filter(Boolean).join(', ') + (result && !inRun ? ` → ${result}` : '');
}

export function spanOf({ at }: Statement): Span {
  return { start: at, stop: at + 1 };
}

/** A statement's module, where its fold does not name it already. */
export function moduleWithin({ module, fold }: Statement): string {
  const around = `${moduleOf(fold)}.`;
  return `${module}.`.startsWith(around) ? module.slice(around.length) : module;
}

/** A statement's module, from that of its function. In a loop over layers, one for each of them. */
export function modulesWithin({ module, fold }: Statement): string[] {
  const loop = lineage(fold).find(each => each.parent && each.modules.length);
  return module && `.${loop?.name}`.endsWith(`.${module}`) && loop
    ? loop.modules
    : expanded(module);
}

/** `layers.0…2.fc` and `layers.1,3…5.fc` each stand for three modules. */
function expanded(module: string): string[] {
  const [, before, first, second, last, after] = RANGE.exec(module) ?? [];
  const stride = second ? Number(second) - Number(first) : 1;
  const length = Math.min((Number(last) - Number(first)) / stride + 1, MOST_MODULES);
  return length > 1
    ? Array.from({ length }, (_, at) => `${before}${Number(first) + at * stride}${after}`)
    : [module];
}

export function place({ file = '', line }: GraphSource): string {
  const inCell = file === 'cell' || file.startsWith('In [');
  return line ? `${file}${inCell ? ', line ' : ':'}${line}` : file;
}

function readFolds(folds: GraphFold[], within: Span, parent?: Fold): Fold[] {
  const prefix = `${moduleOf(parent)}.`;
  return folds.map(({ name, kind = '', start, stop, size, result, repeats, ...rest }, at) => {
    if (start < (folds[at - 1]?.stop ?? within.start) || stop <= start || stop > within.stop) {
      throw new RangeError(`the fold ${name} is out of place`);
    }
    const { modules = [] } = rest;
    const fold: Fold = {
      ...{ name, kind, start, stop, parent },
      label: name.startsWith(prefix) ? name.slice(prefix.length) : name,
      size: size ?? stop - start,
      result: result ?? '',
      repeats: repeats ?? 1,
      open: rest.open ?? false,
      modules,
      calls: modules.length ? (rest.calls?.map(at => item(modules, at)) ?? modules) : [],
      moduleKind: rest.moduleKind ?? '',
      children: [],
    };
    fold.children = readFolds(rest.children ?? [], fold, fold);
    return fold;
  });
}

/** The innermost fold that is one module: neither a segment nor a run of repeats. */
function moduleOf(fold: Fold | undefined): string {
  return lineage(fold).find(each => each.parent && each.repeats === 1)?.name ?? '';
}

function readCode(statement: GraphStatement, variables: Variable[], rowAt: RowFinder) {
  const variable = (id: number) => item(variables, id);
  const pieces = statement.code.map(piece => (typeof piece === 'string' ? piece : variable(piece)));
  const text = pieces.map(piece => (typeof piece === 'string' ? piece : piece.name)).join('');
  const brief = text
    .replace(COMMENT, '$1')
    .replace(/,? *\n *(?=[)\]}])|(?<=[([{]) *\n */g, '')
    .replace(/ *\n */g, ' ')
    .trim();
  const defines = (statement.defines ?? []).map(variable);
  const mentioned = pieces.filter(piece => typeof piece !== 'string');
  const uses = new Set([
    ...mentioned.filter(each => !defines.includes(each)),
    ...(statement.uses ?? []).map(variable),
  ]);
  const readCall = (call?: GraphCall) =>
    call && { function: call.function, arguments: call.arguments.map(ids => ids.map(variable)) };
  const results = (statement.results ?? []).map(({ code, label = '', type = '', ...rest }) => ({
    ...{ brief: code, label, type, ops: rest.ops ?? [], levels: rest.levels ?? [] },
    ...{ uses: rest.uses.map(variable), call: readCall(rest.call), byCall: rowAt(rest.byCall) },
  }));
  return {
    ...{ pieces, text, brief, defines, results },
    levels: statement.levels ?? [],
    returns: { type: TRAILER.exec(text)?.[1] ?? '', byCall: rowAt(statement.byCall) },
    call: readCall(statement.call),
    uses: [...uses],
    indent: text.length - text.trimStart().length,
    keyword: KEYWORD.exec(brief)?.[0] ?? '',
    omitted: statement.omitted ?? 0,
  };
}

function readOrigin(graph: Graph, statement: GraphStatement, fold: Fold | undefined) {
  const origin = statement.origin === undefined ? {} : item(graph.origins, statement.origin);
  return {
    fold,
    ops: origin.ops ?? [],
    module: (origin.relative ? moduleOf(fold) : '') + (origin.module ?? ''),
    moduleKind: origin.kind ?? '',
    source: origin.source === undefined ? undefined : item(graph.sources, origin.source),
  };
}

/** Payloads written as Python. Each one-letter name is one symbol. */
import type { Graph, GraphFold } from '../src/generated/payload.js';

const LETTERS = [...'abcdefghijklmnopqrstuvwxyz'];
const TARGETS = /^ *(?:def \w+\((.*)\):|for (.*) in |([a-z, ]+) = )(.*)/;

export function graphOf(source: string, children: GraphFold[] = []): Graph {
  const symbolsIn = (text = '') => (text.match(/\b[a-z]\b/g) ?? []).map(x => LETTERS.indexOf(x));
  const statements = source
    .trim()
    .split('\n')
    .map(line => {
      const [, parameters, items, targets, rest] = TARGETS.exec(line) ?? [];
      const pieces = line.split(/\b([a-z])\b/).filter(Boolean);
      return {
        code: pieces.map(piece => (LETTERS.includes(piece) ? LETTERS.indexOf(piece) : piece)),
        defines: symbolsIn(parameters ?? items ?? targets),
        uses: symbolsIn(rest),
        omitted: line.includes('left out') ? 7 : 0,
      };
    });
  const segment = { name: 'run', kind: 'function', start: 0, stop: statements.length, children };
  return {
    statements,
    segments: [segment],
    symbols: { names: LETTERS, types: LETTERS.map(() => 0), kinds: LETTERS.map(() => 'local') },
    types: ['float32{2,3}'],
    origins: [],
    sources: [],
  };
}

/** A function with branches, loops and jumps, and folds that pay no heed to them. */
export function randomGraph(seed: number): Graph {
  const below = (limit: number) => (seed = (seed * 48271) % 2147483647) % limit;
  const name = () => LETTERS[below(6)];
  const block = (indent: string, inLoop: boolean): string[] =>
    Array.from({ length: 1 + below(indent.length > 4 ? 3 : 9) }, () => {
      const inner = (loop: boolean) => block(`${indent}    `, loop);
      const branch = () => [`${indent}if ${name()}:`, ...inner(inLoop)];
      const forms = [
        () => [`${indent}${name()}, ${name()} = op(${name()})`],
        () => [`${indent}${name()}.append(${name()})`],
        () => [`${indent}if ${name()}:`, `${indent}    ${inLoop ? 'break' : `return ${name()}`}`],
        branch,
        () => [...branch(), `${indent}else:`, ...inner(inLoop)],
        () => [`${indent}for ${name()} in ${name()}:`, ...inner(true)],
        () => [`${indent}while ${name()}:`, ...inner(true)],
      ];
      const form = forms[below(indent.length > 8 ? 3 : 12)];
      return form?.() ?? [`${indent}${name()} = op(${name()}, ${name()})`];
    }).flat();
  const lines = ['def run(a, b, c, d, e, f):', ...block('    ', false), `    return ${name()}`];
  const folds: GraphFold[] = [];
  for (
    let start = 1 + below(3);
    start < lines.length;
    start = folds[folds.length - 1].stop + below(3)
  ) {
    folds.push({ name: `m${start}`, start, stop: Math.min(start + 1 + below(6), lines.length) });
  }
  return graphOf(lines.join('\n'), folds);
}

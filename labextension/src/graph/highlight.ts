/** Colours printed Python with the editor's own colours, and marks what a search found. */
import { type Child, el } from '../dom.js';
import { STRING } from './program.js';

const KEYWORDS =
  'and|as|assert|break|class|continue|def|del|elif|else|except|False|finally|for|from|if|import|' +
  'in|is|lambda|None|not|or|pass|raise|return|True|try|while|with|yield';
const KINDS = ['comment', 'string', 'keyword', 'call', 'numeral'];
const NAME = String.raw`[\p{L}_][\p{L}\p{N}_]*`;
const TOKEN = new RegExp(
  String.raw`(#.*)|(${STRING})|\b(${KEYWORDS})\b|(${NAME}(?=\())|(\d[\w.]*(?:(?<=e)[+-]\d+)?)|${NAME}`,
  'gu',
);

export function highlighted(code: string): Child[] {
  const pieces: Child[] = [];
  let position = 0;
  for (const token of code.matchAll(TOKEN)) {
    const kind = KINDS.find((_, at) => token[at + 1]);
    if (kind) {
      pieces.push(code.slice(position, token.index), el('span', kind, token[0]));
      position = token.index + token[0].length;
    }
  }
  return [...pieces, code.slice(position)];
}

/** Marks each occurrence of some lower-case words, across tokens too. */
export function markWords(row: HTMLElement, words: readonly string[]): void {
  const walker = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
  const nodes: Text[] = [];
  while (walker.nextNode()) {
    nodes.push(walker.currentNode as Text);
  }
  const text = (row.textContent ?? '').toLowerCase();
  const hit = new Array<boolean>(text.length).fill(false);
  for (const word of words) {
    for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + word.length)) {
      hit.fill(true, at, at + word.length);
    }
  }
  let offset = 0;
  for (const node of nodes) {
    const runs: (Node | string)[] = [];
    for (let start = 0, stop = 1; stop <= node.length; stop++) {
      if (stop === node.length || hit[offset + stop] !== hit[offset + start]) {
        const run = node.data.slice(start, stop);
        runs.push(hit[offset + start] ? el('mark', 'hit', run) : run);
        start = stop;
      }
    }
    offset += node.length;
    node.replaceWith(...runs);
  }
}

/** The text that the copy button gives: code that runs, or that fails where it is incomplete. */
import { formatCount } from '../words.js';
import type { Fold, Program, Statement } from './program.js';

/** The whole program, or one segment after the header and the functions that it needs. */
export function copiedSource(program: Program, segment?: Fold): string {
  const { statements, segments } = program;
  const wanted = segment && withDependencies(program, segment);
  const starts = new Set(segments.map(each => each.start));
  const chosen = wanted
    ? segments.filter(each => wanted.has(each)).flatMap(s => statements.slice(s.start, s.stop))
    : statements;
  // A method that is shown alone is indented for a class that is not there.
  const margin = new RegExp(`^ {0,${chosen[0]?.indent ?? 0}}`, 'gm');
  return chosen
    .map((each, at) => `${at > 0 && starts.has(each.at) ? '\n\n' : ''}${codeOf(each)}\n`)
    .join('')
    .replace(margin, '');
}

function withDependencies({ statements, segments }: Program, segment: Fold): Set<Fold> {
  const wanted = new Set([segment, ...segments.filter(each => each.kind === 'header')]);
  for (const { start, stop } of wanted) {
    const code = statements.slice(start, stop).map(each => each.brief);
    const names = new Set(code.join(' ').match(/(?<![\p{L}\p{N}_.])[\p{L}\p{N}_]+/gu));
    segments.filter(each => names.has(each.name)).forEach(each => wanted.add(each));
  }
  return wanted;
}

/** A gap that is only a comment would be skipped, and the code would return a wrong number. */
function codeOf({ text, brief, indent, omitted }: Statement): string {
  const message = `${formatCount(omitted, 'statement')} left out`;
  return omitted && !brief ? `${' '.repeat(indent)}assert False, "${message}"` : text;
}

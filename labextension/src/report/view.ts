/** The view of a report: lines, sections, tables, code, and the views of embedded payloads. */
import type { Context } from '../context.js';
import { type Child, el } from '../dom.js';
import type {
  Payload,
  Report,
  ReportBlock,
  ReportCode,
  ReportTable,
} from '../generated/payload.js';
import { phrases } from '../phrases.js';

type Embed = (payload: Payload, context: Context) => HTMLElement;

const MARKS: Record<string, string | undefined> = { '+': 'added', '-': 'removed', '>': 'current' };
const TOKENS = ['keyword', 'call', 'string', 'comment'];

export function showReport(report: Report, context: Context, embed: Embed): HTMLElement {
  const all = (blocks: ReportBlock[]): Child => blocks.map(one);
  const one = (block: ReportBlock): HTMLElement => {
    switch (block.type) {
      case 'paragraph':
        return el('div', 'line', phrases(block.line));
      case 'section':
        return section(phrases(block.summary), block.open, () => all(block.blocks));
      case 'columns':
        return el(
          'div',
          'report-columns',
          block.columns.map(column => el('div', '', all(column))),
        );
      case 'table':
        return table(block);
      case 'code':
        return code(block);
      case 'embedded':
        // The bundle's text is the whole report's, so an embedded view has none to copy.
        return embed(block.payload, { ...context, text: '' });
    }
  };
  return el('div', 'report', all(report.blocks));
}

/** Its content is built when it is first open. */
function section(summary: Child, open: boolean, content: () => Child): HTMLElement {
  const details = el('details', 'report-section', el('summary', '', summary));
  const build = () => details.append(el('div', '', content()));
  details.open = open;
  if (open) {
    build();
  } else {
    details.addEventListener('toggle', build, { once: true });
  }
  return details;
}

function table({ headings, rows, numeric }: ReportTable): HTMLElement {
  const row = (tag: 'th' | 'td', cells: Child[]) =>
    el(
      'tr',
      '',
      cells.map((cell, at) => el(tag, numeric.includes(at) ? 'report-numeric' : '', cell)),
    );
  const body = rows.map(cells =>
    row(
      'td',
      cells.map(cell => phrases(cell)),
    ),
  );
  const head = headings.length > 0 && el('thead', 'faint', row('th', headings));
  return el('div', 'report-table', el('table', '', head, el('tbody', '', body)));
}

function code({ lines, marks }: ReportCode): HTMLElement {
  const token = (each: string | string[]) =>
    typeof each === 'string' ? each : el('span', TOKENS.includes(each[1]) ? each[1] : '', each[0]);
  const rows = lines.map((tokens, at) => {
    const mark = MARKS[marks[at]];
    const gutter = marks && el('span', 'report-gutter', marks[at], ' ');
    return el('div', mark ? `report-${mark}` : '', gutter, tokens.map(token), '\n');
  });
  return el('div', 'report-code', el('div', '', rows));
}

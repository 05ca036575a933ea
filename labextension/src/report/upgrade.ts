/** Turns what earlier releases saved into today's report blocks. */
import type { Collection, Report, ReportBlock, ReportTable, Table } from '../generated/payload.js';

export function upgradedCollection(collection: Collection): Report {
  const { title, problems = [], table, digits, structure, small } = collection;
  const blocks: ReportBlock[] = [{ type: 'paragraph', line: title, headline: true }];
  if (problems.length) {
    blocks.push({
      type: 'callout',
      blocks: problems.map(each => ({ type: 'paragraph', ...each })),
    });
  }
  blocks.push({ type: 'rows', table });
  for (const [label, text] of Object.entries({ 'more digits': digits, structure })) {
    if (text) {
      const summary = [{ text: label, tone: 'faint' }];
      blocks.push({ type: 'section', summary, open: false, blocks: [{ type: 'text', text }] });
    }
  }
  return {
    blocks: small
      ? [{ type: 'literal', pieces: small.blocks, summary: small.summary, behind: blocks }]
      : blocks,
  };
}

export function upgradedTable({ headings, rows, numeric }: ReportTable): Table {
  const titles = headings.length ? headings : (rows[0] ?? []).map(() => '');
  return {
    columns: titles.map((title, at) => ({ title, figures: numeric.includes(at) })),
    entries: rows.map(cells => ({ cells })),
  };
}

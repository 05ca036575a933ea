/** Turns a saved payload of the kind "comparison" into the report that stands for it. */
import type { Comparison, Report, ReportBlock, Table } from '../generated/payload.js';

export function upgradedComparison(comparison: Comparison): Report {
  const { title, facts, pairs, mismatches, pictures, rtol, atol } = comparison;
  const rows = (table: Table): ReportBlock => ({ type: 'rows', table });
  const listed = rows({
    columns: [{ title: '' }, { title: '', wraps: true }],
    entries: facts.map(({ label, line, alarming, key }) => ({
      cells: [[{ text: label, tone: alarming ? 'strong' : 'faint' }], line],
      tinted: alarming ? 'nan' : undefined,
      key,
    })),
    unsorted: true,
  });
  const below: ReportBlock[] = mismatches
    ? [
        {
          type: 'section',
          summary: ['first mismatches'],
          blocks: [rows(mismatches)],
          open: !pictures,
        },
      ]
    : [];
  const above = pairs ? [listed, rows(pairs)] : [listed];
  const compared: ReportBlock = { type: 'compared', above, below, pictures, rtol, atol };
  return {
    blocks: [{ type: 'paragraph', line: title, headline: true }, compared],
  };
}

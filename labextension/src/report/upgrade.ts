/** Turns what earlier releases saved into today's report blocks. */
import type { ReportTable, Table } from '../generated/payload.js';

export function upgradedTable({ headings, rows, numeric }: ReportTable): Table {
  const titles = headings.length ? headings : (rows[0] ?? []).map(() => '');
  return {
    columns: titles.map((title, at) => ({ title, figures: numeric.includes(at) })),
    entries: rows.map(cells => ({ cells })),
  };
}

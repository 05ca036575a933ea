/** What the kernel holds of an output beyond its bounded payload. */
import type { ReportBlock, Table } from '../generated/payload.js';
import { type Link, Refusal } from '../link.js';

export interface Part {
  /** Its entries have the columns of the table that asked. */
  rows: Table;
  blocks: ReportBlock[];
}

/** The part with this key, or null once `say` has been given the reason. `text` is a query. */
export async function fetchPart(
  link: Link,
  request: { key: string; text?: string },
  say: (message: string) => void,
): Promise<Part | null> {
  try {
    const busy = () => say('The kernel is busy. This will continue when it is free.');
    const part = await link.ask<Part>({ ask: 'part', ...request }, busy);
    say('');
    return part;
  } catch (error) {
    if (!(error instanceof Refusal)) {
      throw error;
    }
    say(error.message);
    return null;
  }
}

/** The view of a report: lines, sections, tables, code, and the views of embedded payloads. */
import { showCompared } from '../comparison/block.js';
import type { Context } from '../context.js';
import { copyButton, header } from '../controls.js';
import { type Child, el } from '../dom.js';
import type { Payload, Report, ReportBlock, ReportCode, Table } from '../generated/payload.js';
import { phrases } from '../phrases.js';
import { showStripBlock } from '../probe/strip.js';
import { Drawer } from '../table/drawer.js';
import { textOf } from '../table/rows.js';
import type { Opener } from '../table/row.js';
import { type Arrangement, TableView } from '../table/table.js';
import { showSmall } from './small.js';
import { upgradedTable } from './upgrade.js';

type Embed = (payload: Payload, context: Context) => HTMLElement;
type Block<Type> = Extract<ReportBlock, { type: Type }>;

const MARKS: Record<string, string | undefined> = { '+': 'added', '-': 'removed', '>': 'current' };
const TOKENS = ['keyword', 'call', 'string', 'comment'];

export function showReport(report: Report, context: Context, embed: Embed): HTMLElement {
  return el('div', 'report', new BlockViews(context, embed).all(report.blocks));
}

/** Makes the views of one report's blocks, and knows its tables so that lines can lead there. */
class BlockViews {
  private readonly tables: TableView[] = [];
  /** A table is counted before those inside it are built. */
  private count = 0;

  constructor(
    private readonly context: Context,
    private readonly embed: Embed,
    private readonly opener?: Opener,
  ) {}

  readonly all = (blocks: readonly ReportBlock[]): Child => blocks.map(block => this.one(block));

  private one(block: ReportBlock): Child {
    switch (block.type) {
      case 'paragraph':
        return this.paragraph(block);
      case 'section':
        return this.section(block);
      case 'group':
        return this.all(block.blocks);
      case 'text':
        return el('pre', 'text', block.text);
      case 'literal':
        return showSmall(block, () => this.all(block.behind));
      case 'callout':
        return el('div', `callout${toneClass(block.tone)}`, this.all(block.blocks));
      case 'columns':
        return el(
          'div',
          'report-columns',
          block.columns.map(column => el('div', '', this.all(column))),
        );
      case 'rows':
        return this.table(block.table);
      case 'table':
        return this.table(upgradedTable(block));
      case 'compared':
        return showCompared(block, this.context, (blocks, opener) =>
          new BlockViews(this.context, this.embed, opener).all(blocks),
        );
      case 'strip':
        return showStripBlock(block, query =>
          this.tables
            .filter(each => each.table.search !== undefined)
            .at(-1)
            ?.find(query),
        );
      case 'code':
        return code(block);
      case 'embedded':
        // The bundle's text is the whole report's, so an embedded view has none to copy.
        return this.embed(block.payload, { ...this.context, text: '' });
    }
  }

  private paragraph({ line, key, headline }: Block<'paragraph'>): HTMLElement {
    const visit = (index: number[]) => this.tables.some(table => table.visit(key, index));
    const said = phrases(line, key === undefined ? undefined : visit);
    const { text } = this.context;
    return headline
      ? header(said, text && copyButton('copy', () => text, 'Copy the text'))
      : el('div', 'line', said);
  }

  /** Its content is built when it is first open. */
  private section({ summary, blocks, open }: Block<'section'>): HTMLElement {
    const heading = el('summary', '', phrases(summary));
    const details = el('details', 'report-section', heading);
    const build = () => details.append(el('div', '', this.all(blocks)));
    const { memory } = this.context;
    const name = `section ${textOf(summary)}`;
    details.open = (memory.get(name) as boolean | undefined) ?? open;
    heading.addEventListener('click', () => memory.set(name, !details.open));
    if (details.open) {
      build();
    } else {
      details.addEventListener('toggle', build, { once: true });
    }
    return details;
  }

  private table(table: Table): HTMLElement {
    const { context } = this;
    const titles = table.columns.map(column => column.title);
    const name = `table ${this.count++} ${titles.join()}`;
    const arrangement = (context.memory.get(name) as Arrangement | undefined) ?? {
      query: '',
      order: null,
      open: new Map(),
    };
    context.memory.set(name, arrangement);
    const view = new TableView(
      table,
      this.opener ?? (row => (row.key === undefined ? null : new Drawer(row, row.key, context))),
      { link: context.link, showBlocks: this.all, arrangement },
    );
    this.tables.push(view);
    return view.node;
  }
}

function toneClass(tone?: string): string {
  return tone === 'nan' ? ' alarming' : tone === 'inf' ? ' alarming inf' : '';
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

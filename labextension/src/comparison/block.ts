/** The block of a comparison: its pictures, and the tables whose indices and paths lead there. */
import type { Context } from '../context.js';
import { statusLine } from '../controls.js';
import { type Child, el, fill } from '../dom.js';
import type { ComparedBlock, ReportBlock, TableRow } from '../generated/payload.js';
import { phrases, type Visit } from '../phrases.js';
import { type Opener, plainButton } from '../table/row.js';
import { between } from '../tensor/region.js';
import { Remote } from '../tensor/remote.js';
import { showSides } from './sides.js';

/** Shows blocks, in whose tables `opener` decides what a row leads to. */
type ShowBlocks = (blocks: readonly ReportBlock[], opener: Opener) => Child;

export function showCompared(
  block: ComparedBlock,
  context: Context,
  show: ShowBlocks,
): HTMLElement {
  return new PairPanel(block, context, show).node;
}

/** Of two collections, it shows the pair that differs most, until another is opened. */
class PairPanel {
  readonly node: HTMLElement;
  private readonly status = statusLine();
  private readonly content = el('div');
  private readonly sides?: ReturnType<typeof showSides>;
  private wanted: string | null = null;
  private opened: { path: string; panel: PairPanel } | null = null;

  constructor(
    private readonly block: ComparedBlock,
    private readonly context: Context,
    private readonly show: ShowBlocks,
    /** Whether the pictures are of one pair among many, and so need its path above them. */
    isTitled = true,
  ) {
    const { above, below = [], pictures } = block;
    const opener: Opener = row => this.opener(row);
    this.sides = pictures && showSides(pictures, context);
    const title = isTitled && pictures?.path && el('div', 'line strong', pictures.path);
    fill(this.content, title, this.sides?.node);
    this.node = el('div', '', show(above, opener), this.status, this.content, show(below, opener));
  }

  private readonly visit: Visit = index => this.sides?.visit(between(index));

  /** A row with a key is about that pair. Any other is about the two tensors in the pictures. */
  private opener({ key, cells, links = [] }: TableRow): ReturnType<Opener> {
    const [first] = cells;
    const index = links.find(link => link.column === 0)?.index;
    const visit: Visit = key === undefined ? this.visit : at => void this.open(key, at);
    const leads = key !== undefined || this.sides !== undefined;
    let name: HTMLElement | null = null;
    if (typeof first !== 'string') {
      name = el('span'); // the label of a fact
      name.style.whiteSpace = 'nowrap';
    } else if (key !== undefined) {
      name = plainButton(key, () => void this.open(key));
    } else if (index && leads) {
      name = plainButton('', () => visit(index));
    }
    return { name, visit: leads ? visit : undefined };
  }

  /** Asks the kernel for the whole comparison of one pair, and goes to an element of it. */
  private async open(path: string, index?: number[]): Promise<void> {
    this.wanted = path;
    if (this.opened?.path !== path) {
      const { rtol, atol } = this.block;
      const remote = new Remote(this.context.link, `actual:${path}`, this.status);
      const pair = await remote.ask('comparison', { against: `expected:${path}`, rtol, atol });
      if (!pair || this.wanted !== path) {
        return this.status.scrollIntoView({ block: 'nearest' });
      }
      const [headline, rest] = pair.blocks;
      const panel = new PairPanel(rest as ComparedBlock, this.context, this.show, false);
      const [line] = headline.type === 'group' ? headline.blocks : [];
      const said = line?.type === 'paragraph' && phrases(line.line);
      fill(this.content, el('div', 'line', el('b', '', path), ' ', said), panel.node);
      this.opened = { path, panel };
    }
    this.content.scrollIntoView({ block: 'nearest' });
    if (index) {
      this.opened.panel.visit(index);
    }
  }
}

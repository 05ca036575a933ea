/** A picture of a tensor: its panels, the marks on what must not be missed, and a legend. */
import { type Child, el } from '../dom.js';
import { ARROWS, onKeys } from '../keys.js';
import { showTip, tipOnHover } from '../tooltip.js';
import { colourBar, explanation } from './legend.js';
import { paintCells, paintCurve, shareOf } from './paint.js';
import { NAN, type Pooled } from './pooled.js';
import { clamp, cornerOf, range, type Region, sliceText } from './region.js';
import { arrange, type Layout, planLayout, type Size } from './sheet.js';

/** More rings than this, of one kind, would hide the picture. So many cells show by their colour. */
const MOST_RINGS = 24;
/** Within its ring, the pointer means the marked cell, which may be a single pixel. */
const RING_RADIUS_PX = 7;

export interface FigureOptions {
  names: readonly (string | null)[];
  size: Size;
  /** What to say of a cell whose value is known exactly. */
  exact?(region: Region): Child;
  beside?: Child;
  /** The shape of the tensor, for a picture of part of it. */
  shape?: readonly number[];
}

export class Figure {
  readonly node: HTMLElement;
  readonly sheet: HTMLElement;
  private readonly layout: Layout;
  private readonly panels: HTMLElement[];
  private readonly ringed: number[] = [];
  private readonly frame = el('div', 'outline');

  constructor(
    readonly pooled: Pooled,
    private readonly options: FigureOptions,
  ) {
    const { rows, scale } = pooled.picture;
    this.layout = planLayout(pooled, options.size);
    this.panels = range(0, pooled.panels).map(at => {
      const panel = el(
        'div',
        'panel',
        rows === undefined ? paintCurve(pooled) : paintCells(pooled, at),
      );
      panel.style.height = `${this.layout.height}px`;
      return panel;
    });
    this.ring();
    this.sheet = arrange(pooled, this.layout, this.panels);
    const said = explanation(pooled, options.names, options.size === 'map');
    const legend = el(
      'div',
      'legend',
      options.beside,
      rows !== undefined && scale && colourBar(scale),
      said,
    );
    this.node = el('div', `figure ${options.size}`, this.sheet, legend);
    tipOnHover(this.sheet, event => this.describe(this.cellAt(event)));
  }

  /** The first panel's place on the screen. */
  box(): DOMRect {
    return this.panels[0].getBoundingClientRect();
  }

  regionAt(event: MouseEvent): Region | null {
    const cell = this.cellAt(event);
    return cell === null ? null : this.pooled.region(cell);
  }

  /** Frames the cells that hold a region, in the panel of its first value. */
  outline(region: Region | null): void {
    if (!region) {
      return this.frame.remove();
    }
    const corners = [cornerOf(region), region.map(([, stop]) => stop - 1)];
    const [first, last] = corners.map(corner => this.position(this.pooled.cellAt(corner)));
    const { width, height } = this.pooled;
    Object.assign(this.frame.style, {
      left: percent(first.column / width),
      top: percent(first.row / height),
      width: percent((last.column + 1 - first.column) / width),
      height: percent((last.row + 1 - first.row) / height),
    });
    this.panels[first.panel].append(this.frame);
  }

  /** A click selects a cell and visits it. The arrow keys select, and Enter visits. */
  pickable(select: (region: Region) => void, visit: (region: Region) => void): void {
    const { width, size } = this.pooled;
    let current: number | null = null;
    const choose = (cell: number) => {
      const region = this.pooled.region((current = cell));
      this.outline(region);
      select(region);
      return region;
    };
    this.sheet.addEventListener('click', event => {
      const cell = this.cellAt(event);
      return cell !== null && visit(choose(cell));
    });
    onKeys(
      this.sheet,
      'Heat map. The arrow keys select a cell, and Enter explores it.',
      ({ key, shiftKey }) => {
        const step = ARROWS[key];
        if (step) {
          choose(
            current === null
              ? (this.ringed[0] ?? 0)
              : clamp(current + step[0] * width + step[1], 0, size - 1),
          );
          const { right, bottom } = this.frame.getBoundingClientRect();
          showTip(this.describe(current), right, bottom);
        } else if (key === 'Enter' && !shiftKey && current !== null) {
          visit(choose(current));
          return true;
        }
        return step !== undefined;
      },
    );
  }

  private describe(cell: number | null): Child {
    if (cell === null) {
      return null;
    }
    const { pooled, options } = this;
    const region = pooled.region(cell);
    const ticks = region.flatMap(([start], axis) => pooled.picture.ticks?.[axis]?.[start] ?? []);
    return (
      options.exact?.(region) || [
        el('span', 'faint', sliceText(region, options.shape ?? pooled.picture.shape)),
        ' ',
        el('b', '', pooled.describe(cell)),
        pooled.picture.sampled && ' (sampled)',
        ticks.length > 0 && el('div', '', ticks.join(' → ')),
      ]
    );
  }

  private cellAt({ clientX, clientY, target }: MouseEvent): number | null {
    const panel = this.panels.findIndex(each => each.contains(target as Node));
    if (panel < 0) {
      return null;
    }
    const { width, height } = this.pooled;
    const box = this.panels[panel].getBoundingClientRect();
    const [x, y] = [clientX - box.left, clientY - box.top];
    const distance = (cell: number) => {
      const [across, down] = this.centre(cell);
      const isHere = this.position(cell).panel === panel;
      return isHere
        ? Math.hypot(across * box.width - x, height > 1 ? down * box.height - y : 0)
        : Infinity;
    };
    const near = this.ringed.filter(cell => distance(cell) <= RING_RADIUS_PX);
    const within = (share: number, count: number) => clamp(Math.floor(share * count), 0, count - 1);
    const under =
      (panel * height + within(y / box.height, height)) * width + within(x / box.width, width);
    return near.sort((one, other) => distance(one) - distance(other))[0] ?? under;
  }

  private ring(): void {
    const { pooled } = this;
    const found = { nan: [] as number[], infinite: [] as number[], outlier: [] as number[] };
    for (let cell = 0; cell < pooled.size; cell++) {
      const flags = pooled.flags[cell];
      if (flags || pooled.isOutlier(cell)) {
        found[flags & NAN ? 'nan' : flags ? 'infinite' : 'outlier'].push(cell);
      }
    }
    for (const [kind, cells] of Object.entries(found)) {
      for (const cell of cells.length <= MOST_RINGS ? cells : []) {
        const [ring, [across, down]] = [el('i', `ring ${kind}`), this.centre(cell)];
        Object.assign(ring.style, { left: percent(across), top: percent(down) });
        this.panels[this.position(cell).panel].append(ring);
        this.ringed.push(cell);
      }
    }
  }

  private position(cell: number): { panel: number; row: number; column: number } {
    const { width, height } = this.pooled;
    const line = Math.floor(cell / width);
    return { panel: Math.floor(line / height), row: line % height, column: cell % width };
  }

  /** Across and down its panel, from 0 to 1. An outlier of a curve is at the edge that it left by. */
  private centre(cell: number): [number, number] {
    const { pooled } = this;
    const { row, column } = this.position(cell);
    const leftCurve =
      pooled.picture.rows === undefined && pooled.isOutlier(cell) && !pooled.flags[cell];
    const edge = leftCurve && 1 - shareOf(pooled, (pooled.strength(cell) ?? 0) * Number.MAX_VALUE);
    return [(column + 0.5) / pooled.width, edge === false ? (row + 0.5) / pooled.height : edge];
  }
}

function percent(share: number): string {
  return `${(share * 100).toFixed(2)}%`;
}

/** A picture of a tensor: its panels, the marks on what must not be missed, and a legend. */
import { type Child, className, el, mark } from '../dom.js';
import type { Ring } from '../generated/payload.js';
import { ARROWS, onKeys } from '../keys.js';
import { showTip, tipOnHover } from '../tooltip.js';
import { legendOf } from './legend.js';
import { depthAt, depthOf, paintCells, paintCurve } from './paint.js';
import { describePixel } from './pixels.js';
import { type Pooled, strengthOf } from './pooled.js';
import { clamp, cornerOf, type Region, type Run, sliceText } from './region.js';
import { placeRings, RING_RADIUS_PX } from './rings.js';
import { arrange, GAP_PX, type Layout, planLayout, type Size } from './sheet.js';

export interface FigureOptions {
  size: Size;
  /** What to say of a cell whose value is known exactly. */
  exact?(region: Region): Child;
  beside?: Child;
  /** What stands under the panels, to the left of the legend. */
  below?: Child;
  /** The shape of the tensor, for a picture of part of it. */
  shape?: readonly number[];
}

export class Figure {
  readonly node: HTMLElement;
  readonly sheet: HTMLElement;
  private layout: Layout;
  private readonly panels: HTMLElement[];
  private readonly rings: Ring[];
  private readonly frame = el('div', 'outline');

  constructor(
    readonly pooled: Pooled,
    private readonly options: FigureOptions,
  ) {
    this.layout = planLayout(pooled, options.size);
    this.rings = pooled.picture.rings ?? [];
    const isCurve = pooled.picture.rows === undefined && !pooled.picture.classes;
    const drawings = isCurve ? [paintCurve(pooled)] : paintCells(pooled);
    this.panels = drawings.map(drawing => el('div', 'panel', drawing));
    this.sheet = el('div', 'sheet');
    this.arrange();
    this.drawLast();
    const legend = el('div', 'legend', options.beside, legendOf(pooled));
    const sheets = options.below ? el('div', 'sheets', this.sheet, options.below) : this.sheet;
    const isWide = options.size === 'overview' || options.size === 'thumbnails';
    this.node = el('div', `figure ${isWide ? 'overview' : options.size}`, sheets, legend);
    tipOnHover(this.sheet, event => this.describe(this.cellAt(event)));
  }

  /** Lays the panels out again whenever the width of `container` changes what fits. */
  fitTo(container: HTMLElement): void {
    new ResizeObserver(([{ contentRect }]) => {
      const [sheet, first] = [this.sheet, this.panels[0]].map(it => it.getBoundingClientRect());
      const after = parseFloat(getComputedStyle(this.sheet).paddingRight);
      const most = Math.floor(contentRect.width - (first.left - sheet.left) - after);
      const layout = most > 0 && planLayout(this.pooled, this.options.size, most);
      if (layout && JSON.stringify(layout) !== JSON.stringify(this.layout)) {
        this.layout = layout;
        // Later, since an observer must not resize what it observes.
        requestAnimationFrame(() => this.arrange());
      }
    }).observe(container);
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

  highlight(panel: number): void {
    this.panels.forEach((each, at) => mark(each, 'highlighted', at === panel));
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
              ? (this.rings[0]?.cell ?? 0)
              : clamp(current + step[0] * width + step[1], 0, size - 1),
          );
          const { right, bottom } = this.frame.getBoundingClientRect();
          showTip(this.describe(current), right, bottom, this.sheet);
        } else if (key === 'Enter' && !shiftKey && current !== null) {
          visit(choose(current));
          return true;
        }
        return step !== undefined;
      },
    );
  }

  private arrange(): void {
    this.panels.forEach(panel => (panel.style.height = `${this.layout.height}px`));
    this.drawRings();
    arrange(this.sheet, this.pooled, this.layout, this.panels, this.options.size !== 'thumbnails');
  }

  /** The last value of a curve, beside its end. */
  private drawLast(): void {
    const { picture, width, means } = this.pooled;
    if (picture.last) {
      const code = this.pooled.codes(width - 1)?.[1];
      const share = means && strengthOf(means.codes[width - 1], means.levels);
      const depth =
        code === undefined ? 0.5 : depthAt(this.pooled, share ?? this.pooled.strength(code));
      const label = el('b', 'last', picture.last);
      label.style.top = `calc(${percent(depth)} - ${depth}lh)`;
      this.panels[0].append(label);
    }
  }

  private describe(cell: number | null): Child {
    if (cell === null) {
      return null;
    }
    const { pooled, options } = this;
    const region = pooled.region(cell);
    const { picture } = pooled;
    const ticks = region.flatMap(([start], axis) => picture.ticks?.[axis]?.[start] ?? []);
    const place = this.position(cell);
    const canvas = this.panels[place.panel].firstChild as HTMLCanvasElement;
    const pixel = picture.bitmap && !pooled.flags[cell] && describePixel(canvas, place, picture);
    const said = pixel || pooled.describe(cell);
    const where = picture.chart
      ? stepsText(region[picture.columns])
      : sliceText(region, options.shape ?? picture.shape);
    return (
      options.exact?.(region) || [
        el('span', 'faint', where),
        ' ',
        said ? el('b', '', said) : el('span', 'faint', 'click for the values'),
        picture.sampled && ' (sampled)',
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
    const distance = (ring: Ring) => {
      const [across, down] = this.centre(ring);
      const isHere = this.position(ring.cell).panel === panel;
      return isHere ? Math.hypot(across * box.width - x, down * box.height - y) : Infinity;
    };
    // Within its ring the pointer means the marked cell, unless that is large enough to point at.
    const reach = box.width / width < RING_RADIUS_PX ? RING_RADIUS_PX : 0;
    const near = this.rings.find(ring => distance(ring) <= reach);
    const within = (share: number, count: number) => clamp(Math.floor(share * count), 0, count - 1);
    const under =
      (panel * height + within(y / box.height, height)) * width + within(x / box.width, width);
    return near?.cell ?? under;
  }

  private drawRings(): void {
    const { across, width, height } = this.layout;
    this.sheet.querySelectorAll(`.${className('ring')}`).forEach(ring => ring.remove());
    const spots = this.rings.map(ring => {
      const { panel } = this.position(ring.cell);
      const [x, y] = this.centre(ring);
      const [row, column] = [Math.floor(panel / across), panel % across];
      return {
        ring,
        x: column * (width + GAP_PX) + x * width,
        y: row * (height + GAP_PX) + y * height,
      };
    });
    for (const { ring, side } of placeRings(spots, across * (width + GAP_PX))) {
      const tone = ring.tone === 'nan' ? 'nan' : ring.tone === 'inf' ? 'infinite' : 'outlier';
      const node = el('i', `ring ${tone}`, side && ring.label && el('span', side, ring.label));
      const [left, top] = this.centre(ring).map(percent);
      Object.assign(node.style, { left, top });
      // The gravest comes first in the list, and last on the page, where it covers the others.
      this.panels[this.position(ring.cell).panel].firstChild?.after(node);
    }
  }

  private position(cell: number): { panel: number; row: number; column: number } {
    const { width, height } = this.pooled;
    const line = Math.floor(cell / width);
    return { panel: Math.floor(line / height), row: line % height, column: cell % width };
  }

  /** Across and down its panel, from 0 to 1. An outlier of a curve is at the edge that it left by. */
  private centre({ cell, side }: Ring): [number, number] {
    const { width, height, picture } = this.pooled;
    const { row, column } = this.position(cell);
    const code = this.pooled.flags[cell] ? undefined : this.pooled.codes(cell)?.[1];
    const onCurve = side ? (1 - side) / 2 : code === undefined ? 0.5 : depthOf(this.pooled, code);
    return [(column + 0.5) / width, picture.rows === undefined ? onCurve : (row + 0.5) / height];
  }
}

function stepsText([start, stop]: Run): string {
  return stop - start > 1 ? `steps ${start} to ${stop - 1}` : `step ${start}`;
}

function percent(share: number): string {
  return `${(share * 100).toFixed(2)}%`;
}

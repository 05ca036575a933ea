/** The picture of a whole tensor. Where its panels are too small for labels, one is enlarged. */
import { type Child, el, fill } from '../dom.js';
import type { Picture } from '../generated/payload.js';
import { Figure, type FigureOptions } from './figure.js';
import { classKey } from './legend.js';
import { Pooled } from './pooled.js';
import { cornerOf, type Region } from './region.js';
import { panelName } from './sheet.js';

export interface OverviewOptions {
  exact: FigureOptions['exact'];
  beside: Child;
  select(region: Region): void;
  visit(region: Region): void;
}

export class Overview {
  readonly node = el('div');
  private readonly figure: Figure;
  private readonly detail = el('div', 'enlarged');
  private enlarged: { panel: number; figure: Figure } | null = null;

  constructor(
    picture: Picture,
    private readonly options: OverviewOptions,
  ) {
    const { exact, beside, select, visit } = options;
    const size = picture.enlarged === undefined ? 'overview' : 'thumbnails';
    const below = picture.enlarged !== undefined && this.detail;
    this.figure = new Figure(new Pooled(picture), { size, exact, beside, below });
    if (picture.enlarged === undefined) {
      this.figure.pickable(select, visit);
    } else {
      const enlarge = (region: Region) => this.outline(region);
      this.figure.pickable(enlarge, enlarge);
      this.enlarge(picture.enlarged);
    }
    fill(this.node, classKey(picture), this.figure.node);
    this.figure.fitTo(this.node);
  }

  outline(region: Region | null): void {
    const { pooled } = this.figure;
    if (region && this.enlarged) {
      this.enlarge(Math.floor(pooled.cellAt(cornerOf(region)) / (pooled.width * pooled.height)));
    }
    this.figure.outline(region);
    this.enlarged?.figure.outline(region);
  }

  private enlarge(panel: number): void {
    if (this.enlarged?.panel === panel) {
      return;
    }
    const { pooled } = this.figure;
    const { exact, select, visit } = this.options;
    const { shape } = pooled.picture;
    const figure = new Figure(pooled.panel(panel), { size: 'overview', exact, shape });
    figure.pickable(select, visit);
    figure.fitTo(this.node);
    this.enlarged = { panel, figure };
    this.figure.highlight(panel);
    const heading = `panel ${panelName(pooled, panel)}, enlarged; click another to enlarge it`;
    fill(this.detail, el('div', 'legend', heading), figure.sheet);
  }
}

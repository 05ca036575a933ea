/** Lays out the panels of a picture, with their captions and the labels of their axes. */
import { type Child, el } from '../dom.js';
import type { Pooled } from './pooled.js';
import { clamp, range } from './region.js';

export type Size = 'overview' | 'map' | 'third';

/** The most pixels, across and down, that all the panels take. */
const ROOM = { overview: [644, 388], map: [264, 264], third: [270, 260] } as const;
const CURVE_ROOM = { overview: [640, 96], map: [560, 170], third: [250, 96] } as const;
const ROOM_FOR_MANY = [660, 440];
const LARGEST_CELL = 18;
const TICK_PX = 13;
const MOST_TICKS = 64;
const WIDEST_TABLE = 32;
/** More panels than this are labelled by row, and not one by one. */
const MOST_CAPTIONS = 24;
export const GAP_PX = 4;
/** A smaller panel has no room for the numbers at the ends of its axes. */
const ROOM_FOR_EXTENTS = 72;

export interface Layout {
  across: number;
  /** Whether two axes of panels are the rows and columns of the sheet. */
  isTable: boolean;
  width: number;
  height: number;
}

export function planLayout(pooled: Pooled, size: Size): Layout {
  const { panels, width, height, picture } = pooled;
  if (picture.rows === undefined) {
    const [most, tall] = CURVE_ROOM[size];
    return {
      across: 1,
      isTable: false,
      width: Math.min(most, width * 2 * LARGEST_CELL),
      height: tall,
    };
  }
  const [wide, tall] = panels > 1 && size === 'overview' ? ROOM_FOR_MANY : ROOM[size];
  if (size === 'map') {
    const side = (most: number, cells: number) => Math.min(most, cells * 2 * LARGEST_CELL);
    return { across: 1, isTable: false, width: side(wide, width), height: side(tall, height) };
  }
  const zoomAt = (across: number) =>
    Math.min(
      (wide / across - GAP_PX) / width,
      (tall / Math.ceil(panels / across) - GAP_PX) / height,
    );
  const last = pooled.counts[longAxes(pooled).at(-1) ?? -1];
  const isTable = longAxes(pooled).length > 1 && last <= WIDEST_TABLE && zoomAt(last) >= 1;
  const best = (one: number, other: number) => (zoomAt(other) > zoomAt(one) ? other : one);
  let across = isTable ? last : range(1, panels + 1).reduce(best);
  const fit = zoomAt(across);
  const least = hasTicks(pooled) ? TICK_PX : 1;
  const zoom = clamp(fit < 2 ? Math.floor(fit * 2) / 2 : Math.floor(fit), least, LARGEST_CELL);
  if (!isTable) {
    const most = clamp(Math.floor(wide / (width * zoom + GAP_PX)), 1, panels);
    // Whole runs of the last axis in each row, where they fit, or else rows of equal length.
    across =
      last < panels && last <= most
        ? most - (most % last)
        : Math.ceil(panels / Math.ceil(panels / most));
  }
  // A tensor a few values thick is stretched, or it would be a hairline.
  const side = (cells: number) =>
    Math.max(cells * zoom, Math.min(cells * 8, panels > 1 ? 0 : size === 'third' ? 48 : 96));
  return { across, isTable, width: side(width), height: side(height) };
}

export function arrange(pooled: Pooled, layout: Layout, panels: HTMLElement[]): HTMLElement {
  const { across, isTable } = layout;
  const { rows, columns } = pooled.picture;
  const byRow = isTable || pooled.panels > MOST_CAPTIONS;
  const children: Child[] = [];
  for (let first = 0; first < panels.length; first += across) {
    const line = range(first, Math.min(first + across, panels.length));
    const pad = range(line.length, across).map(() => el('div'));
    if (byRow ? isTable && first === 0 : pooled.panels > 1) {
      const captions = line.map(panel => captionOf(pooled, panel).slice(isTable ? -1 : 0));
      children.push(
        el('div'),
        captions.map(caption),
        pad.map(() => el('div')),
      );
    }
    const side =
      rows === undefined ? valueAxis(pooled) : axisOf(pooled, rows, layout.height, 'down');
    const name = byRow && caption(captionOf(pooled, first).slice(0, isTable ? -1 : undefined));
    children.push(el('div', 'gutter', name, side), panels.slice(first, first + across), pad);
  }
  children.push(
    el('div'),
    range(0, across).map(() => axisOf(pooled, columns, layout.width, 'across')),
  );
  const sheet = el('div', 'sheet', children);
  sheet.style.gridTemplateColumns = `auto repeat(${across}, ${layout.width}px)`;
  sheet.style.gap = `${GAP_PX}px`;
  return sheet;
}

/** The axes along which there is more than one panel. */
function longAxes({ panelAxes, counts }: Pooled): number[] {
  return panelAxes.filter(axis => counts[axis] > 1);
}

function hasTicks({ picture: { ticks, rows, columns }, width, height }: Pooled): boolean {
  return Boolean(ticks?.[rows ?? -1] ?? ticks?.[columns]) && Math.max(width, height) <= MOST_TICKS;
}

function captionOf(pooled: Pooled, panel: number): string[] {
  const region = pooled.region(panel * pooled.width * pooled.height);
  return longAxes(pooled).map(axis => {
    const [start, stop] = region[axis];
    return (
      pooled.picture.ticks?.[axis]?.[start] ?? (stop - start > 1 ? `${start}:${stop}` : `${start}`)
    );
  });
}

function caption(parts: string[]): HTMLElement {
  return el('div', 'panel-caption', parts.join(', '));
}

function axisOf(pooled: Pooled, axis: number, pixels: number, way: 'down' | 'across'): HTMLElement {
  const { shape, ticks, ends: named } = pooled.picture;
  const labels = ticks?.[axis];
  if (labels && pixels / labels.length >= TICK_PX) {
    return el('div', `ticks ${way}`, ...labels.map(label => el('span', '', el('span', '', label))));
  }
  const numbered = (at: number) => labels?.[at] ?? String(pooled.origin[axis] + at);
  const ends = new Set(named?.[axis] ?? [0, shape[axis] - 1].map(numbered));
  const hasRoom = pooled.panels === 1 || pixels >= ROOM_FOR_EXTENTS;
  return extents(hasRoom ? [...ends] : [], way);
}

function valueAxis({ picture: { scale } }: Pooled): HTMLElement {
  return extents([...new Set(scale?.ends)].reverse(), 'down');
}

function extents(ends: string[], way: string): HTMLElement {
  return el('div', `extents ${way}`, ...ends.map(end => el('span', '', end)));
}

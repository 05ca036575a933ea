/** Lays out the panels of a picture, with their captions and the labels of their axes. */
import { type Child, el, fill, set } from '../dom.js';
import type { Tick } from '../generated/payload.js';
import type { Pooled } from './pooled.js';
import { clamp, range } from './region.js';

/** Thumbnails stand above an enlarged panel, which has their labels. */
export type Size = 'overview' | 'map' | 'third' | 'thumbnails';

/** The most pixels, across and down, that all the panels take. */
const ROOM = { overview: [644, 388], map: [264, 264], third: [270, 260], thumbnails: [660, 150] };
const CURVE_ROOM = { overview: [640, 96], map: [560, 170], third: [250, 96], thumbnails: [0, 0] };
const ROOM_FOR_MANY = [660, 440];
const CHART_ROOM = [520, 64];
const STRIP_PX = 28;
const LARGEST_CELL = 18;
const [TICK_PX, CROWDED_TICK_PX] = [12, 9];
const MOST_TICKS = 64;
const WIDEST_TABLE = 32;
/** More panels than this are labelled by row, and not one by one, unless they have labels. */
const MOST_CAPTIONS = 24;
export const GAP_PX = 4;
/** A smaller panel has no room for the numbers at the ends of its axes. */
const ROOM_FOR_EXTENTS = 72;
const CHARACTER_PX = 6.2;

export interface Layout {
  across: number;
  /** Whether two axes of panels are the rows and columns of the sheet. */
  isTable: boolean;
  width: number;
  height: number;
}

/** Panels that are wider than `most` pixels wrap into more rows. The style sheet shrinks a lone one. */
export function planLayout(pooled: Pooled, size: Size, most = Infinity): Layout {
  const { panels, width, height, picture } = pooled;
  const single = (wide: number, tall: number) => ({
    across: 1,
    isTable: false,
    width: wide,
    height: tall,
  });
  const side = (pixels: number, cells: number) => Math.min(pixels, most, cells * 2 * LARGEST_CELL);
  const least = (axis = -1) =>
    (size === 'overview' || (size === 'third' && panels === 1)) && hasTicks(pooled, axis)
      ? TICK_PX
      : 0;
  if (picture.rows === undefined) {
    const [wide, tall] = picture.chart ? CHART_ROOM : CURVE_ROOM[size];
    const needed = size === 'overview' ? width * least(picture.columns) : 0;
    return single(clamp(needed, side(wide, width), most), picture.classes ? STRIP_PX : tall);
  }
  if (picture.chart) {
    return single(side(CHART_ROOM[0], width), height * TICK_PX);
  }
  const room = panels > 1 && size === 'overview' ? ROOM_FOR_MANY : ROOM[size];
  if (size === 'map') {
    return single(side(room[0], width), side(room[1], height));
  }
  const [leastAcross, leastDown] = [least(picture.columns), least(picture.rows)];
  const { across, isTable, zoom } = planPanels(pooled, room, leastAcross + leastDown > 0, most);
  // A tensor a few values thick is stretched, or it would be a hairline.
  const thinnest = panels > 1 ? 0 : size === 'third' ? 48 : 96;
  const length = (cells: number, pixels: number) =>
    Math.max(cells * Math.max(zoom, pixels), Math.min(cells * 8, thinnest));
  const wide = Math.min(length(width, leastAcross), (most + GAP_PX) / across - GAP_PX);
  return { across, isTable, width: wide, height: length(height, leastDown) };
}

/** How many panels stand in a row, and the pixels of a cell. Ticks keep them to one, if it fits. */
function planPanels(pooled: Pooled, [room, tall]: number[], ticked: boolean, limit: number) {
  const wide = Math.min(room, limit);
  const { panels, width, height, picture } = pooled;
  const zoomAt = (across: number) =>
    Math.min(
      (wide / across - GAP_PX) / width,
      (tall / Math.ceil(panels / across) - GAP_PX) / height,
    );
  const rounded = (fit: number) =>
    clamp(fit < 2 ? Math.floor(fit * 2) / 2 : Math.floor(fit), 1, LARGEST_CELL);
  // A payload of the first release has no enlarged panel, however many panels have ticks.
  const least = ticked && hasTicks(pooled, picture.columns) ? TICK_PX : 1;
  if (ticked && (panels === 1 || panels * width * least <= Math.min(MOST_TICKS * TICK_PX, limit))) {
    return { across: panels, isTable: false, zoom: rounded(zoomAt(panels)) };
  }
  const last = pooled.counts[longAxes(pooled).at(-1) ?? -1];
  if (!ticked && longAxes(pooled).length > 1 && last <= WIDEST_TABLE && zoomAt(last) >= 1) {
    return { across: last, isTable: true, zoom: rounded(zoomAt(last)) };
  }
  const best = (one: number, other: number) => (zoomAt(other) > zoomAt(one) ? other : one);
  const zoom = Math.max(rounded(zoomAt(range(1, panels + 1).reduce(best))), least);
  const most = clamp(Math.floor(wide / (width * zoom + GAP_PX)), 1, panels);
  // Whole runs of the last axis in each row, where they fit, or else rows of equal length.
  const across =
    last < panels && last <= most
      ? most - (most % last)
      : Math.ceil(panels / Math.ceil(panels / most));
  return { across, isTable: false, zoom };
}

export function arrange(
  sheet: HTMLElement,
  pooled: Pooled,
  layout: Layout,
  panels: HTMLElement[],
  hasAxes: boolean,
): void {
  const { across, isTable } = layout;
  const { rows, columns, ticks, last } = pooled.picture;
  const isNamed = longAxes(pooled).some(axis => ticks?.[axis]);
  const byRow = isTable || pooled.panels > (isNamed ? MOST_TICKS : MOST_CAPTIONS);
  const children: Child[] = [];
  const addRow = (first: Child, rest: Child[]) =>
    children.push(
      el('div', 'gutter', first),
      range(0, across).map(at => rest[at] || el('div')),
    );
  for (let first = 0; first < panels.length; first += across) {
    const line = range(first, Math.min(first + across, panels.length));
    if (byRow ? isTable && first === 0 : pooled.panels > 1) {
      const places = line.map(panel => placesOf(pooled, panel).slice(isTable ? -1 : 0));
      addRow(
        null,
        places.map(each => caption(each, layout.width)),
      );
    }
    const side =
      rows === undefined ? valueAxis(pooled) : axisOf(pooled, rows, layout.height, 'down');
    const name = byRow && caption(placesOf(pooled, first).slice(0, isTable ? -1 : undefined), 100);
    addRow([name, hasAxes && side], panels.slice(first, first + across));
    // Labels are repeated under each row of panels, and numbers are given once.
    const isLast = first + across >= panels.length;
    if (hasAxes && (isLast || hasTicks(pooled, columns))) {
      addRow(
        null,
        line.map(() => axisOf(pooled, columns, layout.width, 'along')),
      );
    }
  }
  fill(sheet, children);
  sheet.style.gridTemplateColumns = `auto repeat(${across}, minmax(0, ${layout.width}px))`;
  if (last) {
    sheet.style.paddingRight = `${last.length + 2}ch`;
  }
  sheet.style.gap = `${GAP_PX}px`;
}

type Place = { name: string; at: string };

/** `batch 0, head 3`. */
export function panelName(pooled: Pooled, panel: number): string {
  return titled(placesOf(pooled, panel));
}

/** The axes along which there is more than one panel. */
function longAxes({ panelAxes, counts }: Pooled): number[] {
  return panelAxes.filter(axis => counts[axis] > 1);
}

function hasTicks({ picture: { ticks } }: Pooled, axis: number): boolean {
  return (ticks?.[axis]?.length ?? Infinity) <= MOST_TICKS;
}

function placesOf(pooled: Pooled, panel: number): Place[] {
  const region = pooled.region(panel * pooled.width * pooled.height);
  const { ticks, names } = pooled.picture;
  return longAxes(pooled).map(axis => {
    const [start, stop] = region[axis];
    const at = ticks?.[axis]?.[start] ?? (stop - start > 1 ? `${start}:${stop}` : `${start}`);
    return { name: names?.[axis] ?? '', at };
  });
}

function titled(places: Place[]): string {
  return places.map(({ name, at }) => `${name} ${at}`.trim()).join(', ');
}

/** With the names of the axes, where there are pixels enough for them. */
function caption(places: Place[], pixels: number): HTMLElement {
  const title = titled(places);
  const text = title.length * CHARACTER_PX <= pixels ? title : places.map(it => it.at).join(', ');
  return set(el('div', 'panel-caption', text), { title });
}

function axisOf(pooled: Pooled, axis: number, pixels: number, way: 'down' | 'along'): HTMLElement {
  const { shape, ticks, sparse, chart } = pooled.picture;
  const [labels, few, length] = [ticks?.[axis], sparse?.[axis], shape[axis]];
  const all = labels?.map((label, at) => ({ at, label }));
  const fitting = [all, few].find(each => each && each.length * TICK_PX <= pixels);
  // In a narrow window, labels that all had room are crowded a little, and then thinned.
  const every = Math.ceil((length * CROWDED_TICK_PX) / pixels);
  const crowded = all && hasTicks(pooled, axis) && every <= 2 && pooled.panels === 1;
  const shown = fitting === all || !crowded ? fitting : all.filter(({ at }) => at % every === 0);
  if (shown) {
    return placed(shown, length, pixels, chart && way === 'along' ? 'steps' : way);
  }
  const named = (at: number, tick?: Tick) => tick?.label ?? String(pooled.origin[axis] + at);
  const known = all ?? few;
  const ends = new Set([named(0, known?.[0]), named(length - 1, known?.at(-1))]);
  const hasRoom = pooled.panels === 1 || pixels >= ROOM_FOR_EXTENTS;
  return extents(hasRoom ? [...ends] : [], way);
}

/** Each label at the middle of its position. Across, that is a share, since panels may shrink. */
function placed(ticks: Tick[], length: number, pixels: number, way: string): HTMLElement {
  const labels = ticks.map(({ at, label }) => {
    const node = el('span', '', label);
    const share = (at + 0.5) / length;
    if (way === 'down') {
      node.style.marginTop = `${share * pixels - TICK_PX / 2}px`;
    } else {
      node.style.marginLeft = `calc(${100 * share}% - ${TICK_PX / 2}px)`;
    }
    return node;
  });
  return el('div', `ticks ${way}`, labels);
}

function valueAxis({ scale, picture }: Pooled): Child {
  return !picture.classes && extents([...new Set(scale?.ends)].reverse(), 'down');
}

function extents(ends: string[], way: string): HTMLElement {
  return el('div', `extents ${way}`, ...ends.map(end => el('span', '', end)));
}

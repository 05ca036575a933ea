/** Where an exploration stands, and the moves that can be made from there. */
import { clamp, type Index, type Region, replaced, runAround } from './region.js';

export interface Place {
  shape: Index;
  /** The axes of the plane on show: rows and columns, or columns alone. */
  axes: Index;
  cursor: Index;
  /** The block of the map. It is one position thick along every other axis. */
  view: Region;
}

/** The digits around the cursor, by number of axes on show. The map zooms in no further. */
const WINDOW = [[], [9], [13, 7]];

/** The block of digits around the cursor, in at most so many columns but never under three. */
export function windowOf({ shape, axes, cursor }: Place, columns = Infinity): Region {
  const spans = WINDOW[axes.length].map((span, at) => (at ? clamp(columns, 3, span) : span));
  return around(shape, axes, cursor, spans);
}

/** A place whose map is at most `span` positions along each axis, around the cursor. */
export function placeAt(shape: Index, axes: Index, cursor: Index, span = Infinity): Place {
  const spans = WINDOW[axes.length].map(least => Math.max(least, span));
  return { shape, axes, cursor, view: around(shape, axes, cursor, spans) };
}

export function spanOf({ axes, view }: Place): number {
  return Math.max(...axes.map(axis => view[axis][1] - view[axis][0]));
}

/** With the cursor at an index. The map stays put if the index is on it. */
export function movedTo(place: Place, index: Index): Place {
  const { shape, axes, view } = place;
  const cursor = index.map((at, axis) => clamp(at, 0, shape[axis] - 1));
  const follow = ([start, stop]: Region[number], axis: number): Region[number] =>
    start <= cursor[axis] && cursor[axis] < stop
      ? [start, stop]
      : runAround(cursor[axis] + 0.5, axes.includes(axis) ? stop - start : 1, shape[axis]);
  return { ...place, cursor, view: view.map(follow) };
}

export function zoomed(place: Place, factor: number): Place {
  return placeAt(place.shape, place.axes, place.cursor, spanOf(place) / factor);
}

/** With the cursor at an index that stays where it is on the screen. */
export function zoomedAt(place: Place, factor: number, index: Index): Place {
  const closer = zoomed({ ...place, cursor: index }, factor);
  const view = closer.view.map(([start, stop], axis) => {
    const [from, to] = place.view[axis];
    const offCentre = (index[axis] + 0.5 - (from + to) / 2) / (to - from);
    return runAround(
      index[axis] + 0.5 - offCentre * (stop - start),
      stop - start,
      place.shape[axis],
    );
  });
  return { ...closer, view };
}

/** With the map and the cursor moved together, by a number of positions along each of its axes. */
export function panned(place: Place, distances: Index): Place {
  let { view, cursor } = place;
  place.axes.forEach((axis, at) => {
    const [start, stop] = view[axis];
    const shift = clamp(Math.round(distances[at]), -start, place.shape[axis] - stop);
    view = replaced(view, axis, [start + shift, stop + shift]);
    cursor = replaced(cursor, axis, cursor[axis] + shift);
  });
  return { ...place, view, cursor };
}

/** With one axis of the plane exchanged. Choosing the other one transposes it. */
export function turned(place: Place, at: number, axis: number): Place {
  const swapped = place.axes.map(each => (each === axis ? place.axes[at] : each));
  return placeAt(place.shape, replaced(swapped, at, axis), place.cursor);
}

/** The place that shows a slice, along its last two axes that are longer than one. */
export function framing(place: Place, region: Region): Place {
  const open = region.flatMap(([start, stop], axis) => (stop - start > 1 ? [axis] : []));
  if (open.length === 0) {
    const index = region.map(([start]) => start);
    return movedTo(place, index);
  }
  const others = place.axes.filter(axis => !open.includes(axis));
  const axes = [...others, ...open].slice(-place.axes.length).sort((one, other) => one - other);
  const view = region.map(
    ([start, stop], axis) => [start, axes.includes(axis) ? stop : start + 1] as const,
  );
  return { ...place, axes, view, cursor: view.map(([start]) => start) };
}

function around(shape: Index, axes: Index, cursor: Index, spans: Index): Region {
  return shape.map((length, axis) =>
    runAround(cursor[axis] + 0.5, spans[axes.indexOf(axis)] ?? 1, length),
  );
}

/** Holds what the kernel sends against the snapshot, since the kernel checks only some values. */
import type { Cells } from './cells.js';
import { NAN, type Pooled } from './pooled.js';
import { cornerOf, type Index, range, type Region } from './region.js';

/** The share by which the text of a half-precision float, or the edge of a level, may be off. */
const SLACK = 2e-3;
const [POSITIVE_INF, NEGATIVE_INF] = [2, 4];

/** Whether a value among these digits cannot be one that the snapshot's picture was made from. */
export function digitsContradict(snapshot: Pooled, cells: Cells): boolean {
  return cells.numbers.some((value, offset) => {
    if (value === null || (cells.isRounded && Number.isFinite(value))) {
      return false;
    }
    const cell = snapshot.cellAt(cells.indexAt(offset));
    if (!Number.isFinite(value)) {
      const flag = Number.isNaN(value) ? NAN : value > 0 ? POSITIVE_INF : NEGATIVE_INF;
      return !(snapshot.flags[cell] & flag);
    }
    return isOutside(value, snapshot.bounds(cell), snapshot);
  });
}

/** Whether a map has a NaN or an inf where the snapshot has none, or values beyond its range. */
export function mapContradicts(snapshot: Pooled, map: Pooled): boolean {
  const [now, then] = [map.scale, snapshot.scale];
  const bounds = then ? [then.least, then.greatest] : null;
  if (now && [now.least, now.greatest].some(value => isOutside(value, bounds, snapshot))) {
    return true;
  }
  return range(0, map.size).some(
    cell => map.flags[cell] && map.flags[cell] & ~flagsWithin(snapshot, map.region(cell)),
  );
}

function isOutside(value: number, bounds: number[] | null, { scale }: Pooled): boolean {
  const slack = Math.abs(value) * SLACK + (scale?.reach ?? 0) * SLACK ** 2;
  return !bounds || value < bounds[0] - slack || value > bounds[1] + slack;
}

function flagsWithin(snapshot: Pooled, region: Region): number {
  const { steps } = snapshot.picture;
  let corners: Index[] = [cornerOf(region)];
  region.forEach(([start, stop], axis) => {
    const cells = range(Math.floor(start / steps[axis]), Math.ceil(stop / steps[axis]));
    corners = corners.flatMap(corner =>
      cells.map(cell => corner.map((at, each) => (each === axis ? cell * steps[axis] : at))),
    );
  });
  return corners.reduce((flags, corner) => flags | snapshot.flags[snapshot.cellAt(corner)], 0);
}

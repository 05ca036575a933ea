/** Decides which rings and labels are drawn, so that none covers another. */
import type { Ring } from '../generated/payload.js';

export const RING_RADIUS_PX = 8;
const CHARACTER_PX = 6.2;
const LABEL_PADDING_PX = 10;

/** A ring, with its centre in pixels from the corner of the sheet. */
export interface Spot {
  ring: Ring;
  x: number;
  y: number;
}

type Side = 'right' | 'left';

/** Earlier spots take precedence. Equal labels are written once; `side` is null for none. */
export function placeRings(spots: Spot[], width: number): { ring: Ring; side: Side | null }[] {
  const drawn: Spot[] = [];
  for (const spot of spots) {
    if (drawn.every(({ x, y }) => Math.hypot(x - spot.x, y - spot.y) >= RING_RADIUS_PX)) {
      drawn.push(spot);
    }
  }
  const taken = drawn.map(({ x, y }) => ({ from: x - RING_RADIUS_PX, to: x + RING_RADIUS_PX, y }));
  const written = new Set<string>();
  return drawn.map(({ ring, x, y }) => {
    const length = ring.label.length * CHARACTER_PX + LABEL_PADDING_PX;
    const places = {
      right: { from: x + RING_RADIUS_PX, to: x + RING_RADIUS_PX + length, y },
      left: { from: x - RING_RADIUS_PX - length, to: x - RING_RADIUS_PX, y },
    };
    const isClear = (side: Side) => {
      const { from, to } = places[side];
      const meets = (other: (typeof taken)[number]) =>
        other.from < to && from < other.to && Math.abs(other.y - y) < 2 * RING_RADIUS_PX;
      return from >= 0 && to <= width && !taken.some(meets);
    };
    const side = written.has(ring.label)
      ? null
      : ((['right', 'left'] as const).find(isClear) ?? null);
    if (side) {
      taken.push(places[side]);
      written.add(ring.label);
    }
    return { ring, side };
  });
}

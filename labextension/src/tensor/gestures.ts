/** The pointer and the keyboard on an exploration. A plain wheel or touch still scrolls the page. */
import { ARROWS, onKeys } from '../keys.js';
import type { Figure } from './figure.js';
import { movedTo, panned, type Place, windowOf, zoomed, zoomedAt } from './navigator.js';
import { cornerOf, type Region } from './region.js';
import type { Sought } from './remote.js';

export const ZOOM = 4;
/** How far the pointer moves before a click becomes a drag, and how much wheel doubles the zoom. */
const SLOP_PX = 4;
const WHEEL_PX = 100;

export interface Moves {
  readonly place: Place;
  readonly figure: Figure | null;
  go(place: Place): void;
  visit(region: Region): void;
  find(what: Sought): void;
}

const COMMANDS: Record<string, ((moves: Moves) => void) | undefined> = {
  '+': moves => moves.go(zoomed(moves.place, ZOOM)),
  '=': moves => moves.go(zoomed(moves.place, ZOOM)),
  '-': moves => moves.go(zoomed(moves.place, 1 / ZOOM)),
  n: moves => moves.find('NaN'),
  i: moves => moves.find('inf'),
};

export function attachGestures(stage: HTMLElement, map: HTMLElement, moves: Moves): void {
  const help = 'Arrow keys move, with Shift by a page. + and - zoom. N and I find NaN and inf.';
  onKeys(stage, `Map and digits. ${help}`, event => {
    const [step, command] = [ARROWS[event.key], COMMANDS[event.key.toLowerCase()]];
    if (step) {
      moves.go(stepped(moves.place, step, event.shiftKey));
    }
    command?.(moves);
    return Boolean(step ?? command);
  });
  attachDrag(map, moves);
  attachWheel(map, moves);
}

function stepped(place: Place, [down, across]: readonly number[], byPage: boolean): Place {
  const { axes, cursor } = place;
  const steps = axes.length === 2 ? [down, across] : [down + across];
  const page = windowOf(place).map(([start, stop]) => (byPage ? stop - start : 1));
  const index = cursor.map((at, axis) => at + (steps[axes.indexOf(axis)] ?? 0) * page[axis]);
  return movedTo(place, index);
}

function attachDrag(map: HTMLElement, moves: Moves): void {
  let press: { x: number; y: number; place: Place; box: DOMRect; dragged: boolean } | null = null;
  map.addEventListener('pointerdown', ({ button, clientX: x, clientY: y }) => {
    const box = moves.figure?.box();
    press = box && button === 0 ? { x, y, place: moves.place, box, dragged: false } : null;
  });
  map.addEventListener('pointermove', event => {
    if (!press || !event.buttons || event.pointerType === 'touch') {
      return;
    }
    const { x, y, place, box } = press;
    press.dragged ||= Math.hypot(x - event.clientX, y - event.clientY) > SLOP_PX;
    if (press.dragged) {
      map.setPointerCapture(event.pointerId);
      const shares = [(y - event.clientY) / box.height, (x - event.clientX) / box.width];
      const spans = place.axes.map(axis => place.view[axis][1] - place.view[axis][0]);
      const distances = shares.slice(-spans.length).map((share, at) => share * spans[at]);
      moves.go(panned(place, distances));
    }
  });
  map.addEventListener('click', event => {
    const region = press?.dragged ? null : moves.figure?.regionAt(event);
    return region && moves.visit(region);
  });
}

function attachWheel(map: HTMLElement, moves: Moves): void {
  let turned = 0;
  const onWheel = (event: WheelEvent) => {
    const region = (event.ctrlKey || event.metaKey) && moves.figure?.regionAt(event);
    if (region) {
      event.preventDefault();
      // A pinch arrives in steps too small to change a span of whole positions.
      turned -= event.deltaMode ? Math.sign(event.deltaY) * WHEEL_PX : event.deltaY;
      if (Math.abs(turned) >= WHEEL_PX / 4) {
        moves.go(zoomedAt(moves.place, 2 ** (turned / WHEEL_PX), cornerOf(region)));
        turned = 0;
      }
    }
  };
  map.addEventListener('wheel', onWheel, { passive: false });
}

/** Writes the digits of both sides of a comparison in one way, so that they can be read across. */
import type { Digits, Floats } from '../generated/payload.js';
import { formatCells } from '../tensor/numbers.js';

/** The notation that can write whatever the others can comes first. */
const NOTATIONS: Floats['notation'][] = ['scientific', 'fixed', 'whole'];
const PLACES = /\.(\d*)/;

export function writtenAlike(sides: Digits[]): Digits[] {
  const parts = sides.flatMap(side => side.floats ?? []);
  if (sides.length < 2 || !sides.every(side => side.floats && Array.isArray(side.cells))) {
    return sides;
  }
  const notation = NOTATIONS.find(each => parts.some(part => part.notation === each))!;
  const texts = sides.flatMap(side => side.cells);
  const places = texts.reduce(
    (most, text) => Math.max(most, PLACES.exec(text)?.[1].length ?? 0),
    1,
  );
  return sides.map(side => {
    const floats = (side.floats ?? []).map(part => ({ ...part, notation, shortest: false }));
    return { ...side, floats, cells: formatCells(floats, places) };
  });
}

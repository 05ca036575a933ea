import assert from 'node:assert/strict';
import { test } from 'node:test';

import { placeRings } from '../src/tensor/rings.js';

function placed(...spots: [label: string, x: number][]) {
  const row = spots.map(([label, x], cell) => ({ ring: { cell, label }, x, y: 0 }));
  return placeRings(row, 300).map(({ ring, side }) => `${ring.label} ${side}`);
}

test('a ring under an earlier one is left out', () => {
  assert.deepEqual(placed(['NaN', 100], ['90', 103]), ['NaN right']);
});

test('a label moves aside for a ring or an edge, or is left out', () => {
  assert.deepEqual(placed(['1', 100], ['2', 120], ['3', 140], ['4', 295]), [
    '1 left',
    '2 null',
    '3 right',
    '4 left',
  ]);
});

test('equal labels are written once', () => {
  assert.deepEqual(placed(['NaN', 10], ['NaN', 200]), ['NaN right', 'NaN null']);
});

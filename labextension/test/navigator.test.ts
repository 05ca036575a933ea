import assert from 'node:assert/strict';
import { test } from 'node:test';

import {
  framing,
  movedTo,
  panned,
  placeAt,
  turned,
  windowOf,
  zoomedAt,
} from '../src/tensor/navigator.js';
import { sliceText } from '../src/tensor/region.js';

const SHAPE = [4, 1000, 500];
const place = placeAt(SHAPE, [1, 2], [2, 600, 3], 100);
const written = ({ view }: typeof place) => sliceText(view, SHAPE);

test('the map and the digits stay inside the tensor', () => {
  assert.equal(written(place), '[2, 551:651, 0:100]');
  assert.equal(sliceText(windowOf(place), SHAPE), '[2, 594:607, 0:7]');
  assert.equal(written(panned(place, [1e6, -5])), '[2, 900:1000, 0:100]');
  assert.deepEqual(movedTo(place, [9, -1, 3]).cursor, [3, 0, 3]);
});

test('the map follows the cursor only once it has left', () => {
  assert.equal(written(movedTo(place, [2, 650, 99])), written(place));
  assert.equal(written(movedTo(place, [3, 651, 99])), '[3, 602:702, 0:100]');
});

test('what is under the pointer stays there in a zoom', () => {
  assert.equal(written(zoomedAt(place, 2, [2, 551, 99])), '[2, 551:601, 50:100]');
});

test('choosing the other axis of the plane transposes it', () => {
  assert.deepEqual(turned(place, 0, 2).axes, [2, 1]);
  assert.deepEqual(turned(place, 0, 0).axes, [0, 2]);
});

test('a slice is shown along its open axes', () => {
  const framed = framing(place, [
    [0, 4],
    [7, 8],
    [10, 20],
  ]);
  assert.deepEqual([framed.axes, written(framed)], [[0, 2], '[:, 7, 10:20]']);
});

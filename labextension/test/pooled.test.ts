import assert from 'node:assert/strict';
import { test } from 'node:test';

import { deflateSync } from 'fflate';

import type { Picture } from '../src/generated/payload.js';
import { Pooled } from '../src/tensor/pooled.js';
import { approximate } from '../src/words.js';

function plane(...codes: number[]): string {
  return Buffer.from(deflateSync(Uint8Array.from(codes))).toString('base64');
}

const PICTURE: Picture = {
  shape: [3, 5],
  steps: [2, 3],
  rows: 1,
  columns: 0,
  scale: { low: -4, high: 8, least: -4, greatest: 90, ends: ['-4', '8'] },
  levels: 4,
  shown: plane(3, -2, 5, -128),
  other: plane(-1, 0, 1, -128),
  flags: plane(0, 0, 0, 5),
};

test('each cell tells the bounds of its values', () => {
  const pooled = new Pooled(PICTURE);
  const said = [0, 1, 2, 3].map(cell => pooled.describe(cell));
  assert.deepEqual(said, ['within -2 … 6', 'within -4 … 0', 'within 0 … 90', 'NaN, -inf']);
});

test('smooth planes hold differences', () => {
  const smooth = { ...PICTURE, smooth: true, shown: plane(1, 1, 1, -4), other: undefined };
  assert.deepEqual(new Pooled(smooth).bounds(3), [-2, 0]);
});

test('whole numbers that have a level each are exact', () => {
  const whole = { ...PICTURE, whole: true, levels: 8, other: undefined };
  assert.deepEqual(
    [0, 1].map(cell => new Pooled(whole).describe(cell)),
    ['3', '-2'],
  );
});

test('cells and regions correspond, with rows along a later axis than columns', () => {
  const pooled = new Pooled(PICTURE, [100, 200]);
  assert.deepEqual(pooled.region(1), [
    [102, 103],
    [200, 203],
  ]);
  assert.equal(pooled.cellAt([102, 202]), 1);
});

test('a plane of the wrong length is refused', () => {
  for (const shown of [plane(1, 2, 3), plane(...Array(1000).fill(0))]) {
    assert.throws(() => new Pooled({ ...PICTURE, shown }), RangeError);
  }
});

test('a bound is rounded outwards', () => {
  const scale = { low: -1.234, high: 9.876, least: -1.234, greatest: 9.876, ends: [] };
  const coarse = {
    ...PICTURE,
    scale,
    levels: 1,
    shown: plane(1, 1, 1, 1),
    other: plane(-1, 0, 0, 0),
  };
  assert.equal(new Pooled(coarse).describe(0), 'within -1.3 … 9.9');
  assert.deepEqual(
    [approximate(9.84, 1, 'up'), approximate(9.86, 1, 'down'), approximate(0.996, 1, 'down')],
    ['9.9', '9.8', '0.99'],
  );
});

test('the levels of a log scale are equal ratios, and the first reaches down to zero', () => {
  const scale = { floor: 0.01, top: 100, least: 0, greatest: 100, ends: [] };
  const log = new Pooled({ ...PICTURE, scale, shown: plane(0, 1, 3, 4), other: undefined });
  const bounds = [0, 1, 2, 3].map(cell => log.bounds(cell)?.map(end => +end.toPrecision(6)));
  assert.deepEqual(bounds.map(String), ['0,0', '0,0.1', '1,10', '10,100']);
});

test('one panel is a picture of its own, with its place and its rings', () => {
  const rings = [0, 3].map(cell => ({ cell, label: 'NaN' }));
  const stack = { ...PICTURE, shape: [2, 1, 2], steps: [1, 1, 1], rows: 1, columns: 2, rings };
  const second = new Pooled(stack).panel(1);
  assert.deepEqual(second.picture.rings, [{ cell: 1, label: 'NaN' }]);
  assert.equal(String(second.region(1)), '1,2,0,1,1,2');
  assert.equal(second.describe(1), 'NaN, -inf');
});

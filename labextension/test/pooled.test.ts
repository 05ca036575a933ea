import assert from 'node:assert/strict';
import { test } from 'node:test';

import { deflateSync } from 'fflate';

import type { Picture } from '../src/generated/payload.js';
import { Pooled } from '../src/tensor/pooled.js';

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

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

import type { Floats } from '../src/generated/payload.js';
import { formatCells } from '../src/tensor/numbers.js';
import { approximate } from '../src/words.js';

interface Vector {
  name: string;
  dialect: string;
  floats: Floats[];
  cells: Record<string, string[]>;
}

const vectors: Vector[] = JSON.parse(readFileSync('test/number-vectors.json', 'utf8'));

for (const { name, dialect, floats, cells } of vectors) {
  test(`${dialect}: ${name}`, () => {
    for (const [precision, expected] of Object.entries(cells)) {
      // numpy pads between the parts of a complex number.
      const unpadded = expected.map(text => text.replaceAll(' ', ''));
      assert.deepEqual(formatCells(floats, Number(precision)), unpadded, `at ${precision}`);
    }
  });
}

test('a bound has the digits that its resolution calls for', () => {
  assert.equal(approximate(2.34567, 0.1), '2.3');
  assert.equal(approximate(1000000.4567, 0.1), '1000000.5');
  assert.equal(approximate(3.14159e-9, 1e-10), '3.1e-9');
  assert.equal(approximate(50257, 1000), '50257');
  assert.equal(approximate(0, 0), '0');
});

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

import type { Floats } from '../src/generated/payload.js';
import { shortestText } from '../src/tensor/decimal.js';
import { formatCells, parseNumber } from '../src/tensor/numbers.js';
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

test('a float that came as bytes gets the shortest text, as Python writes it', () => {
  const floats = vectors.flatMap(vector => vector.floats);
  for (const { values, bits } of floats.filter(each => each.bits !== 16)) {
    for (const text of values.filter(each => each !== '--')) {
      const value = bits === 32 ? Math.fround(parseNumber(text)) : parseNumber(text);
      assert.equal(parseNumber(shortestText(value, bits)), parseNumber(text));
    }
  }
  assert.deepEqual(
    [shortestText(0.333251953125, 16), shortestText(Math.fround(0.1), 32), shortestText(-0, 64)],
    ['0.3333', '0.1', '-0.0'],
  );
});

test('a bound has the digits that its resolution calls for', () => {
  assert.equal(approximate(2.34567, 0.1), '2.3');
  assert.equal(approximate(1000000.4567, 0.1), '1000000.5');
  assert.equal(approximate(3.14159e-9, 1e-10), '3.1e-9');
  assert.equal(approximate(50257, 1000), '50257');
  assert.equal(approximate(0, 0), '0');
});

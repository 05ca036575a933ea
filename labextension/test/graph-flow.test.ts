import assert from 'node:assert/strict';
import { test } from 'node:test';

import { traceFlow } from '../src/graph/flow.js';
import { readProgram } from '../src/graph/program.js';
import { Session } from '../src/graph/session.js';
import { graphOf } from './graph-programs.js';

/** `x 1>2` is x, from line 1 to line 2. `x 2^2` goes round a loop first. */
const CASES: Record<string, [source: string, links: string]> = {
  'a later definition hides an earlier one': [
    `
def run(x):
    x = sin(x)
    return x`,
    'x 0>1, x 1>2',
  ],
  'both arms of a branch reach what follows, and else depends on the condition': [
    `
def run(c, y):
    if c:
        y = 1
    else:
        y = 2
    return y`,
    'c 0>1, c 0>3, y 2>5, y 4>5',
  ],
  'an arm that returns reaches nothing': [
    `
def run(c, y):
    if c:
        y = 1
        return y
    return y`,
    'c 0>1, y 2>3, y 0>4',
  ],
  'a carry comes back, and a loop may run no times': [
    `
def run(h, s):
    for x in s:
        h = step(h, x)
    return h`,
    's 0>1, x 1>2, h 0>2, h 2^2, h 0>3, h 2>3',
  ],
  'only a break leaves while True': [
    `
def run(h):
    while True:
        h = up(h)
        if h:
            break
        h = down(h)
    return h`,
    'h 0>2, h 5^2, h 2>3, h 2>5, h 2>6',
  ],
  'a method call that defines nothing writes its owner': [
    `
def run(x):
    s = []
    s.append(x)
    return s`,
    's 1>2, x 0>2, s 2>3',
  ],
  'a gap stands for the definitions in it': [
    `
def run(x):
    # 7 statements left out
    return y`,
    'y 1>2',
  ],
};

for (const [name, [source, expected]] of Object.entries(CASES)) {
  test(name, () => {
    const { links } = traceFlow(readProgram(graphOf(source)));
    const found = links.map(l => `${l.variable.name} ${l.from.at}${l.loop ? '^' : '>'}${l.to.at}`);
    assert.equal(found.join(', '), expected);
  });
}

test('a payload that contradicts itself is refused', () => {
  const graph = graphOf('def run(x):\n    return x');
  const stray = { name: 'm', start: 1, stop: 9 };
  assert.throws(
    () => readProgram({ ...graph, statements: [{ code: [99] }, { code: [] }] }),
    RangeError,
  );
  assert.throws(() => readProgram({ ...graph, types: [] }), RangeError);
  assert.throws(() => readProgram({ ...graph, segments: [stray] }), RangeError);
});

test('a search finds a module once, at its first statement', () => {
  const fold = { name: 'encoder', kind: 'Stack', start: 1, stop: 3 };
  const graph = graphOf('def run(x):\n    y = sin(x)\n    z = sin(y)\n    return z', [fold]);
  graph.origins = [{ relative: true, module: '.act', kind: 'Wave' }];
  graph.statements[1].origin = graph.statements[2].origin = 0;
  const session = new Session(readProgram(graph), () => undefined);
  const found = (text: string) => (session.search(text), [...session.matches].map(s => s.at));
  assert.deepEqual(['encoder.act', ' STACK ', 'wave', 'sin(', '.*', ''].map(found), [
    [1],
    [1],
    [1],
    [1, 2],
    [],
    [],
  ]);
});

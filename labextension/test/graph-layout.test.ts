import assert from 'node:assert/strict';
import { test } from 'node:test';

import type { Graph } from '../src/generated/payload.js';
import { buildNodes, shortOp } from '../src/graph/build.js';
import { shapeText } from '../src/graph/drawing.js';
import { type Link, traceFlow } from '../src/graph/flow.js';
import type { Box, Point, Rectangle } from '../src/graph/geometry.js';
import { Layout } from '../src/graph/layout.js';
import { everyNode } from '../src/graph/nodes.js';
import { readProgram } from '../src/graph/program.js';
import { graphOf, randomGraph } from './graph-programs.js';

const METRICS = {
  nodeWidth: ({ title }: { title: string }) => 20 + 8 * title.length,
  label: ({ length }: unknown[]) => ({ text: length ? '2×3' : '', width: length ? 24 : 0 }),
};

function unfolded(graph: Graph): Box {
  const program = readProgram(graph);
  const flow = traceFlow(program);
  const root = buildNodes(program, flow, flow.functions[0]);
  return new Layout(METRICS).box(root, new Set(everyNode(root)));
}

/** Every box, with its corner in the coordinates of the whole. */
function placed(box: Box, outer: Point = { x: 0, y: 0 }): Box[] {
  const corner = { x: outer.x + box.x, y: outer.y + box.y };
  return [{ ...box, ...corner }, ...box.children.flatMap(child => placed(child, corner))];
}

function overlap(a: Rectangle, b: Rectangle): boolean {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

test('boxes stay apart and inside their group, and no wire runs through one', () => {
  for (let seed = 1; seed <= 25; seed++) {
    for (const { children, wires, width, height } of placed(unfolded(randomGraph(seed)))) {
      const dots = wires.flatMap(wire => wire.points.map(p => ({ ...p, width: 0, height: 0 })));
      for (const box of [...children, ...dots]) {
        const inside = box.x + box.width <= width && box.y + box.height <= height;
        assert.ok(box.x >= 0 && box.y >= 0 && inside, `seed ${seed}`);
        assert.ok(!children.some(other => other !== box && overlap(other, box)), `seed ${seed}`);
      }
    }
  }
});

test('a wire that arrives at an open group goes on from the same place inside it', () => {
  for (let seed = 41; seed <= 55; seed++) {
    const boxes = placed(unfolded(randomGraph(seed)));
    const ends = (link: Link) =>
      boxes.flatMap(({ x, wires }) =>
        wires.filter(w => w.links.includes(link)).map(w => x + w.points[w.points.length - 1].x),
      );
    for (const { x, node, inlets } of boxes) {
      const own = node.selection.statement;
      for (const { link } of node.strands.filter(s => !s.from && s.link.from !== own)) {
        const inlet = x + (inlets.get(link.variable) ?? NaN);
        assert.ok(
          ends(link).some(end => Math.abs(end - inlet) < 0.01),
          `seed ${seed}`,
        );
      }
    }
  }
});

test('a long function is split into parts, and a value that every line reads is one trunk', () => {
  const lines = ['def run(x, m):', ...Array(120).fill('    x = layer(x, m)'), '    return x'];
  const { children } = unfolded(graphOf(lines.join('\n')));
  assert.deepEqual([children.length, children[1].node.title], [5, '41–80 of 122']);
  assert.ok(children[1].width < 300, `${children[1].width}`);
});

test('ops and shapes are short', () => {
  const ops = ['aten.add.Tensor', 'aten::add', 'com.acme.Fuse', 'aten.__and__.Tensor'];
  assert.deepEqual(ops.map(shortOp), ['add', 'add', 'Fuse', 'and']);
  const types = ['float32{1,n}', 'int64{3}', 'float32{}', 'Tensor'];
  assert.deepEqual(
    types.map(type => shapeText(type, 'float32')),
    ['1×n', 'int64 (3,)', 'scalar', ''],
  );
});

/** Reads graph payloads from standard input, and writes the wires of each one's unfolded diagram. */
import { readFileSync } from 'node:fs';

import type { Graph } from '../src/generated/payload.js';
import { buildNodes } from '../src/graph/build.js';
import { type Link, traceFlow } from '../src/graph/flow.js';
import type { Box } from '../src/graph/geometry.js';
import { Layout } from '../src/graph/layout.js';
import { everyNode, type Node } from '../src/graph/nodes.js';
import { readProgram } from '../src/graph/program.js';

const METRICS = { nodeWidth: () => 60, label: () => ({ text: '', width: 0 }) };

function diagramOf(graph: Graph) {
  const program = readProgram(graph);
  const flow = traceFlow(program);
  const root = buildNodes(program, flow, flow.functions[flow.functions.length - 1]);
  const nodes = everyNode(root);
  const boxes = (box: Box): Box[] => [box, ...box.children.flatMap(boxes)];
  const drawn = new Set(
    boxes(new Layout(METRICS).box(root, new Set(nodes))).flatMap(box =>
      box.wires.flatMap(w => w.links),
    ),
  );
  // A wire that crosses the border of a group goes on from the strand inside it.
  const ends = (node: Node, link: Link, side: 'from' | 'to'): Node[] => {
    const other = side === 'from' ? 'to' : 'from';
    const inside = node.strands.filter(strand => strand.link === link && !strand[other]);
    return inside.length
      ? inside.flatMap(strand => ends(strand[side] as Node, link, side))
      : [node];
  };
  const wires = nodes
    .flatMap(node => node.strands)
    .flatMap(({ from, to, link }) =>
      from && to && drawn.has(link)
        ? ends(from, link, 'from').flatMap(a => ends(to, link, 'to').map(b => [a, b]))
        : [],
    );
  return {
    boxes: nodes.map(({ role, title, note, parent }) => ({
      role,
      title,
      note,
      top: parent === root,
    })),
    wires: wires.map(pair => pair.map(node => nodes.indexOf(node))),
  };
}

const graphs = JSON.parse(readFileSync(0, 'utf8')) as Graph[];
process.stdout.write(JSON.stringify(graphs.map(diagramOf)));

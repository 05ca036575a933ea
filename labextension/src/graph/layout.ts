/**
 * Places the boxes of a diagram. Dagre lays out each open group by itself, with a port for each
 * value that crosses its border, so that opening one module leaves the others as they were.
 */
import * as dagre from '@dagrejs/dagre';

import type { Link } from './flow.js';
import {
  type Box,
  Frame,
  type Graph,
  NODE_HEIGHT,
  type Point,
  rail,
  type Rectangle,
  type Wire,
} from './geometry.js';
import type { Node, Strand } from './nodes.js';
import { findTaps, groupBy } from './trunks.js';

export interface Metrics {
  nodeWidth(node: Node): number;
  /** With `named`, it gives each value's name as well as its shape. */
  label(links: Link[], named: boolean): { text: string; width: number };
}

const LABEL_HEIGHT = 12;
const SPACING = { nodesep: 14, edgesep: 10, ranksep: 18 };
/** Past these, ports are merged into one, and crossings are left as they fall. */
const [MOST_PORTS, MOST_EDGES] = [10, 250];

/** Dagre writes its results into the labels, where an x and a y are a centre. */
type Placed = Rectangle & { points: Point[] };

/** Strands between two of dagre's nodes, for which it has one edge. */
interface Bundle {
  from: string;
  to: string;
  /** Tells apart the edges between one pair of nodes. */
  name: string;
  strands: Strand[];
}

export class Layout {
  /** A box is good for as long as the boxes inside it are the same. */
  private readonly latest = new WeakMap<Node, Box>();

  constructor(private readonly metrics: Metrics) {}

  box(node: Node, open: Pick<Set<Node>, 'has'>): Box {
    const shown = open.has(node) || !node.parent ? node.children : [];
    const children = shown.map(child => this.box(child, open));
    const known = this.latest.get(node);
    if (
      known?.children.length === children.length &&
      known.children.every((c, at) => c === children[at])
    ) {
      return known;
    }
    const box: Box = {
      ...{ node, x: 0, y: 0, width: this.metrics.nodeWidth(node), height: NODE_HEIGHT },
      ...{ children, wires: [], inlets: new Map(), outlets: new Map() },
    };
    if (children.length) {
      this.arrange(box);
    }
    this.latest.set(node, box);
    return box;
  }

  private arrange(group: Box): void {
    const taps = findTaps(group.node);
    const boxes = new Map<Node | undefined, Box>(group.children.map(box => [box.node, box]));
    const bundles = bundled(group, strand => !taps.has(strand));
    const graph = this.solve(group, bundles);
    parallelBundles(bundles).forEach(parallel => uncross(parallel, graph, boxes));
    const frame = new Frame(graph, group);
    group.children.forEach((box, at) => {
      const { x, y } = frame.point(graph.node(`n${at}`));
      Object.assign(box, { x: x - box.width / 2, y: y - box.height / 2 });
    });
    for (const { from, to, name, strands } of bundles) {
      const [source, target] = [boxes.get(strands[0].from), boxes.get(strands[0].to)];
      for (const { link } of strands) {
        if (!source) group.inlets.set(link.variable, frame.point(graph.node(from)).x);
        if (!target) group.outlets.set(link.variable, frame.point(graph.node(to)).x);
      }
      const edge: Placed = graph.edge(from, to, name);
      const label = this.labelOf(strands);
      // Between neighbouring rows, dagre's one bend is only the place for a label.
      const bends = label.text || edge.points.length > 3 ? edge.points.slice(1, -1) : [];
      const wires = frame.wires(bends, strands, source, target);
      wires[0].label = label.text ? { ...label, ...frame.point(edge) } : undefined;
      group.wires.push(...wires);
    }
    for (const [{ to, link }, main] of taps) {
      const trunk = group.wires.find(wire => wire.links.includes(main.link)) as Wire;
      group.wires.push(frame.tap(trunk, link, boxes.get(to) as Box));
      trunk.links.push(link);
    }
    group.wires.push(...[...group.node.carries].map((carry, at) => rail(group, ...carry, at)));
  }

  private solve({ children }: Box, bundles: Bundle[]): Graph {
    const graph: Graph = new dagre.Graph({ multigraph: true }).setGraph({ ...SPACING });
    children.forEach(({ width, height }, at) => graph.setNode(`n${at}`, { width, height }));
    for (const parallel of parallelBundles(bundles)) {
      // They may yet change places, so each has room for any of their labels.
      const width = Math.max(...parallel.map(({ strands }) => this.labelOf(strands).width));
      for (const { from, to, name } of parallel) {
        graph.setEdge(
          from,
          to,
          { width, height: width && LABEL_HEIGHT, labelpos: 'c', weight: 4 },
          name,
        );
      }
    }
    pinPorts(graph, 'in');
    pinPorts(graph, 'out');
    // The arms of a branch keep their order.
    const constraints = children.flatMap(({ node }, at) =>
      /^el/.test(node.selection.statement?.keyword ?? '')
        ? [{ left: `n${at}`, right: `n${at - 1}` }]
        : [],
    );
    const disableOptimalOrderHeuristic = bundles.length > MOST_EDGES;
    dagre.layout(graph, { constraints, disableOptimalOrderHeuristic });
    return graph;
  }

  /**
   * A value is labelled between its two ends, or under the heading that defines it. One that
   * enters a loop is named inside it too, where its source may be far out of sight.
   */
  private labelOf(bundle: Strand[]): { text: string; width: number } {
    const heading = bundle[0].to?.parent?.selection.statement;
    const entersLoop = !bundle[0].from && ['for', 'while'].includes(heading?.keyword ?? '');
    const shown = bundle.filter(
      ({ from, to, link }) => to && (from || entersLoop || link.from === heading),
    );
    const links = new Map(shown.map(({ link }) => [link.variable, link]));
    return this.metrics.label([...links.values()], entersLoop);
  }
}

function bundled(group: Box, keep: (strand: Strand) => boolean): Bundle[] {
  const { children, strands } = group.node;
  const open = new Set<Node | undefined>(
    group.children.filter(box => box.children.length).map(box => box.node),
  );
  const ids = new Map<Node | undefined, string>(children.map((child, at) => [child, `n${at}`]));
  const inlet = portNamer(
    'in',
    strands.filter(strand => !strand.from),
  );
  const outlet = portNamer(
    'out',
    strands.filter(strand => !strand.to),
  );
  const ends = (strand: Strand) => ({
    from: ids.get(strand.from) ?? inlet(strand),
    to: ids.get(strand.to) ?? outlet(strand),
    // An open group shows where each value leaves or enters, so each has a wire of its own.
    name: open.has(strand.from) || open.has(strand.to) ? String(strand.link.variable.id) : '',
  });
  const groups = groupBy(strands.filter(keep), strand => JSON.stringify(ends(strand)));
  return [...groups.values()].map(alike => ({ ...ends(alike[0]), strands: alike }));
}

function parallelBundles(bundles: Bundle[]): Bundle[][] {
  return [...groupBy(bundles, ({ from, to }) => `${from} ${to}`).values()];
}

/** Dagre knows nothing of ports. This gives parallel wires its edges in the order of theirs. */
function uncross(parallel: Bundle[], graph: Graph, boxes: Map<Node | undefined, Box>): void {
  const portOf = ({ strands: [{ from, to, link }] }: Bundle) =>
    boxes.get(from)?.outlets.get(link.variable) ?? boxes.get(to)?.inlets.get(link.variable) ?? 0;
  const middleOf = ({ from, to, name }: Bundle) => {
    const { points }: Placed = graph.edge(from, to, name);
    return points[points.length >> 1].x;
  };
  // The frame mirrors dagre's positions.
  const names = [...parallel].sort((a, b) => middleOf(b) - middleOf(a)).map(({ name }) => name);
  parallel.sort((a, b) => portOf(a) - portOf(b)).forEach((bundle, at) => (bundle.name = names[at]));
}

function portNamer(side: string, strands: Strand[]): (strand: Strand) => string {
  const crowded = new Set(strands.map(({ link }) => link.variable)).size > MOST_PORTS;
  return ({ link }) => (crowded ? `${side}:` : `${side}:${link.variable.id}`);
}

/** Dagre has no ports. An unseen node holds them in one row, beyond everything else. */
function pinPorts(graph: Graph, side: 'in' | 'out'): void {
  const ends = side === 'in' ? graph.sources() : graph.sinks();
  if (!ends.some(id => id.startsWith(`${side}:`))) {
    return;
  }
  graph.setNode(side, { width: 1, height: 1 });
  for (const id of ends) {
    const isPort = id.startsWith(`${side}:`);
    if (isPort) {
      graph.setNode(id, { width: 1, height: 1 });
    }
    const [from, to] = side === 'in' ? [side, id] : [id, side];
    graph.setEdge(from, to, isPort ? { weight: 1000 } : { weight: 1, minlen: 2 });
  }
}

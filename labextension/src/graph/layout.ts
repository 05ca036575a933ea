/**
 * Places the boxes of a diagram. Dagre lays out each open group by itself, with a port for each
 * value that crosses its border, so that opening one module leaves the others as they were.
 */
import type * as Dagre from '@dagrejs/dagre';

import type { Link } from './flow.js';
import type { Node, Strand } from './nodes.js';
import type { Variable } from './program.js';
import { groupBy, withTrunks } from './trunks.js';

export interface Rectangle {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** Positions are relative to the box around. */
export interface Box extends Rectangle {
  node: Node;
  children: Box[];
  wires: Wire[];
  /** Where values cross the top and the bottom of an open group. */
  inlets: Map<Variable, number>;
  outlets: Map<Variable, number>;
}

export interface Point {
  x: number;
  y: number;
}

export interface Wire {
  points: Point[];
  links: Link[];
  /** It ends at a box, and not at the bottom of its group. */
  arrives: boolean;
  /** It runs back up the side of a loop. */
  carried?: boolean;
  label?: Point & { text: string; width: number };
}

export interface Metrics {
  nodeWidth(node: Node): number;
  label(variables: Variable[]): { text: string; width: number };
}

export const NODE_HEIGHT = 22;
const [PADDING, LANE, LABEL_HEIGHT, INSET] = [12, 6, 12, 11];
const SPACING = { nodesep: 14, edgesep: 10, ranksep: 18 };
/** Past these, ports are merged into one, and crossings are left as they fall. */
const [MOST_PORTS, MOST_LANES, MOST_EDGES] = [10, 5, 250];

/** Dagre writes its results into the labels, where an x and a y are a centre. */
type Placed = Rectangle & { points: Point[] };
type Graph = Dagre.Graph<Dagre.GraphLabel, any, any>; // eslint-disable-line @typescript-eslint/no-explicit-any

export class Layout {
  constructor(
    private readonly dagre: typeof Dagre,
    private readonly metrics: Metrics,
    private readonly open: ReadonlySet<Node>,
  ) {}

  box(node: Node): Box {
    const box = emptyBox(node, this.metrics.nodeWidth(node), NODE_HEIGHT);
    if (node.children.length && (this.open.has(node) || !node.parent)) {
      box.children = node.children.map(child => this.box(child));
      this.arrange(box);
    }
    return box;
  }

  private arrange(group: Box): void {
    const { taps, strands } = withTrunks(group.node);
    const members = [...group.children, ...taps.map(tap => emptyBox(tap, 0, 0))];
    const boxes = new Map(members.map((box, at) => [box.node, { box, id: `n${at}` }]));
    const inlet = portNamer(
      'in',
      strands.filter(strand => !strand.from),
    );
    const outlet = portNamer(
      'out',
      strands.filter(strand => !strand.to),
    );
    const bundles = groupBy(strands, strand => {
      const from = (strand.from && boxes.get(strand.from)?.id) ?? inlet(strand);
      const to = (strand.to && boxes.get(strand.to)?.id) ?? outlet(strand);
      return `${from} ${to}`;
    });
    const graph: Graph = new this.dagre.Graph().setGraph({ ...SPACING });
    boxes.forEach(({ box, id }) => graph.setNode(id, { width: box.width, height: box.height }));
    for (const [key, bundle] of bundles) {
      const [from, to] = key.split(' ');
      const { text, width } = this.labelOf(bundle);
      graph.setEdge(from, to, { width, height: text && LABEL_HEIGHT, labelpos: 'c', weight: 4 });
    }
    pinPorts(graph, 'in');
    pinPorts(graph, 'out');
    const constraints = group.node.children.flatMap(({ selection }, at) =>
      /^el/.test(selection.statement?.keyword ?? '')
        ? [{ left: `n${at}`, right: `n${at - 1}` }]
        : [],
    );
    const disableOptimalOrderHeuristic = bundles.size > MOST_EDGES;
    this.dagre.layout(graph, { constraints, disableOptimalOrderHeuristic });

    const frame = new Frame(graph, group);
    for (const { box, id } of boxes.values()) {
      const { x, y } = frame.point(graph.node(id));
      Object.assign(box, { x: x - box.width / 2, y: y - box.height / 2 });
    }
    for (const [key, bundle] of bundles) {
      const [from, to] = key.split(' ');
      const [source, target] = [bundle[0].from, bundle[0].to].map(
        end => end && boxes.get(end)?.box,
      );
      for (const { link } of bundle) {
        if (!source) group.inlets.set(link.variable, frame.point(graph.node(from)).x);
        if (!target) group.outlets.set(link.variable, frame.point(graph.node(to)).x);
      }
      const edge: Placed = graph.edge(from, to);
      const wires = frame.wires(edge.points.slice(1, -1), bundle, source, target);
      const label = this.labelOf(bundle);
      wires[0].label = label.text ? { ...label, ...frame.point(edge) } : undefined;
      group.wires.push(...wires);
    }
    group.wires.push(...[...group.node.carries].map((carry, at) => rail(group, ...carry, at)));
  }

  /** A value is labelled once: between its two ends, or under the heading that defines it. */
  private labelOf(bundle: Strand[]): { text: string; width: number } {
    const shown = bundle.filter(
      ({ from, to, link }) =>
        to && (from ? from.role !== 'tap' : link.from === to.parent?.selection.statement),
    );
    return this.metrics.label([...new Set(shown.map(({ link }) => link.variable))]);
  }
}

function emptyBox(node: Node, width: number, height: number): Box {
  const ports = { inlets: new Map(), outlets: new Map() };
  return { node, x: 0, y: 0, width, height, children: [], wires: [], ...ports };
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

/** Sizes a group around what dagre placed, and turns dagre's points into the group's. */
class Frame {
  private readonly shift: Point;
  /** Wires run straight above the first and below the second, where carries join them. */
  private readonly ports: [number, number];
  /** Half the height of each row of boxes, by the row's middle. */
  private readonly rows = new Map<number, number>();

  constructor(
    graph: Graph,
    private readonly group: Box,
  ) {
    const seen = (id: string) => id !== 'in' && id !== 'out';
    const boxes: Rectangle[] = graph
      .nodes()
      .filter(seen)
      .map(id => graph.node(id));
    const edges = graph
      .edges()
      .filter(({ v, w }) => seen(v) && seen(w))
      .map(e => graph.edge(e));
    const sides = [
      ...[...boxes, ...edges.filter(edge => edge.width)].flatMap(({ x, width }) => [
        x - width / 2,
        x + width / 2,
      ]),
      ...edges.flatMap(edge => edge.points.map(({ x }: Point) => x)),
    ].sort((a, b) => a - b);
    boxes.forEach(({ y, height }) => this.rows.set(y, Math.max(this.rows.get(y) ?? 0, height / 2)));
    const top = Math.min(...[...this.rows].map(([y, half]) => y - half));
    const bottom = Math.max(...[...this.rows].map(([y, half]) => y + half));
    const lanes = Math.min(group.node.carries.size, MOST_LANES) * LANE;
    const heading = group.node.parent ? NODE_HEIGHT : 0;
    const above = heading + lanes + (graph.hasNode('in') ? 2 : PADDING);
    const below = lanes + (graph.hasNode('out') ? -2 : PADDING);
    const width = sides[sides.length - 1] - sides[0];
    group.width = Math.max(group.width, width + 2 * (PADDING + lanes));
    group.height = above + bottom - top + below;
    this.ports = [heading + lanes + 2, group.height - lanes];
    this.shift = { x: (group.width + width) / 2 + sides[0], y: above - top };
  }

  /** Mirrored: dagre breaks ties from right to left, and code is read the other way. */
  point({ x, y }: Point): Point {
    return { x: this.shift.x - x, y: y + this.shift.y };
  }

  /** One wire for each pair of ports in a bundle. It runs straight past every row of boxes. */
  wires(bends: Point[], bundle: Strand[], source?: Box, target?: Box): Wire[] {
    const { group } = this;
    const middle = bends.flatMap(({ x, y }) => {
      const half = this.rows.get(y) ?? 0;
      return [this.point({ x, y: y - half }), this.point({ x, y: y + half })];
    });
    const wires = new Map<string, Wire>();
    for (const { link } of bundle) {
      const start = source
        ? this.leg(source, source.outlets.get(link.variable), middle[0], 1)
        : [NODE_HEIGHT, this.ports[0]].map(y => ({ x: group.inlets.get(link.variable) ?? 0, y }));
      const end = target
        ? this.leg(target, target.inlets.get(link.variable), middle[middle.length - 1], -1)
        : [group.height, this.ports[1]].map(y => ({ x: group.outlets.get(link.variable) ?? 0, y }));
      const key = `${start[0].x} ${end[0].x}`;
      const points = [...start, ...middle, ...end.reverse()];
      wires.set(key, wires.get(key) ?? { points, links: [], arrives: !!target?.height });
      wires.get(key)?.links.push(link);
    }
    return [...wires.values()];
  }

  /** From the bottom (1) or the top (-1) of a box to that edge of its row. */
  private leg(box: Box, port: number | undefined, toward: Point, side: 1 | -1): Point[] {
    const [centre, y] = [box.x + box.width / 2, box.y + box.height / 2];
    const reach = Math.max(box.width / 2 - INSET, 0);
    const leaning = centre + Math.min(Math.max(toward.x - centre, -reach), reach);
    const x = port === undefined ? leaning : box.x + port;
    const row = [...this.rows].find(([middle]) => Math.abs(middle + this.shift.y - y) < 0.01);
    return [box.height / 2, row?.[1] ?? box.height / 2].map(half => ({ x, y: y + side * half }));
  }
}

/** A carry leaves the bottom of its loop, and comes back in under the heading. */
function rail(loop: Box, variable: Variable, links: Link[], at: number): Wire {
  const inset = ((at % MOST_LANES) + 1) * LANE;
  const [side, top, bottom] = [loop.width - inset, NODE_HEIGHT + inset, loop.height - inset];
  const [from = loop.width / 2, to] = [loop.outlets.get(variable), loop.inlets.get(variable)];
  const end =
    to === undefined
      ? [[side, NODE_HEIGHT]]
      : [
          [side, top],
          [to, top],
        ];
  const points = [[from, bottom], [side, bottom], ...end].map(([x, y]) => ({ x, y }));
  return { points, links, arrives: true, carried: true };
}

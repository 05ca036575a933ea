/** Boxes and wires, and the way from dagre's positions to theirs. */
import type * as Dagre from '@dagrejs/dagre';

import type { Link } from './flow.js';
import type { Node, Strand } from './nodes.js';
import type { Variable } from './program.js';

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

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- dagre fills in the labels
export type Graph = Dagre.Graph<Dagre.GraphLabel, any, any>;

export const NODE_HEIGHT = 22;
const [PADDING, LANE, INSET, TAP_DROP] = [12, 6, 11, 17];
const MOST_LANES = 5;

/** Sizes a group around what dagre placed, and turns dagre's points into the group's. */
export class Frame {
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
      const [inlet, outlet] = [group.inlets, group.outlets].map(at => at.get(link.variable) ?? 0);
      const ahead = middle[0]?.x ?? (target ? target.x + target.width / 2 : outlet);
      const start = source
        ? this.leg(source, source.outlets.get(link.variable), ahead, 1)
        : [NODE_HEIGHT, this.ports[0]].map(y => ({ x: inlet, y }));
      const end = target
        ? this.leg(target, target.inlets.get(link.variable), (middle.at(-1) ?? start[0]).x, -1)
        : [group.height, this.ports[1]].map(y => ({ x: outlet, y }));
      const key = `${start[0].x} ${end[0].x}`;
      const points = [...start, ...middle, ...end.reverse()];
      wires.set(key, wires.get(key) ?? { points, links: [], arrives: !!target });
      wires.get(key)?.links.push(link);
    }
    return [...wires.values()];
  }

  /** Leaves a trunk under the row of boxes above its target. */
  tap(trunk: Wire, link: Link, target: Box): Wire {
    const port = target.inlets.get(link.variable);
    const row = this.leg(target, port, target.x, -1)[1].y;
    const start = trunk.points.filter(({ y }) => y < row - TAP_DROP).at(-1) ?? trunk.points[0];
    const points = [start, ...this.leg(target, port, start.x, -1).reverse()];
    return { points, links: [link], arrives: true };
  }

  /** From the bottom (1) or the top (-1) of a box to that edge of its row. */
  private leg(box: Box, port: number | undefined, toward: number, side: 1 | -1): Point[] {
    const [centre, y] = [box.x + box.width / 2, box.y + box.height / 2];
    const reach = Math.max(box.width / 2 - INSET, 0);
    const leaning = centre + Math.min(Math.max(toward - centre, -reach), reach);
    const x = port === undefined ? leaning : box.x + port;
    const row = [...this.rows].find(([middle]) => Math.abs(middle + this.shift.y - y) < 0.01);
    return [box.height / 2, row?.[1] ?? box.height / 2].map(half => ({ x, y: y + side * half }));
  }
}

/** A carry leaves the bottom of its loop, and comes back in under the heading. */
export function rail(loop: Box, variable: Variable, links: Link[], at: number): Wire {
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

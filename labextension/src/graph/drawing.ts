/** Draws laid-out boxes as SVG, and says how wide their text is. */
import { type Child, svg } from '../dom.js';
import { formatCount } from '../words.js';
import { typeIn } from './calls.js';
import type { Link } from './flow.js';
import { type Box, NODE_HEIGHT, type Point, type Rectangle, type Wire } from './geometry.js';
import type { Metrics } from './layout.js';
import type { Node } from './nodes.js';
import { type Program, spanOf } from './program.js';
import type { Flag, Overlay } from './session.js';

/** The font sizes are those of the style sheet. */
const [TITLE, SMALL] = [12, 10];
const [MARGIN, GAP, CHEVRON, CORNER] = [9, 6, 12, 5];
const TENSOR = /^(.*?)\{(.*)\}$/;

export interface Drawn {
  element: SVGGElement;
  /** Of the node itself, or of an open group's heading, in the diagram's coordinates. */
  face: Rectangle;
}

interface Chip {
  text: string;
  names: string;
}

export class Painter implements Metrics {
  readonly nodes = new Map<Node, Drawn>();
  readonly wires = new Map<SVGGElement, Wire>();
  private readonly ruler = document.createElement('canvas').getContext('2d');
  private readonly usualDtype: string;

  constructor(
    program: Program,
    private readonly fontFamily: string,
    private readonly overlay?: Overlay,
  ) {
    const counts = new Map<string, number>();
    for (const { type } of program.variables) {
      const dtype = TENSOR.exec(type)?.[1] ?? '';
      counts.set(dtype, (counts.get(dtype) ?? 0) + Number(dtype !== ''));
    }
    this.usualDtype = [...counts].sort((a, b) => b[1] - a[1])[0]?.[0] ?? '';
  }

  nodeWidth(node: Node): number {
    const parts = [
      this.measure(node.title, TITLE),
      ...(node.note ? [this.measure(node.note, SMALL)] : []),
      ...this.chips(node).map(({ text }) => this.measure(text, SMALL) + GAP),
    ];
    const lead = node.children.length ? CHEVRON : 0;
    return 2 * Math.ceil(parts.reduce((sum, part) => sum + part + GAP, lead - GAP) / 2 + MARGIN);
  }

  label(links: Link[], named: boolean): { text: string; width: number } {
    const shapes = links.map(({ variable, calls }) => {
      const shape = shapeText(typeIn(calls, variable), this.usualDtype);
      return named || !shape ? `${variable.name} ${shape}`.trim() : shape;
    });
    const text =
      shapes.length > 2 ? formatCount(shapes.length, 'value') : shapes.filter(Boolean).join(', ');
    return { text, width: text ? this.measure(text, SMALL) + 4 : 0 };
  }

  draw(root: Box): SVGGElement {
    this.nodes.clear();
    this.wires.clear();
    return svg('g', '', {}, this.contents(root, root));
  }

  private contents({ wires, children }: Box, corner: Point): Child {
    const labels = wires.map(wire => wire.label && this.wireLabel(wire, wire.label));
    return [wires.map(wire => this.wire(wire)), labels, children.map(box => this.box(box, corner))];
  }

  private box(box: Box, outer: Point): SVGGElement {
    const { node, width, height } = box;
    const corner = { x: outer.x + box.x, y: outer.y + box.y };
    const open = box.children.length > 0;
    const flag = this.flagOf(node);
    const tone = flag && !open ? ` ${flag.origin ? 'origin' : 'holds'}-${flag.tone}` : '';
    const rx = node.role === 'input' || node.role === 'output' ? NODE_HEIGHT / 2 : 4;
    const heat =
      open || node.role === 'output' ? 0 : this.overlay?.heat?.(node, node.selection.variable);
    const repeated = !open && node.repeats > 1;
    const element = svg(
      'g',
      `node node-${node.role === 'call' ? 'module' : node.role}${open ? ' node-open' : ''}${tone}`,
      { role: 'button', 'aria-expanded': node.children.length ? open : null },
      repeated && svg('rect', 'face', { x: 3, y: 3, width, height, rx }),
      svg('rect', 'face', { width, height: NODE_HEIGHT, rx }),
      svg('rect', 'tint', { width, height: NODE_HEIGHT, rx }),
      !!heat && svg('rect', 'heat', { width, height: NODE_HEIGHT, rx, opacity: heat / 2 }),
      this.caption(node, open),
    );
    element.setAttribute('aria-label', [node.title, node.note, flag?.text].join(' ').trim());
    this.nodes.set(node, { element, face: { ...corner, width, height: NODE_HEIGHT } });
    return svg(
      'g',
      '',
      { transform: `translate(${tidy(box.x)} ${tidy(box.y)})` },
      open && svg('rect', `frame frame-${node.role}`, { width, height, rx }),
      open && this.contents(box, corner),
      element,
    );
  }

  private caption(node: Node, open: boolean): Child[] {
    const y = NODE_HEIGHT / 2;
    let x = MARGIN + (node.children.length ? CHEVRON : 0);
    const text = (content: string, names: string, size: number, pad = 0) => {
      const element = svg('text', names, { x: tidy(x + pad), y: y + size * 0.35 }, content);
      x += this.measure(content, size) + GAP + 2 * pad;
      return element;
    };
    const chip = ({ text: content, names }: Chip) => {
      const plate = { x: tidy(x), y: y - 7, width: this.measure(content, SMALL) + GAP, height: 14 };
      const parts = [svg('rect', '', { ...plate, rx: 3 }), text(content, '', SMALL, GAP / 2)];
      return svg('g', names, {}, parts);
    };
    const d = open ? `M8 ${y - 2}l4 4 4-4` : `M10 ${y - 4}l4 4-4 4`;
    return [
      node.children.length > 0 && svg('path', 'chevron', { d }),
      text(node.title, 'node-title', TITLE),
      node.note && text(node.note, 'node-note', SMALL),
      this.chips(node).map(chip),
    ];
  }

  private chips(node: Node): Chip[] {
    const { repeats } = node;
    const flag = this.flagOf(node);
    const solid = flag?.origin ? ' node-chip-solid' : '';
    return [
      ...(repeats > 1 ? [{ text: `×${repeats}`, names: 'node-chip' }] : []),
      ...(flag ? [{ text: flag.text, names: `node-chip node-chip-${flag.tone}${solid}` }] : []),
    ];
  }

  private flagOf(node: Node): Flag | undefined {
    return node.role === 'output' ? undefined : this.overlay?.flag(node, node.selection.variable);
  }

  private wire(wire: Wire): SVGGElement {
    const tones = wire.links.map(
      ({ from, variable }) => this.overlay?.flag(spanOf(from), variable)?.tone,
    );
    const tone = (['nan', 'inf'] as const).find(each => tones.includes(each));
    const [before, { x, y }] = wire.points.slice(-2);
    const dashed = wire.carried || wire.links.every(link => link.to.omitted);
    const turn = !wire.carried ? 0 : before.y === y ? 90 : 180;
    const transform = `translate(${tidy(x)} ${tidy(y)}) rotate(${turn})`;
    const d = (wire.carried ? rounded : curved)(wire.points);
    const element = svg(
      'g',
      `wire${dashed ? ' wire-dashed' : ''}${tone ? ` wire-${tone}` : ''}`,
      {},
      svg('path', 'wire-reach', { d }),
      svg('path', 'wire-line', { d }),
      wire.arrives && svg('path', 'wire-head', { d: 'M0 0l-3-5h6z', transform }),
    );
    this.wires.set(element, wire);
    return element;
  }

  private wireLabel(wire: Wire, { x, y, text, width }: NonNullable<Wire['label']>): Child {
    const element = svg(
      'g',
      'wire-caption',
      {},
      svg('rect', 'wire-plate', { x: tidy(x - width / 2), y: tidy(y - 7), width, height: 11 }),
      svg('text', 'wire-label', { x: tidy(x), y: tidy(y + 2) }, text),
    );
    this.wires.set(element, wire);
    return element;
  }

  private measure(text: string, size: number): number {
    if (!this.ruler) {
      return text.length * size * 0.6;
    }
    this.ruler.font = `${size}px ${this.fontFamily}`;
    return Math.ceil(this.ruler.measureText(text).width);
  }
}

/** `float32{1,64}` is `1×64` where most tensors are float32. A type with no shape gives nothing. */
export function shapeText(type: string, usualDtype: string): string {
  const [, dtype, sizes] = TENSOR.exec(type) ?? [];
  if (sizes === undefined) {
    return '';
  }
  const shape = sizes.includes(',') ? sizes.replaceAll(',', '×') : sizes ? `(${sizes},)` : 'scalar';
  return dtype === usualDtype ? shape : `${dtype} ${shape}`;
}

function tidy(value: number): number {
  return Math.round(value * 10) / 10;
}

function pair({ x, y }: Point): string {
  return `${tidy(x)} ${tidy(y)}`;
}

/** Downwards through the points, vertical at each. */
function curved([first, ...rest]: Point[]): string {
  const steps = rest.map((point, at) => {
    const last = rest[at - 1] ?? first;
    const y = (last.y + point.y) / 2;
    const handles = `${pair({ x: last.x, y })} ${pair({ x: point.x, y })}`;
    return last.x === point.x ? `V${tidy(point.y)}` : `C${handles} ${pair(point)}`;
  });
  return `M${pair(first)}${steps.join('')}`;
}

/** Along right angles, with round corners. */
function rounded(points: Point[]): string {
  const near = (corner: Point, { x, y }: Point) => ({
    x: corner.x + CORNER * Math.sign(x - corner.x),
    y: corner.y + CORNER * Math.sign(y - corner.y),
  });
  const corners = points.slice(1, -1).map((corner, at) => {
    const [entry, exit] = [near(corner, points[at]), near(corner, points[at + 2])];
    return `L${pair(entry)}Q${pair(corner)} ${pair(exit)}`;
  });
  return `M${pair(points[0])}${corners.join('')}L${pair(points[points.length - 1])}`;
}

/** The dataflow diagram of one function at a time. This module, with dagre, loads on demand. */
import { button } from '../controls.js';
import { el, mark, set } from '../dom.js';
import { ARROWS, onKeys } from '../keys.js';
import { buildNodes } from './build.js';
import { type Call, overlap } from './calls.js';
import { Painter } from './drawing.js';
import type { Clause, Link } from './flow.js';
import { Folding } from './folding.js';
import type { Box } from './geometry.js';
import { Layout } from './layout.js';
import { everyNode, type Node, openAtFirst } from './nodes.js';
import { contains, type Fold, lineage } from './program.js';
import { saveSvg } from './save.js';
import type { Pane, Selection, Session } from './session.js';
import { Viewport } from './viewport.js';

const LABEL =
  'Diagram. Arrows select a node, and Enter opens it. Shift with an arrow pans; plus and minus zoom.';
const [ZOOM, PAN, CHEVRON_WIDTH] = [1.25, 60, 20];

export class DiagramPane implements Pane {
  private readonly viewport = new Viewport(event => this.click(event));
  readonly node = el('div', 'diagram', this.viewport.node);
  readonly tools: HTMLElement[];
  private readonly painter: Painter;
  private readonly layout: Layout;
  private definition?: Clause;
  private calls: Call[] = [];
  private root?: Node;
  private open = new Folding<Node>();
  private shown?: { box: Box; drawing: SVGGElement };

  constructor(
    private readonly session: Session,
    fontFamily: string,
    title: string,
  ) {
    this.painter = new Painter(session.program, fontFamily, session.overlay);
    this.layout = new Layout(this.painter);
    this.tools = [
      button('−', () => this.viewport.zoom(1 / ZOOM), 'Zoom out'),
      button('+', () => this.viewport.zoom(ZOOM), 'Zoom in (or Ctrl and the wheel)'),
      button('fit', () => this.viewport.fit(), 'Fit the whole diagram'),
      button('save SVG', () => this.save(title)),
    ];
    onKeys(this.viewport.node, LABEL, event => this.press(event));
    session.on('select', () => this.markNodes());
    session.on('search', () => this.markNodes());
  }

  /** Shows the last function of a segment, or of the program. It must be in the page by now. */
  showOnly(segment: Fold | undefined): void {
    const { functions } = this.session.flow;
    const inside = functions.filter(each => !segment || contains(segment, each.start));
    const last = inside.at(-1) ?? functions.at(-1);
    this.showFunction(last, this.session.callsInView(last?.start ?? -1));
  }

  setAllOpen(open: boolean): void {
    this.open = new Folding(open && this.root ? everyNode(this.root) : []);
    this.draw();
  }

  reveal(place: Selection): void {
    const { fold, statement } = place;
    const at = statement?.at ?? fold?.start ?? -1;
    // A statement of a called function is shown inside its call, where there is one.
    if (!this.nodeOf(place) || (this.definition && contains(this.definition, at))) {
      const definition = this.session.flow.functions.find(each => contains(each, at));
      this.showFunction(definition, place.calls ?? this.session.callsInView(at));
    }
    const searching = this.session.query.text !== '';
    const node = this.nodeOf(place);
    const around = lineage(node?.parent).slice(0, -1);
    if (this.open.reveal(around, searching)) {
      this.draw(around.find(each => this.painter.nodes.has(each)));
    }
    const drawn = node && this.painter.nodes.get(node);
    if (drawn) {
      this.viewport.bringIntoView(drawn.face);
      if (searching) {
        drawn.element.scrollIntoView({ block: 'nearest' });
      }
    }
  }

  /** The file shows neither the selection nor the search. */
  private save(title: string): void {
    if (this.shown) {
      for (const element of this.shown.drawing.querySelectorAll('g')) {
        ['selected', 'found'].forEach(name => mark(element, name, false));
      }
      saveSvg(this.shown.drawing, this.shown.box, title);
      this.markNodes();
    }
  }

  private showFunction(definition: Clause | undefined, calls: Call[]): void {
    const sameCalls =
      calls.length === this.calls.length && calls.every(c => this.calls.includes(c));
    if (definition && (definition !== this.definition || !sameCalls)) {
      [this.definition, this.calls] = [definition, calls];
      this.root = buildNodes(this.session.program, this.session.flow, definition, calls);
      this.open = new Folding(openAtFirst(this.root));
      this.draw();
    }
  }

  /** `anchor` stays where it is on the screen, as far as the new size allows. */
  private draw(anchor?: Node): void {
    if (!this.root) {
      return;
    }
    const face = () => anchor && this.painter.nodes.get(anchor)?.face;
    const before = face();
    const box = this.layout.box(this.root, this.open);
    const drawing = this.painter.draw(box);
    const after = face();
    if (before && after) {
      const x = after.x - before.x + (after.width - before.width) / 2;
      this.viewport.replace(drawing, box, { x, y: after.y - before.y });
    } else {
      this.viewport.start(drawing, box);
    }
    this.shown = { box, drawing };
    this.markNodes();
  }

  private nodeOf(selection: Selection): Node | undefined {
    const { fold, statement, variable, calls } = selection;
    const nodes = this.root ? everyNode(this.root).slice(1) : [];
    const alike = nodes.filter(
      n =>
        n.selection.fold === fold &&
        n.selection.statement === statement &&
        overlap(n.selection.calls, calls),
    );
    // Of the calls that hold the statement, one that is open already comes first.
    alike.sort((a, b) => Number(this.painter.nodes.has(b)) - Number(this.painter.nodes.has(a)));
    return (
      alike.find(node => node.selection === selection) ??
      alike.find(node => node.role === 'input' && node.selection.variable === variable) ??
      alike.find(node => node.role !== 'output') ??
      alike[0]
    );
  }

  private markNodes(): void {
    const { statement, variable, calls } = this.session.selection;
    const exact = this.nodeOf(this.session.selection);
    const nearest = lineage(exact).find(node => this.painter.nodes.has(node));
    for (const [node, { element }] of this.painter.nodes) {
      const isOpen = node.children.length > 0 && this.open.has(node);
      const own = node.selection.fold ? [] : [{ ...node, stop: node.start + 1 }];
      const spans = isOpen
        ? own
        : [node, ...everyNode(node).filter(n => n.parent?.role === 'call')];
      mark(element, 'selected', node === nearest);
      mark(
        element,
        'found',
        spans.some(span => this.session.countMatches(span, span.selection.calls) > 0),
      );
      set(element, { 'aria-current': node === exact || null });
    }
    // The wire of a parameter goes on outside its function, as the caller's argument.
    const [definition] =
      statement && variable ? this.session.definitionsOf(statement, variable) : [];
    const parameter = definition?.keyword === 'def' && { statement: definition, variable, calls };
    const passed = parameter ? this.session.trailOf(parameter).passed : [];
    const isTouched = (link: Link) =>
      variable ? link.variable === variable : link.from === statement || link.to === statement;
    for (const [element, { links }] of this.painter.wires) {
      const touches = links.some(
        link =>
          (isTouched(link) && overlap(link.calls, calls)) ||
          passed.some(
            p =>
              p.variable === link.variable &&
              p.statement === link.to &&
              overlap(link.calls, p.calls),
          ),
      );
      mark(element, 'selected', touches);
    }
  }

  private click({ target, x }: MouseEvent): void {
    const holds = (element: Element) => element.contains(target as Element);
    const [node, drawn] = [...this.painter.nodes].find(([, d]) => holds(d.element)) ?? [];
    const links = [...this.painter.wires].find(([element]) => holds(element))?.[1].links;
    this.session.select(node?.selection ?? (links ? valueOn(links[0]) : {}));
    if (node?.children.length && drawn) {
      // The heading of an open block is a statement too, so only its chevron closes it.
      const { left, width } = drawn.element.getBoundingClientRect();
      const onChevron = (x - left) / width < CHEVRON_WIDTH / drawn.face.width;
      if (node.role !== 'block' || onChevron || !this.open.has(node)) {
        this.toggle(node);
      }
    }
  }

  private toggle(node: Node): void {
    this.open.toggle(node);
    this.draw(node);
  }

  private press({ key, shiftKey }: KeyboardEvent): boolean {
    const [down, across] = ARROWS[key] ?? [0, 0];
    const zoom = { '+': ZOOM, '=': ZOOM, '-': 1 / ZOOM }[key];
    const node = lineage(this.nodeOf(this.session.selection)).find(each =>
      this.painter.nodes.has(each),
    );
    if ((down || across) && shiftKey) {
      this.viewport.pan(-across * PAN, -down * PAN);
    } else if (down || across) {
      this.step(node, down + across);
    } else if (zoom) {
      this.viewport.zoom(zoom);
    } else if (key === '0') {
      this.viewport.fit();
    } else if (node?.children.length && !shiftKey && (key === 'Enter' || key === ' ')) {
      this.toggle(node);
    } else {
      return false;
    }
    return true;
  }

  /** In the order of the code, which reaches every node. */
  private step(from: Node | undefined, by: number): void {
    const nodes = [...this.painter.nodes.keys()];
    const next = nodes[from ? nodes.indexOf(from) + by : 0];
    if (next) {
      this.session.goTo(next.selection);
    }
  }
}

function valueOn({ from, variable, calls }: Link): Selection {
  return { statement: from, variable: variable.name ? variable : undefined, calls };
}

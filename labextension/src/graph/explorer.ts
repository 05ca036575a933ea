/** The controls of a graph, its two panes, and the inspector under them. */
import { button, choice, copyButton, statusLine } from '../controls.js';
import { type Child, el, fill, set } from '../dom.js';
import { CodePane } from './code.js';
import { copiedSource } from './copy.js';
import { Inspector } from './inspector.js';
import { contains, type Fold, type Program } from './program.js';
import { searchControl } from './search.js';
import { type Overlay, type Pane, Session } from './session.js';

export interface Extras {
  /** Names a saved diagram. */
  title: string;
  /** Goes above the code that is copied. */
  copyNote?: string;
  valuesOf(constant: string): Child;
  overlay?: Overlay;
}

export class Explorer {
  readonly session: Session;
  readonly node: HTMLElement;
  private readonly code: CodePane;
  private diagram?: Pane;
  private pane: Pane;
  private wanted = 'code';
  private segment?: Fold;
  private readonly picker = el('select', 'input picker');
  private readonly stage = el('div');
  private readonly paneTools = el('span', 'label');
  private readonly status = statusLine();

  constructor(
    private readonly program: Program,
    private readonly extras: Extras,
  ) {
    this.session = new Session(program, () => this.reveal(), extras.overlay);
    this.pane = this.code = new CodePane(this.session);
    const inspector = new Inspector(this.session, extras.valuesOf);
    fill(this.stage, this.code.node);
    this.node = el('div', 'graph', this.toolbar(), this.status, this.stage, inspector.node);
    this.session.on('select', () => {
      if (this.session.selection.statement && this.stage.matches(':focus-within')) {
        inspector.node.scrollIntoView({ block: 'nearest', behavior: 'smooth' });
      }
    });
    this.node.addEventListener('keydown', ({ key }) => key === 'Escape' && this.session.select({}));
  }

  private toolbar(): HTMLElement {
    const { segments, statements } = this.program;
    const drawable = statements.some(s => s.keyword === 'def' && s.fold?.kind !== 'header');
    const folded =
      segments.some(segment => segment.children.length || !segment.open) ||
      statements.some(statement => statement.call);
    const names = ['all segments', ...segments.map(segment => segment.name)];
    fill(
      this.picker,
      names.map(name => el('option', '', name)),
    );
    set(this.picker, { 'aria-label': 'Segment' });
    this.picker.addEventListener('change', () => {
      this.session.select({});
      this.showOnly(segments[this.picker.selectedIndex - 1]);
    });
    return el(
      'div',
      'bar graph-bar',
      drawable && choice('View', ['code', 'diagram'], 'code', name => void this.switchTo(name)),
      el(
        'div',
        'tools',
        searchControl(this.session),
        folded && button('unfold', () => this.pane.setAllOpen(true), 'Unfold everything'),
        folded && button('fold', () => this.pane.setAllOpen(false), 'Fold everything'),
        segments.length > 1 && this.picker,
        copyButton(
          'copy',
          () => (this.extras.copyNote ?? '') + copiedSource(this.program, this.segment),
          'Copy the code',
        ),
        this.paneTools,
      ),
    );
  }

  private showOnly(segment: Fold | undefined): void {
    this.segment = segment;
    this.picker.selectedIndex = segment ? this.program.segments.indexOf(segment) + 1 : 0;
    this.pane.showOnly(segment);
  }

  private reveal(): void {
    const { fold, statement } = this.session.selection;
    const at = statement?.at ?? fold?.start;
    if (this.segment && at !== undefined && !contains(this.segment, at)) {
      this.showOnly(this.program.segments.find(segment => contains(segment, at)));
    }
    this.pane.reveal(this.session.selection);
  }

  private async switchTo(name: string): Promise<void> {
    this.wanted = name;
    this.status.textContent = '';
    try {
      if (name === 'diagram') {
        const { DiagramPane } = await import('./diagram.js');
        const font = getComputedStyle(this.node).fontFamily;
        this.diagram ??= new DiagramPane(this.session, font, this.extras.title);
      }
      this.show((this.wanted === 'diagram' && this.diagram) || this.code);
    } catch (error) {
      // The server that has the diagram's code may be gone by now.
      this.status.textContent = `The diagram cannot be shown. ${String(error)}`;
      this.show(this.code);
    }
  }

  private show(pane: Pane): void {
    const { selection, overlay } = this.session;
    const isEmpty = !selection.fold && !selection.statement;
    this.pane = pane;
    fill(this.stage, pane.node);
    fill(this.paneTools, pane.tools);
    pane.showOnly(this.segment);
    pane.reveal(isEmpty ? { statement: overlay?.focus } : selection);
  }
}

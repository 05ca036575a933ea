/** The view of one tensor: its snapshot, in the mode that the user picks, and the way to more. */
import type { Context } from '../context.js';
import { button, copyButton, header, toggle } from '../controls.js';
import { type Child, el, fill, set } from '../dom.js';
import type { Excerpt, Mode, Picture, Tensor } from '../generated/payload.js';
import { notes, phrases } from '../phrases.js';
import { Cells } from './cells.js';
import { describeValue, showDigits } from './digits.js';
import { Explorer } from './explorer.js';
import { Figure } from './figure.js';
import { toneOf } from './grid.js';
import { showHistogram } from './histogram.js';
import { Pooled } from './pooled.js';
import {
  between,
  cornerOf,
  type Index,
  type Region,
  sizeOf,
  sliceText,
  wholeOf,
} from './region.js';
import { latestOnly, Remote } from './remote.js';
import { type Settings, settingsBar } from './settings.js';

/**
 * `key` names the tensor to the kernel. One that is shown inside another output and that the
 * kernel does not hold, such as a constant of a graph, has none. The explorer opens at `start`.
 */
export function showTensor(
  tensor: Tensor,
  context: Context,
  key: string | null = null,
  start?: Index,
): HTMLElement {
  const view = new TensorView(tensor, context, key);
  if (start) {
    view.visit(between(start));
  }
  return view.node;
}

class TensorView {
  readonly node = el('div', 'tensor');
  private readonly remote: Remote | null;
  private readonly settings: Settings;
  private readonly body = el('div');
  private readonly notes = el('div');
  private readonly trailer = el('div', 'line faint');
  private readonly exploring = el('div');
  private readonly modeButtons = new Map<Mode, HTMLElement>();
  private readonly enqueue = latestOnly();
  private modes: readonly Mode[];
  /** The snapshot's, or a larger one that the kernel sent. */
  private excerpt: Excerpt | undefined;
  private selection: Region | null = null;
  private figure: Figure | null = null;
  private explorer: Explorer | null = null;

  constructor(
    private readonly tensor: Tensor,
    private readonly context: Context,
    key: string | null,
  ) {
    this.remote = key === null ? null : new Remote(context.link, key);
    this.excerpt = tensor.excerpt;
    this.modes = tensor.opens ?? ['digits'];
    this.settings = { precision: null, threshold: null, trailer: tensor.trailer };
    const bar = el('div');
    const head = header(this.title(), this.tools(bar));
    const visit = (index: Index) => this.visit(between(index));
    const statistics = tensor.statistics?.map(line =>
      el('div', 'line', phrases(line, tensor.shape && visit)),
    );
    const parts = tensor.parts?.map(({ label, tensor: part }) =>
      el(
        'div',
        'part',
        el('div', 'line strong', label),
        showTensor(part, { ...context, text: '' }),
      ),
    );
    fill(this.notes, notes(tensor.notes));
    const below = [this.remote?.status, this.exploring, parts, !this.isScalar && this.trailer];
    fill(this.node, head, bar, this.notes, statistics, !this.isScalar && this.body, below);
    this.draw();
  }

  private get isScalar(): boolean {
    return this.tensor.excerpt?.lengths.length === 0;
  }

  private title(): Child {
    const facts = phrases(this.tensor.title);
    return this.isScalar
      ? el('div', 'scalar', this.body, el('div', '', facts), this.trailer)
      : facts;
  }

  private tools(bar: HTMLElement): Child {
    const { tensor, context } = this;
    const modes = this.availableModes().map(mode => {
      const control = button(mode, () => this.switchTo([mode]));
      this.modeButtons.set(mode, control);
      return control;
    });
    const openSettings = (open: boolean) => {
      if (!bar.hasChildNodes()) {
        fill(
          bar,
          settingsBar(tensor, this.settings, name => this.changed(name)),
        );
      }
      bar.hidden = !open;
    };
    const { shape } = tensor;
    return [
      modes.length > 1 && set(el('span', 'choice', modes), { role: 'group', 'aria-label': 'View' }),
      this.remote && shape && button('explore', () => this.visit(this.selection), EXPLORE),
      toggle('options', openSettings),
      context.text && copyButton('copy', () => context.text, 'Copy the text'),
      shape &&
        copyButton(
          'copy slice',
          () => sliceText(this.selection ?? wholeOf(shape), shape),
          COPY_SLICE,
        ),
    ];
  }

  private availableModes(): Mode[] {
    const { excerpt, image, picture, histogram } = this.tensor;
    const contents = { digits: excerpt, image, 'heat map': picture, histogram };
    return (Object.keys(contents) as Mode[]).filter(mode => contents[mode]);
  }

  private switchTo(modes: readonly Mode[]): void {
    this.modes = modes;
    this.draw();
  }

  private changed(name: keyof Settings): void {
    const { precision, threshold } = this.settings;
    this.explorer?.setPrecision(precision);
    if (name === 'threshold' && threshold !== null) {
      this.enqueue(() => this.fetchExcerpt(threshold));
    }
    const hidden = name !== 'trailer' && !this.modes.includes('digits') && !this.explorer;
    this.switchTo(hidden ? [...this.modes, 'digits'] : this.modes);
  }

  /** Only a threshold that reaches the size of the tensor shows more than the snapshot has. */
  private async fetchExcerpt(threshold: number): Promise<void> {
    const { lengths = [], digits } = this.excerpt ?? {};
    const size = sizeOf(wholeOf(lengths));
    this.remote?.say('');
    if (threshold >= size && digits && digits.cells.length < size) {
      const larger = await this.remote?.ask('tensor', { threshold });
      if (larger) {
        this.excerpt = larger.excerpt;
        fill(this.notes, notes(larger.notes));
        this.draw();
      }
    }
  }

  private draw(): void {
    const { trailer } = this.settings;
    this.trailer.textContent = trailer === 'off' ? '' : this.tensor.trailers[trailer];
    this.trailer.hidden = trailer === 'off';
    this.modeButtons.forEach((each, mode) =>
      set(each, { 'aria-pressed': this.modes.includes(mode) }),
    );
    this.figure = null;
    fill(this.body, ...this.modes.map(mode => this.content(mode)));
  }

  private content(mode: Mode): Child {
    const { histogram, image, picture } = this.tensor;
    switch (mode) {
      case 'digits':
        return this.excerpt && this.digits(this.excerpt);
      case 'histogram':
        return histogram && showHistogram(histogram, 'large');
      default:
        return this.picture(mode === 'image' ? image : picture);
    }
  }

  private cells(excerpt: Excerpt): Cells {
    return new Cells(excerpt.digits, this.tensor.kind, this.settings.precision);
  }

  private digits(excerpt: Excerpt): Child {
    const { lengths, entries, nothing } = excerpt;
    if (nothing) {
      return el('div', 'line faint', nothing);
    }
    const cells = this.cells(excerpt);
    if (this.isScalar) {
      return set(el('b', toneOf(cells, 0), cells.texts[0]), { title: cells.exact(0) });
    }
    const isCut = sizeOf(wholeOf(lengths)) > (this.settings.threshold ?? Infinity);
    const edgeitems = isCut ? excerpt.edgeitems : null;
    return showDigits({ cells, lengths, entries, edgeitems, select: at => (this.selection = at) });
  }

  private picture(picture?: Picture): Child {
    const { histogram, excerpt } = this.tensor;
    if (!picture) {
      return null;
    }
    const cells = excerpt && this.cells(excerpt);
    const exact = (region: Region) => {
      const offset = sizeOf(region) === 1 ? (cells?.offset(cornerOf(region)) ?? null) : null;
      return cells && offset !== null && describeValue(cells, cornerOf(region), offset);
    };
    const beside = histogram && showHistogram(histogram, 'small');
    this.figure = new Figure(new Pooled(picture), { size: 'overview', exact, beside });
    this.figure.pickable(
      region => (this.selection = region),
      // Where the digits are here already, a click need not go to the kernel.
      region => exact(region) || this.visit(region),
    );
    return this.figure.node;
  }

  /** Opens the explorer on a region, or else on the whole plane. */
  visit(region: Region | null): void {
    const { remote, tensor } = this;
    if (region) {
      this.selection = region;
      this.figure?.outline(region);
    }
    if (!remote || !tensor.shape) {
      return;
    }
    this.explorer ??= new Explorer({
      subjects: [{ remote, kind: tensor.kind }],
      shape: tensor.shape,
      names: tensor.names ?? [],
      picture: tensor.picture,
      moved: shown => {
        this.selection = shown && shown.window;
        this.figure?.outline(shown && shown.view);
      },
    });
    this.explorer.setPrecision(this.settings.precision);
    this.exploring.append(...(this.exploring.hasChildNodes() ? [] : [this.explorer.node]));
    this.explorer.open(region);
  }
}

const EXPLORE = 'Explore the live tensor';
const COPY_SLICE = 'Copy the slice expression of the selection';

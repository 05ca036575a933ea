/** The view of one tensor: its snapshot, in the mode that the user picks, and the way to more. */
import type { Context } from '../context.js';
import { button, copyButton, fold, header, toggle } from '../controls.js';
import { type Child, el, fill, set } from '../dom.js';
import type { Excerpt, Line, Mode, Picture, Tensor } from '../generated/payload.js';
import { notes, phrases } from '../phrases.js';
import { Cells } from './cells.js';
import { describeValue, showDigits } from './digits.js';
import { Explorer } from './explorer.js';
import { toneOf } from './grid.js';
import { showHistogram } from './histogram.js';
import { Overview } from './overview.js';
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
  private readonly title = el('span');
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
  private overview: Overview | null = null;
  private explorer: Explorer | null = null;

  constructor(
    private readonly tensor: Tensor,
    private readonly context: Context,
    key: string | null,
  ) {
    this.remote = key === null || !context.link.hasTransport ? null : new Remote(context.link, key);
    this.excerpt = tensor.excerpt;
    this.modes = tensor.opens ?? ['digits'];
    this.settings = { precision: null, threshold: null, trailer: tensor.trailer };
    const bar = el('div');
    const head = header(this.title, !tensor.picture?.chart && this.tools(bar));
    const visit = (index: Index) => this.visit(between(index));
    const statistics = tensor.statistics?.map(line =>
      el(
        'div',
        'line',
        phrases(line, tensor.shape && (this.remote || tensor.picture) ? visit : undefined),
      ),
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
    const main =
      tensor.beside || this.isScalar
        ? [
            el('div', this.isOneRow ? 'beside one-row' : 'beside', this.body, head),
            bar,
            this.notes,
            statistics,
          ]
        : [head, bar, this.notes, statistics, this.body];
    fill(this.node, main, this.remote?.status, this.exploring, parts, this.trailer);
    this.draw();
  }

  private get isOneRow(): boolean {
    const { lengths = [], digits, entries } = this.tensor.excerpt ?? {};
    return lengths.length < 2 && !entries && !digits?.axes[0]?.ticks;
  }

  private get isScalar(): boolean {
    return this.tensor.excerpt?.lengths.length === 0;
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
    const { excerpt } = this;
    const size = sizeOf(wholeOf(excerpt?.lengths ?? []));
    this.remote?.say('');
    if (threshold >= size && excerpt && this.cells(excerpt).texts.length < size) {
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
    const { title, details, trailers } = this.tensor;
    if (details === undefined) {
      // The first release states the metadata in the title, and again in a trailer.
      fill(this.title, phrases(title));
      this.trailer.textContent = trailer === 'off' ? '' : (trailers?.[trailer] ?? '');
    } else if (trailer === 'off') {
      fill(this.title, phrases(title.filter(isBadge).flatMap(badge => [badge, ' '])));
    } else {
      fill(this.title, phrases(title), trailer === 'full' && [' ', el('span', 'faint', details)]);
    }
    this.trailer.hidden = !this.trailer.textContent;
    this.modeButtons.forEach((each, mode) =>
      set(each, { 'aria-pressed': this.modes.includes(mode) }),
    );
    this.overview = null;
    fill(this.body, ...this.modes.map(mode => this.content(mode)), this.foldedDigits());
  }

  /** Digits that leave nothing out are a visible fold away, since the plain repr has them all. */
  private foldedDigits(): Child {
    const { excerpt } = this;
    const isWhole = excerpt?.digits.axes.every(
      ({ runs }, axis) => runs.length === 1 && runs[0][1] - runs[0][0] === excerpt.lengths[axis],
    );
    if (!excerpt || !isWhole || !this.tensor.opens || this.modes.includes('digits')) {
      return null;
    }
    const content = el('div');
    const node = fold('digits', content);
    node.addEventListener('toggle', () => fill(content, this.digits(excerpt)), { once: true });
    return node;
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
    this.overview = new Overview(picture, {
      exact,
      beside,
      select: region => (this.selection = region),
      // Where the digits are here already, a click need not go to the kernel.
      visit: region => exact(region) || this.visit(region),
    });
    return this.overview.node;
  }

  /** Opens the explorer on a region, or else on the whole plane. */
  visit(region: Region | null): void {
    const { remote, tensor } = this;
    if (region) {
      this.selection = region;
      this.overview?.outline(region);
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
        this.overview?.outline(shown && shown.view);
      },
    });
    this.explorer.setPrecision(this.settings.precision);
    this.exploring.append(...(this.exploring.hasChildNodes() ? [] : [this.explorer.node]));
    this.explorer.open(region);
  }
}

function isBadge(piece: Line[number]): boolean {
  return typeof piece !== 'string' && (piece.tone === 'nan' || piece.tone === 'inf');
}

const EXPLORE = 'Explore the live tensor';
const COPY_SLICE = 'Copy the slice expression of the selection';

/** The view of one tensor: its snapshot, in the mode that the user picks, and the way to more. */
import type { Context, Offline } from '../context.js';
import { button, copyButton, fold, header, toggle } from '../controls.js';
import { type Child, el, fill, set } from '../dom.js';
import type { Excerpt, Line, Mode, Picture, Tensor } from '../generated/payload.js';
import { notes, phrases } from '../phrases.js';
import { formatCount } from '../words.js';
import { Cells } from './cells.js';
import { describeValue, showDigits } from './digits.js';
import { Explorer } from './explorer.js';
import { toneOf } from './grid.js';
import { showHistogram } from './histogram.js';
import type { Place } from './navigator.js';
import { Overview } from './overview.js';
import {
  between,
  cornerOf,
  type Index,
  type Region,
  originalSliceText,
  sizeOf,
  sliceText,
  wholeOf,
} from './region.js';
import { latestOnly, Remote } from './remote.js';
import { type Settings, settingsBar } from './settings.js';
import { withTextDigits } from './text-digits.js';

/** The most values that the kernel sends at once. */
const MOST_FETCHED = 20_000;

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
  private readonly bar = el('div');
  private readonly options = toggle('options', open => this.showSettings(open));
  private offline: Offline | null = null;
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
    this.excerpt = tensor.excerpt && withTextDigits(tensor.excerpt, context.text);
    this.modes = tensor.constant ? [] : (tensor.opens ?? ['digits']);
    this.settings = { precision: null, threshold: null, trailer: tensor.trailer };
    const { bar } = this;
    const head = header(this.title, !tensor.picture?.chart && this.tools());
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
      tensor.beside || tensor.constant || this.isScalar
        ? [
            el('div', this.isOneRow ? 'beside one-row' : 'beside', this.body, head),
            bar,
            this.notes,
            statistics,
          ]
        : [head, bar, this.notes, statistics, this.body];
    fill(this.node, main, this.remote?.status, this.exploring, parts, this.trailer);
    this.draw();
    const place = key === '' && (context.memory.get(this.placeKey) as Place | undefined);
    if (place) {
      this.openExplorer()?.resume(place);
    }
    if (key === '') {
      context.whenOffline?.(offline => this.takeOver(offline));
    }
  }

  /** Puts the view's own controls on show, as they were last left. */
  private takeOver(offline: Offline): void {
    this.offline = offline;
    const { precision, threshold } = Object.assign(this.settings, offline.settings);
    fill(this.bar);
    this.showSettings(true);
    this.options.hidden = true;
    this.switchTo(precision === null && threshold === null ? this.modes : this.withDigits);
  }

  private showSettings(open: boolean): void {
    if (!this.bar.hasChildNodes()) {
      this.bar.append(settingsBar(this.tensor, this.settings, name => this.changed(name)));
    }
    this.bar.hidden = !open;
  }

  private get withDigits(): readonly Mode[] {
    return this.modes.includes('digits') ? this.modes : [...this.modes, 'digits'];
  }

  /** A place means the same in another view only if that is of the same part of the tensor. */
  private get placeKey(): string {
    return `place in ${JSON.stringify([this.remote?.key, this.tensor.shape, this.tensor.taken])}`;
  }

  private get isOneRow(): boolean {
    const { lengths = [], digits, entries } = this.tensor.excerpt ?? {};
    return !!this.tensor.constant || (lengths.length < 2 && !entries && !digits?.axes[0]?.ticks);
  }

  private get size(): number {
    return sizeOf(wholeOf(this.tensor.excerpt?.lengths ?? []));
  }

  /** Whether every value is here, on show or not. */
  private get isWhole(): boolean {
    const { excerpt } = this;
    return !excerpt || this.cells(excerpt).texts.length >= this.size;
  }

  private get isScalar(): boolean {
    return this.tensor.excerpt?.lengths.length === 0;
  }

  private tools(): Child {
    const { tensor, context } = this;
    const modes = this.availableModes().map(mode => {
      const control = button(mode, () => this.switchTo([mode]));
      this.modeButtons.set(mode, control);
      return control;
    });
    const { shape, taken } = tensor;
    return [
      (modes.length > 1 || tensor.constant) &&
        set(el('span', 'choice', modes), { role: 'group', 'aria-label': 'View' }),
      this.remote && shape && button('explore', () => this.visit(this.selection), EXPLORE),
      this.options,
      context.text && copyButton('copy', () => context.text, 'Copy the text'),
      shape &&
        copyButton(
          'copy slice',
          () => {
            const region = this.selection ?? wholeOf(shape);
            return taken ? originalSliceText(region, taken) : sliceText(region, shape);
          },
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
    this.offline?.remember({ ...this.settings });
    if (name === 'threshold' && threshold !== null) {
      this.enqueue(() => this.fetchExcerpt(threshold));
    } else if (this.excerpt?.inText?.rounded && (precision ?? 0) > this.excerpt.precision) {
      this.enqueue(() => this.fetchExcerpt(this.size));
    }
    this.switchTo(name === 'trailer' || this.explorer ? this.modes : this.withDigits);
  }

  /** Only a threshold that reaches the size of the tensor shows more than the snapshot has. */
  private async fetchExcerpt(threshold: number): Promise<void> {
    const { excerpt } = this;
    this.remote?.say('');
    const isLacking = excerpt?.inText?.rounded && this.settings.precision !== null;
    if (threshold >= this.size && (isLacking || !this.isWhole)) {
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
    const { constant } = this.tensor;
    const contents = this.modes.map(mode => this.content(mode));
    fill(
      this.body,
      constant && !contents.length ? phrases(constant) : [contents, this.foldedDigits()],
    );
  }

  /** Under a picture, the digits are one visible click away. */
  private foldedDigits(): Child {
    const { excerpt } = this;
    if (!excerpt || excerpt.nothing || !this.tensor.opens || this.modes.includes('digits')) {
      return null;
    }
    const isWhole = excerpt.digits.axes.every(
      ({ runs }, axis) => runs.length === 1 && runs[0][1] - runs[0][0] === excerpt.lengths[axis],
    );
    return lazyFold(isWhole ? 'digits' : 'digits at the corners', () => this.digits(excerpt));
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
    const table = (edgeitems: number | null) =>
      showDigits({ cells, lengths, entries, edgeitems, select: at => (this.selection = at) });
    const { size } = this;
    const isWhole = cells.texts.length >= size;
    const isCut = size > (this.settings.threshold ?? (isWhole ? excerpt.threshold : Infinity));
    const corners = table(isCut ? excerpt.edgeitems : null);
    const all = `all ${formatCount(size, 'value')}`;
    if (this.settings.threshold !== null || entries) {
      return corners;
    }
    if (isWhole) {
      return [
        corners,
        isCut &&
          lengths.some(length => length > 2 * excerpt.edgeitems) &&
          lazyFold(all, () => table(null)),
      ];
    }
    const fetchAll = () => {
      this.modes = this.withDigits;
      this.enqueue(() => this.fetchExcerpt(size));
    };
    const more =
      size <= MOST_FETCHED
        ? button(`show ${all}`, fetchAll)
        : button('explore the rest', () => this.visit(this.selection));
    return [corners, this.remote && this.tensor.shape && el('div', '', more)];
  }

  private picture(picture?: Picture): Child {
    const { excerpt } = this;
    const { histogram } = this.tensor;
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
    if (region) {
      this.selection = region;
      this.overview?.outline(region);
    }
    this.openExplorer()?.open(region);
  }

  private openExplorer(): Explorer | null {
    const { remote, tensor } = this;
    if (remote && tensor.shape && !this.explorer) {
      this.explorer = new Explorer({
        subjects: [{ remote, kind: tensor.kind }],
        shape: tensor.shape,
        names: tensor.names ?? [],
        picture: tensor.picture,
        snapshot: tensor.picture,
        moved: shown => {
          this.selection = shown && shown.window;
          this.overview?.outline(shown && shown.view);
          this.context.memory.set(this.placeKey, shown && this.explorer?.place);
        },
      });
      this.explorer.setPrecision(this.settings.precision);
      this.exploring.append(this.explorer.node);
    }
    return this.explorer;
  }
}

/** Its content is built when it is first opened. */
function lazyFold(summary: string, build: () => Child): HTMLElement {
  const content = el('div');
  const node = fold(summary, content);
  node.addEventListener('toggle', () => fill(content, build()), { once: true });
  return node;
}

function isBadge(piece: Line[number]): boolean {
  return typeof piece !== 'string' && (piece.tone === 'nan' || piece.tone === 'inf');
}

const EXPLORE = 'Explore the live tensor';
const COPY_SLICE = 'Copy the slice expression of the selection';

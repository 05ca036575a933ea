/** Live exploration: a map to pan and zoom, beside the exact digits around a cursor. */
import { writtenAlike } from '../comparison/alike.js';
import { statusLine } from '../controls.js';
import { el, fill, mark } from '../dom.js';
import type { Digits, Kind, Picture } from '../generated/payload.js';
import { formatIndex } from '../words.js';
import { Cells } from './cells.js';
import { digitsContradict, mapContradicts } from './contradiction.js';
import { describeOnHover } from './digits.js';
import { ExplorerBar } from './explorer-bar.js';
import { Figure } from './figure.js';
import { attachGestures, type Moves } from './gestures.js';
import { Grid } from './grid.js';
import { framing, movedTo, type Place, placeAt, spanOf, windowOf, zoomed } from './navigator.js';
import { Pooled } from './pooled.js';
import { between, cornerOf, holds, type Index, range, type Region, sizeOf } from './region.js';
import { latestOnly, type Remote, type Sought } from './remote.js';

/** How many positions the map spans when it opens on a value. */
const OPENING_SPAN = 66;
/** How wide the digits may be, to fit beside the map. */
const LINE_CHARACTERS = 85;
const CHANGED = 'The tensor has changed since this output was made.';

/** One of the tensors on show. A comparison has two; the first gives the map. */
export interface Subject {
  remote: Remote;
  kind: Kind;
  caption?: string;
}

export interface Exploration {
  subjects: Subject[];
  shape: Index;
  names: readonly (string | null)[];
  /** The overview, whose plane is the one to start on. */
  picture?: Picture;
  /** The picture of the first subject as the output saved it, which its values must agree with. */
  snapshot?: Picture;
  /** Called with the blocks of the map and the digits, and with null on closing. */
  moved(shown: { view: Region; window: Region } | null): void;
}

export class Explorer implements Moves {
  readonly node = el('div', 'explorer');
  /** Where the user last asked to be. What is on show follows when the kernel answers. */
  place: Place;
  figure: Figure | null = null;
  private shown: { place: Place; digits: Digits[] } | null = null;
  private precision: number | null = null;
  private readonly remote: Remote;
  private readonly bar: ExplorerBar;
  private readonly map = el('div', 'map');
  private readonly tables = el('div', 'digits scrolls');
  private readonly changed = statusLine();
  private readonly snapshot?: Pooled;
  private readonly stage = el('div', 'stage', this.map, this.tables);
  private readonly enqueue = latestOnly();

  constructor(private readonly exploration: Exploration) {
    const { subjects, shape, picture, snapshot, names } = exploration;
    const axes = picture
      ? [picture.rows ?? [], picture.columns].flat()
      : range(0, shape.length).slice(-2);
    this.remote = subjects[0].remote;
    this.snapshot = snapshot && !snapshot.sampled ? new Pooled(snapshot) : undefined;
    this.place = placeAt(
      shape,
      axes,
      shape.map(() => 0),
    );
    this.bar = new ExplorerBar(this, names, subjects[0].kind);
    attachGestures(this.stage, this.map, this);
    fill(this.node, this.bar.node, this.changed, this.stage).hidden = true;
  }

  /** Opens on a region, or else on the whole plane. */
  open(region: Region | null): void {
    return region ? this.visit(region) : this.go(zoomed(this.place, 0));
  }

  /** Opens where an earlier view of the same tensor was left, without moving the page. */
  resume(place: Place): void {
    this.place = place;
    this.enqueue(() => this.fetch(place, false));
  }

  go(place: Place): void {
    this.place = place;
    this.enqueue(() => this.fetch(place));
  }

  /** Goes to the most striking value of a region, such as a NaN or the worst error. */
  visit(region: Region): void {
    this.enqueue(async () => {
      const corner = cornerOf(region);
      const against = this.exploration.subjects[1]?.remote.key;
      const sought = { what: against ? 'error' : 'striking', against } as const;
      const single = sizeOf(region) === 1 || this.exploration.subjects[0].kind === 'other';
      const found = single
        ? { index: corner }
        : await this.remote.ask('find', { ...sought, within: region });
      if (found) {
        await this.jump(found.index ?? corner);
      }
    });
  }

  find(what: Sought): void {
    this.enqueue(async () => {
      const found = await this.remote.ask('find', { what, after: this.place.cursor });
      if (found?.index) {
        await this.jump(found.index);
      }
      if (found && !(found.index && found.exact) && this.shown) {
        this.remote.say(searchNote(what, found.index !== null, found.exact));
      }
    });
  }

  locate(text: string): void {
    this.enqueue(async () => {
      const block = (await this.remote.ask('locate', { text }))?.block;
      if (block) {
        await (sizeOf(block) === 1
          ? this.jump(cornerOf(block))
          : this.fetch((this.place = framing(this.place, block))));
      }
    });
  }

  /** After any answer on its way, which would clear the status. */
  refuse(reason: string): void {
    this.enqueue(async () => this.remote.say(reason));
  }

  close(): void {
    const shut = async () => {
      this.node.hidden = true;
      this.shown = null;
      this.exploration.moved(null);
    };
    // At once, and again after any answer that is still on its way.
    void shut();
    this.enqueue(shut);
  }

  setPrecision(precision: number | null): void {
    this.precision = precision;
    this.drawDigits();
  }

  /** A place that is already on the map leaves the map as it is. */
  private jump(index: Index): Promise<void> {
    const { shape, axes, view } = this.place;
    this.place =
      this.shown && holds(view, index)
        ? movedTo(this.place, index)
        : placeAt(shape, axes, index, this.shown ? spanOf(this.place) : OPENING_SPAN);
    return this.fetch(this.place);
  }

  private async fetch(place: Place, reveals = true): Promise<void> {
    const [first, ...others] = this.exploration.subjects;
    const window = windowOf(place);
    const mapOf = ({ view, axes }: Place) => ({ view, axes });
    const isDrawn =
      JSON.stringify(mapOf(place)) === JSON.stringify(this.shown && mapOf(this.shown.place));
    const wanted = isDrawn || first.kind === 'other' ? {} : mapOf(place);
    const answers = [await first.remote.ask('place', { window, ...wanted })];
    for (const { remote } of answers[0] ? others : []) {
      answers.push(await remote.ask('place', { window }));
    }
    const digits = answers.flatMap(answer => answer?.digits ?? []);
    if (digits.length <= others.length) {
      this.place = this.shown?.place ?? this.place;
      return;
    }
    if (answers[0]?.map) {
      const pooled = new Pooled(answers[0].map, cornerOf(place.view));
      this.figure = new Figure(pooled, { size: 'map', shape: place.shape });
      fill(this.map, this.figure.node);
    }
    this.shown = { place, digits };
    this.bar.update(place);
    this.drawDigits();
    this.check(new Cells(digits[0], first.kind), answers[0]?.map && this.figure?.pooled);
    const wasHidden = this.node.hidden;
    this.node.hidden = false;
    if (wasHidden && reveals) {
      this.node.scrollIntoView({ block: 'nearest' });
    }
  }

  private check(cells: Cells, map?: Pooled): void {
    const { snapshot } = this;
    if (snapshot && (digitsContradict(snapshot, cells) || (map && mapContradicts(snapshot, map)))) {
      fill(this.changed, el('b', '', CHANGED), ' These are its values now. Run the cell again.');
    }
  }

  private drawDigits(): void {
    if (!this.shown) {
      return;
    }
    const { place, digits } = this.shown;
    const { subjects } = this.exploration;
    const cells = writtenAlike(digits).map(
      (each, at) => new Cells(each, subjects[at].kind, this.precision),
    );
    const longest = Math.max(...cells.flatMap(each => each.texts.map(text => text.length)));
    const window = windowOf(place, Math.floor(LINE_CHARACTERS / (longest + 2) / cells.length));
    const shaded = cells.flatMap(each => each.numbers);
    const tables = cells.map((each, at) =>
      this.table(place, window, new Grid(each, shaded), subjects[at].caption),
    );
    fill(this.tables, tables);
    this.figure?.outline(window);
    this.exploration.moved({ view: place.view, window });
  }

  private table(place: Place, window: Region, grid: Grid, caption = ''): HTMLElement {
    const { axes, cursor } = place;
    const { cells } = grid;
    const [rows, columns] = axes.map(axis => range(...window[axis]));
    const table = columns
      ? grid.matrix(cursor, axes, rows, columns)
      : grid.column(cursor, axes[0], rows);
    grid.placed.forEach(({ index }, cell) => mark(cell, 'chosen', holds(between(cursor), index)));
    describeOnHover(table, grid);
    table.addEventListener('click', event => {
      const index = grid.placed.get(event.target as HTMLElement)?.index;
      return index && this.go(movedTo(this.place, index));
    });
    const value = el('b', '', cells.exact(cells.offset(cursor) ?? 0));
    const readout = el(
      'div',
      'readout',
      el('span', 'faint', `${caption}${formatIndex(cursor)} = `),
      value,
    );
    return el('div', '', readout, table);
  }
}

function searchNote(what: Sought, found: boolean, exact: boolean): string {
  if (what === 'NaN' || what === 'inf') {
    return exact
      ? `There is no ${what}.`
      : `No ${what} is near. The tensor is too large to search.`;
  }
  return found ? `This is the ${what} of a sample.` : 'No finite value was found.';
}

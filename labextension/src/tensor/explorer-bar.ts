/** The controls of an exploration. They are made once, so that they keep the focus. */
import { button, labelled, numberBox } from '../controls.js';
import { type Child, el, set } from '../dom.js';
import type { Kind } from '../generated/payload.js';
import type { Explorer } from './explorer.js';
import { ZOOM } from './gestures.js';
import { movedTo, type Place, placeAt, spanOf, turned, zoomed } from './navigator.js';
import { range, replaced } from './region.js';
import type { Sought } from './remote.js';

const SEARCHES: [Sought, face: string, label: string][] = [
  ['NaN', 'next NaN', 'Go to the next NaN'],
  ['inf', 'next inf', 'Go to the next inf'],
  ['min', 'min', 'Go to the minimum'],
  ['max', 'max', 'Go to the maximum'],
];

export class ExplorerBar {
  readonly node: HTMLElement;
  private readonly updates: ((place: Place) => void)[] = [];

  constructor(
    private readonly explorer: Explorer,
    private readonly names: readonly (string | null)[],
    kind: Kind,
  ) {
    const searches = SEARCHES.slice(kind === 'float' || kind === 'complex' ? 0 : 2).map(
      ([what, face, label]) => button(face, () => explorer.find(what), label),
    );
    const { shape, axes } = explorer.place;
    this.node = el(
      'div',
      '',
      el(
        'div',
        'bar',
        labelled('go to', this.indexBox()),
        kind !== 'other' && [el('span', 'choice', searches), el('span', 'choice', this.zooms())],
        button('close', () => explorer.close(), 'Close the explorer'),
      ),
      shape.length > axes.length &&
        el(
          'div',
          'bar',
          axes.map((_, at) => this.axisMenu(at)),
          shape.map((length, axis) => length > 1 && this.stepper(axis)),
        ),
    );
  }

  update(place: Place): void {
    this.updates.forEach(update => update(place));
  }

  private indexBox(): HTMLElement {
    const box = el('input', 'input index');
    box.addEventListener(
      'keydown',
      ({ key }) => key === 'Enter' && this.explorer.locate(box.value),
    );
    this.updates.push(({ cursor }) => this.show(box, cursor.join(', ')));
    return set(box, { spellcheck: false, title: 'An index, or a slice such as 0, :, 10:20' });
  }

  private zooms(): Child {
    const { explorer } = this;
    const closer = button('+', () => explorer.go(zoomed(explorer.place, ZOOM)), 'Zoom in');
    const farther = button('−', () => explorer.go(zoomed(explorer.place, 1 / ZOOM)), 'Zoom out');
    const whole = button(
      'fit',
      () => explorer.go(zoomed(explorer.place, 0)),
      'Show the whole plane',
    );
    this.updates.push(place => {
      const { shape, axes, cursor } = place;
      const isAt = (span: number) => spanOf(place) === spanOf(placeAt(shape, axes, cursor, span));
      // Not `disabled`, which would drop the focus.
      set(closer, { 'aria-disabled': isAt(0) });
      [farther, whole].forEach(each => set(each, { 'aria-disabled': isAt(Infinity) }));
    });
    return [closer, farther, whole];
  }

  private axisMenu(at: number): HTMLElement {
    const { explorer } = this;
    const options = range(0, explorer.place.shape.length).map(axis =>
      el('option', '', this.name(axis)),
    );
    const menu = el('select', 'input', options);
    menu.addEventListener('change', () =>
      explorer.go(turned(explorer.place, at, menu.selectedIndex)),
    );
    this.updates.push(({ axes }) => (menu.selectedIndex = axes[at]));
    const label = at === explorer.place.axes.length - 1 ? 'columns' : 'rows';
    return labelled(label, set(menu, { 'aria-label': label }));
  }

  private stepper(axis: number): HTMLElement {
    const { explorer } = this;
    const box = numberBox(0, [0, explorer.place.shape[axis] - 1], at =>
      explorer.go(movedTo(explorer.place, replaced(explorer.place.cursor, axis, at))),
    );
    box.addEventListener('input', () => {
      const { shape } = explorer.place;
      const outside = `index ${box.value} is outside ${this.name(axis)}, of length ${shape[axis]}`;
      return box.value && !box.validity.valid && explorer.refuse(outside);
    });
    const label = labelled(this.name(axis), box);
    this.updates.push(({ axes, cursor }) => {
      label.hidden = axes.includes(axis);
      this.show(box, String(cursor[axis]));
    });
    return label;
  }

  private name(axis: number): string {
    return this.names[axis] ?? `axis ${axis}`;
  }

  /** An answer that arrives while the user types must not overwrite the typing. */
  private show(box: HTMLInputElement, value: string): void {
    if (!box.matches(':focus')) {
      box.value = value;
    }
  }
}

/** Fits a table to its width: drops the least needed columns, and offers them back. */
import { el, fill, mark } from '../dom.js';
import type { Column } from '../generated/payload.js';
import { plainButton } from './row.js';

export class Fitting {
  /** Names the dropped columns, and brings them back. */
  readonly note = el('div', 'dropped-note faint');
  /** A column that stays whatever its priority, such as the one that the rows are sorted by. */
  needed: number | null = null;
  private keepsAll = false;
  private width = 0;

  constructor(
    private readonly columns: readonly Column[],
    private readonly table: HTMLTableElement,
    private readonly scroller: HTMLElement,
  ) {
    new ResizeObserver(() => {
      // Fitting changes the height, which an observer must not do while it is being told.
      if (scroller.offsetWidth !== this.width) {
        requestAnimationFrame(() => this.fit());
      }
    }).observe(scroller);
  }

  fit(): void {
    this.width = this.scroller.offsetWidth;
    const expendable = this.columns
      .flatMap(({ priority }, at) => (priority === undefined ? [] : [{ priority, at }]))
      .filter(({ at }) => at !== this.needed)
      .sort((one, other) => one.priority - other.priority);
    const cells = this.table.querySelectorAll<HTMLElement>(':scope > * > tr > [data-column]');
    const show = (dropped: number[]) =>
      cells.forEach(cell => mark(cell, 'dropped', dropped.includes(Number(cell.dataset.column))));
    show([]);
    const dropped =
      this.width && expendable.length ? this.leftOut(expendable.map(({ at }) => at)) : [];
    show(this.keepsAll ? [] : dropped);
    const titles = this.columns.filter((_, at) => dropped.includes(at)).map(each => each.title);
    const toggle = () => {
      this.keepsAll = !this.keepsAll;
      this.fit();
      this.scroller.scrollLeft = this.keepsAll ? this.scroller.scrollWidth : 0;
      this.note.querySelector('button')?.focus();
    };
    const face = `${this.keepsAll ? 'hide' : 'show'} ${titles.join(', ')}`;
    fill(this.note, titles.length > 0 && plainButton(face, toggle));
  }

  /** Of these columns, the least needed first: those for which the others leave no room. */
  private leftOut(expendable: number[]): number[] {
    const widthOf = (column: number) => this.table.rows[0].cells[column].offsetWidth;
    let excess = this.table.offsetWidth - this.scroller.clientWidth;
    const dropped: number[] = [];
    for (const column of expendable) {
      if (excess > 1) {
        excess -= widthOf(column);
        dropped.push(column);
      }
    }
    // A wide column that had to go may have left room for narrow ones that went before it.
    return dropped.reverse().filter(column => {
      const fits = excess + widthOf(column) <= 1;
      excess += fits ? widthOf(column) : 0;
      return !fits;
    });
  }
}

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
    const dropped: number[] = [];
    let excess =
      this.width && expendable.length && this.table.offsetWidth - this.scroller.clientWidth;
    for (const { at } of expendable) {
      if (excess > 1) {
        excess -= this.table.rows[0].cells[at].offsetWidth;
        dropped.push(at);
      }
    }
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
}

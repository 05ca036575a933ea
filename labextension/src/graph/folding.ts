/** Which folds are open. What a search opens closes again when the search moves on. */
export class Folding<Item> {
  private open: Set<Item>;
  private borrowed: Item[] = [];

  constructor(open: Iterable<Item> = []) {
    this.open = new Set(open);
  }

  has(item: Item): boolean {
    return this.open.has(item);
  }

  toggle(item: Item, open = !this.has(item)): void {
    this.open[open ? 'add' : 'delete'](item);
    this.borrowed = [];
  }

  /** Opens the folds around a place, and says whether anything changed. */
  reveal(around: readonly Item[], searching: boolean): boolean {
    const spent = searching ? this.borrowed.filter(item => !around.includes(item)) : [];
    const closed = around.filter(item => !this.has(item));
    this.open = new Set([...this.open, ...closed].filter(item => !spent.includes(item)));
    this.borrowed = searching ? [...this.borrowed, ...closed].filter(item => this.has(item)) : [];
    return spent.length + closed.length > 0;
  }
}

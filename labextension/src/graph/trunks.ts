/** A mask that every layer reads is one wire with taps, and not a wire for each layer. */
import type { Node, Strand } from './nodes.js';

const FEWEST_TAPS = 2;

/**
 * Maps each strand that can be a tap to its trunk: the strand to the value's last reader. A tap's
 * reader follows from the first and leads to the last, so it lies beside the trunk in any layout.
 */
export function findTaps({ children, strands }: Node): Map<Strand, Strand> {
  const position = new Map<Node | undefined, number>(children.map((child, at) => [child, at]));
  const before = ancestorsOf(children, strands);
  const inner = strands.filter(strand => strand.to);
  const fans = groupBy(inner, ({ from, link }) => `${position.get(from)} ${link.variable.id}`);
  return new Map(
    [...fans.values()].flatMap(fan => {
      fan.sort((a, b) => (position.get(a.to) ?? 0) - (position.get(b.to) ?? 0));
      const [first, trunk] = [fan[0], fan[fan.length - 1]];
      const taps = fan.filter(
        ({ to }) => before.get(to)?.has(first.to) && before.get(trunk.to)?.has(to),
      );
      const worthIt = new Set(taps.map(tap => tap.to)).size >= FEWEST_TAPS;
      return worthIt ? taps.map(tap => [tap, trunk] as const) : [];
    }),
  );
}

export function groupBy<Item, Key>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    groups.get(key)?.push(item);
    groups.set(key, groups.get(key) ?? [item]);
  }
  return groups;
}

/** What each child follows from. Strands only run forwards, so one pass finds it. */
function ancestorsOf(children: Node[], strands: Strand[]) {
  const incoming = groupBy(strands, strand => strand.to);
  const ancestors = new Map<Node | undefined, Set<Node | undefined>>();
  for (const child of children) {
    const sources = new Set((incoming.get(child) ?? []).map(({ from }) => from));
    ancestors.set(child, new Set([...sources].flatMap(s => [s, ...(ancestors.get(s) ?? [])])));
  }
  return ancestors;
}

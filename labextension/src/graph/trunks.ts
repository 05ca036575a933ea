/** A mask that every layer reads is one wire with taps, and not a wire for each layer. */
import { makeNode, type Node, type Strand } from './nodes.js';

const FEWEST_TAPS = 4;

export function withTrunks({ children, strands }: Node): { taps: Node[]; strands: Strand[] } {
  const position = new Map<Node | undefined, number>(children.map((child, at) => [child, at]));
  const depths = depthsOf(children, strands);
  const fans = groupBy(strands, ({ from, link }) => `${position.get(from)} ${link.variable.id}`);
  const taps: Node[] = [];
  const routed = [...fans.values()].flatMap(fan => {
    const levels = [...groupBy(fan, ({ to }) => depths.get(to) ?? Infinity)];
    if (levels.length < FEWEST_TAPS) {
      return fan;
    }
    const stops = levels.sort(([a], [b]) => a - b).map(([, level]) => level);
    let from = fan[0].from;
    return stops.flatMap((level, at) => {
      const onward = stops.slice(at).flat();
      const isLast = at === stops.length - 1;
      const tap = isLast ? from : makeNode('tap', { start: 0, stop: 0 }, '', {});
      const trunk = isLast ? [] : onward.map(({ link }) => ({ from, to: tap, link }));
      taps.push(...(tap && !isLast ? [tap] : []));
      from = tap;
      return [...trunk, ...level.map(strand => ({ ...strand, from: tap }))];
    });
  });
  return { taps, strands: routed };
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

/** The longest way to each child. Strands only run forwards, so one pass finds it. */
function depthsOf(children: Node[], strands: Strand[]): Map<Node | undefined, number> {
  const incoming = groupBy(strands, strand => strand.to);
  const depths = new Map<Node | undefined, number>();
  for (const child of children) {
    const before = (incoming.get(child) ?? []).map(({ from }) => depths.get(from) ?? 0);
    depths.set(child, before.reduce((a, b) => Math.max(a, b), 0) + 1);
  }
  return depths;
}

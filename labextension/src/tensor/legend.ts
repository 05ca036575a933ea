/** What the colours and the cells of a picture stand for. */
import { type Child, el } from '../dom.js';
import type { Picture } from '../generated/payload.js';
import { classColour, colourOf } from './paint.js';
import { NAN, type Pooled } from './pooled.js';
import { range } from './region.js';
import type { Scale } from './scale.js';

const STOPS = 24;

export function legendOf(pooled: Pooled): Child {
  const { rows, dimmed, means, classes, caption = [] } = pooled.picture;
  const scale = pooled.means?.scale ?? (pooled.isMask ? undefined : pooled.scale);
  const lines = [...caption, ...(classes?.caption ?? []), ...(means ? [means.caption] : [])];
  return [
    rows !== undefined && scale && !classes && colourBar(scale, dimmed),
    key(pooled),
    el('div', '', ...lines.map(line => el('div', '', line))),
  ];
}

/** A line with the colour and the count of each class. */
export function classKey({ classes }: Picture): Child {
  const entries = classes?.keys.map(([label, count], at) => {
    const swatch = el('i', 'swatch');
    swatch.style.color = `rgb(${classColour(at).join(',')})`;
    return el('span', '', swatch, el('b', '', label), el('span', 'faint', `: ${count}`));
  });
  return entries && el('div', 'classes', entries);
}

/** The ends of a range, each with an arrow if values go on beyond it. */
export function rangeLabels([low, high]: string[], below: boolean, above: boolean): HTMLElement {
  const labels = [below ? `◂${low}` : low, above ? `${high}▸` : high];
  return el('div', 'extents', ...labels.map(label => el('span', '', label)));
}

function colourBar(scale: Scale, dimmed?: boolean): HTMLElement {
  const { low, high, least, greatest, ends, span } = scale;
  const stops = range(0, STOPS + 1).map(at => {
    const strength = span[0] + (span[1] - span[0]) * (at / STOPS);
    const [red, green, blue, opacity] = colourOf(strength, dimmed);
    return `rgba(${red},${green},${blue},${(opacity / 255).toFixed(2)})`;
  });
  const bar = el('div', 'colours');
  bar.style.background = `linear-gradient(to right, ${stops.join(',')})`;
  return el('div', 'scale', bar, rangeLabels(ends, least < low, greatest > high));
}

/** Names the colours that are not on the scale, so that none is a sign by itself. */
function key(pooled: Pooled): Child {
  const flags = pooled.picture.flags ? pooled.flags.reduce((all, each) => all | each, 0) : 0;
  const entries = [
    flags & NAN && ['nan', 'NaN'],
    flags & ~NAN && ['infinite', ['+inf', '-inf', '±inf'][(flags >> 1) - 1]],
    pooled.hasMasked && ['masked', 'masked'],
  ].flatMap(entry => (entry ? [el('span', '', el('i', `swatch ${entry[0]}`), entry[1])] : []));
  return entries.length > 0 && el('div', 'key', entries);
}

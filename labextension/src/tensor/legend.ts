/** What the colours and the cells of a picture stand for. */
import { type Child, el } from '../dom.js';
import type { Scale } from '../generated/payload.js';
import { colourOf } from './paint.js';
import { anchorOf, NAN, type Pooled, reachOf } from './pooled.js';
import { range } from './region.js';

const STOPS = 24;

export function legendOf(pooled: Pooled): Child {
  const { rows, scale, dimmed, whole, caption = [] } = pooled.picture;
  const isBinary = whole && scale?.least === 0 && scale.greatest === 1;
  return [
    rows !== undefined && scale && !isBinary && colourBar(scale, dimmed),
    key(pooled),
    el('div', '', ...caption.map(line => el('div', '', line))),
  ];
}

/** The ends of a range, each with an arrow if values go on beyond it. */
export function rangeLabels([low, high]: string[], below: boolean, above: boolean): HTMLElement {
  const labels = [below ? `◂${low}` : low, above ? `${high}▸` : high];
  return el('div', 'extents', ...labels.map(label => el('span', '', label)));
}

function colourBar(scale: Scale, dimmed?: boolean): HTMLElement {
  const { low, high, least, greatest, ends } = scale;
  const stops = range(0, STOPS + 1).map(at => {
    const value = low * (1 - at / STOPS) + high * (at / STOPS);
    const strength = (value - anchorOf(scale)) / (reachOf(scale) || 1);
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

/** Saves a drawing as an SVG file that needs no style sheet. */
import { el, set, svg } from '../dom.js';
import type { Rectangle } from './geometry.js';

const SHAPE = ['fill', 'stroke', 'stroke-width', 'stroke-dasharray'];
const TEXT = ['font-family', 'font-size', 'font-weight', 'text-anchor'];
const RELEASE_MS = 60_000;

export function saveSvg(drawing: SVGGElement, { width, height }: Rectangle, name: string): void {
  const copy = drawing.cloneNode(true) as SVGGElement;
  const copies = copy.querySelectorAll('*');
  drawing.querySelectorAll('*').forEach((original, at) => {
    const style = getComputedStyle(original);
    const kept = { g: [], text: [...SHAPE, ...TEXT] }[original.localName] ?? SHAPE;
    set(copies[at], { class: null, role: null, 'aria-expanded': null, 'aria-current': null });
    kept.forEach(property => paint(copies[at], property, style.getPropertyValue(property)));
  });
  const page = svg('rect', '', { width, height });
  paint(page, 'fill', getComputedStyle(drawing).getPropertyValue('--jp-layout-color0'));
  const file = svg('svg', '', { width, height, viewBox: `0 0 ${width} ${height}` }, page, copy);
  const text = new XMLSerializer().serializeToString(file);
  const href = URL.createObjectURL(new Blob([text], { type: 'image/svg+xml' }));
  set(el('a'), { href, download: `${name.replace(/[^\p{L}\p{N}._-]+/gu, '_')}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), RELEASE_MS);
}

/** SVG 1.1, which is what drawing programs read, has no rgba(). */
function paint(element: Element, property: string, value: string): void {
  const [, colour, opacity] = /^rgba\((.*), ([\d.]+)\)$/.exec(value) ?? [];
  set(element, { [property]: colour ? `rgb(${colour})` : value.trim() });
  set(element, { [`${property}-opacity`]: opacity });
}

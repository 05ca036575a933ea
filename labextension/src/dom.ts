/** Builds DOM from data. A string is always a text node, never markup. */

export type Child = Node | string | null | undefined | false | readonly Child[];
type Attributes = Record<string, string | number | boolean | null | undefined>;

const SVG = 'http://www.w3.org/2000/svg';

/** The class that stands for a short name in the style sheets. */
export function className(name: string): string {
  return `jp-TensorView-${name}`;
}

/** An element. `names` holds short class names, separated by spaces. */
export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  names = '',
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return fill(named(document.createElement(tag), names), children);
}

export function svg<Tag extends keyof SVGElementTagNameMap>(
  tag: Tag,
  names = '',
  attributes: Attributes = {},
  ...children: Child[]
): SVGElementTagNameMap[Tag] {
  return fill(set(named(document.createElementNS(SVG, tag), names), attributes), children);
}

/** Sets attributes, and removes those that are null or undefined. */
export function set<Target extends Element>(target: Target, attributes: Attributes): Target {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined) {
      target.removeAttribute(name);
    } else {
      target.setAttribute(name, String(value));
    }
  }
  return target;
}

/** Replaces the children. */
export function fill<Target extends Element>(target: Target, ...children: Child[]): Target {
  target.replaceChildren();
  append(target, children);
  return target;
}

/** Turns a short class name on or off. */
export function mark(target: Element, name: string, on: boolean): void {
  target.classList.toggle(className(name), on);
}

function append(target: Element, child: Child): void {
  if (Array.isArray(child)) {
    child.forEach(each => append(target, each));
  } else if (child) {
    target.append(child as Node | string);
  }
}

function named<Target extends Element>(target: Target, names: string): Target {
  if (names) {
    target.setAttribute('class', names.split(' ').map(className).join(' '));
  }
  return target;
}

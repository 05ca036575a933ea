/** The row of options of one output. */
import { choice, labelled, numberBox } from '../controls.js';
import { el } from '../dom.js';
import type { Tensor, Trailer } from '../generated/payload.js';

/** Null until the user changes it. */
export interface Settings {
  precision: number | null;
  threshold: number | null;
  trailer: Trailer;
}

const MOST_DIGITS = 50;
const TRAILERS = ['off', 'short', 'full'] as const;

export function settingsBar(
  { excerpt }: Tensor,
  settings: Settings,
  changed: (name: keyof Settings) => void,
): HTMLElement {
  const setter =
    <Name extends keyof Settings>(name: Name) =>
    (value: Settings[Name]) => {
      settings[name] = value;
      changed(name);
    };
  const box = (name: 'precision' | 'threshold', most: number) =>
    excerpt && labelled(name, numberBox(excerpt[name], [0, most], setter(name)));
  const trailers = choice('trailer', TRAILERS, settings.trailer, setter('trailer'));
  return el(
    'div',
    'bar',
    excerpt?.digits.floats && box('precision', MOST_DIGITS),
    Boolean(excerpt?.lengths.length) && box('threshold', Number.MAX_SAFE_INTEGER),
    el('span', 'label', el('span', 'faint', 'trailer'), trailers),
  );
}

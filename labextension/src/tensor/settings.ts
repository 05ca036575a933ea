/** The row of options of one output. */
import { choice, labelled, numberBox } from '../controls.js';
import { el } from '../dom.js';
import type { Tensor, Trailer } from '../generated/payload.js';
import { clamp } from './region.js';

/** Null until the user changes it. */
export interface Settings {
  precision: number | null;
  threshold: number | null;
  trailer: Trailer;
}

const MOST_DIGITS = 50;
const TRAILERS = ['off', 'short', 'full'] as const;

/** The settings among what a notebook's file holds. */
export function validSettings(saved: unknown): Partial<Settings> {
  const { precision, threshold, trailer } = (saved ?? {}) as Record<string, unknown>;
  const count = (value: unknown, most: number) =>
    Number.isInteger(value) ? clamp(value as number, 0, most) : null;
  return {
    precision: count(precision, MOST_DIGITS),
    threshold: count(threshold, Number.MAX_SAFE_INTEGER),
    ...(TRAILERS.includes(trailer as Trailer) && { trailer: trailer as Trailer }),
  };
}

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
    excerpt && labelled(name, numberBox(settings[name] ?? excerpt[name], [0, most], setter(name)));
  const trailers = choice('trailer', TRAILERS, settings.trailer, setter('trailer'));
  return el(
    'div',
    'bar',
    excerpt?.digits.floats && box('precision', MOST_DIGITS),
    Boolean(excerpt?.lengths.length) && box('threshold', Number.MAX_SAFE_INTEGER),
    el('span', 'label', el('span', 'faint', 'trailer'), trailers),
  );
}

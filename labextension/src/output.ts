/** What a host calls: checks a bundle's payload and hands it to the view of its kind. */
import type { Context } from './context.js';
import type { Payload } from './generated/payload.js';
import { validate } from './generated/validate.js';
import { Link, type Transport } from './link.js';
import { show } from './views.js';

export const MIME_TYPE = 'application/vnd.tensorview.v1+json';
/** The class of the element in which a host shows an output. */
export const ROOT_CLASS = 'jp-TensorView';

/** One output, as `_repr_mimebundle_` gives it. Both parts are keyed by MIME type. */
export interface Bundle {
  data: Readonly<Record<string, unknown>>;
  metadata: Readonly<Record<string, unknown>>;
}

export interface Host {
  /** Null in a saved page. */
  transport: Transport | null;
  /** Shows a bundle that has no usable payload, given its HTML. */
  showStatic(html: string): HTMLElement;
  whenOffline?: Context['whenOffline'];
}

/** Fills `root` with the interactive view, or else with the static one. */
export function showOutput(root: HTMLElement, bundle: Bundle, host: Host): void {
  const view = interactiveView(bundle, host, memoryOf(root));
  root.classList.add(ROOT_CLASS);
  root.classList.toggle('jp-mod-static', view === null);
  root.replaceChildren(view ?? host.showStatic(textOf(bundle.data['text/html'])));
}

const memories = new WeakMap<HTMLElement, Context['memory']>();

function memoryOf(root: HTMLElement): Context['memory'] {
  return memories.get(root) ?? memories.set(root, new Map()).get(root)!;
}

function interactiveView(
  { data, metadata }: Bundle,
  { transport, whenOffline }: Host,
  memory: Context['memory'],
): HTMLElement | null {
  const payload = data[MIME_TYPE];
  if (!validate(payload)) {
    return null;
  }
  const token = (metadata[MIME_TYPE] as { token?: unknown } | null | undefined)?.token;
  const link = new Link(transport, typeof token === 'string' ? token : null);
  try {
    return show(payload as Payload, {
      text: textOf(data['text/plain']),
      link,
      memory,
      whenOffline,
    });
  } catch (error) {
    // A payload can fit the schema and still contradict itself.
    console.warn('jupyter_tensorview: showing the static output instead.', error);
    return null;
  }
}

/** A notebook file may store text as a list of lines. */
export function textOf(entry: unknown): string {
  return Array.isArray(entry) ? entry.join('') : typeof entry === 'string' ? entry : '';
}

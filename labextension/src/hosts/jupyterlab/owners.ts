/** Finds what an output needs in the Lumino widgets that contain it. */
import type { Widget } from '@lumino/widgets';

/** The nearest value that `pick` finds on a widget or its parents. */
export function fromOwners<Owner, Value>(
  widget: Widget | null,
  pick: (owner: Owner) => Value | null | undefined,
): Value | null {
  return widget && (pick(widget as Owner) ?? fromOwners(widget.parent, pick));
}

/** The table from the kind of a payload to its view. */
import type { Context } from './context.js';
import type { Payload } from './generated/payload.js';
import { showGraph } from './graph/view.js';
import { showTensor } from './tensor/view.js';

type Contents = { [Each in Payload as Each['kind']]: Each['content'] };
type Views = {
  [Kind in keyof Contents]?: (content: Contents[Kind], context: Context) => HTMLElement;
};

const VIEWS: Views = {
  tensor: (tensor, context) => showTensor(tensor, context, ''),
  graph: showGraph,
};

export function show<Kind extends keyof Contents>(
  payload: { kind: Kind; content: Contents[Kind] },
  context: Context,
): HTMLElement | null {
  return VIEWS[payload.kind]?.(payload.content, context) ?? null;
}

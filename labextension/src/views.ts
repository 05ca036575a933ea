/** The table from the kind of a payload to its view. */
import { showCollection } from './collection/view.js';
import { showComparison } from './comparison/view.js';
import type { Context } from './context.js';
import type { Payload } from './generated/payload.js';
import { showGraph } from './graph/view.js';
import { showProbe } from './probe/view.js';
import { showReport } from './report/view.js';
import { showTensor } from './tensor/view.js';

type Contents = { [Each in Payload as Each['kind']]: Each['content'] };
type Views = {
  [Kind in keyof Contents]: (content: Contents[Kind], context: Context) => HTMLElement;
};

const VIEWS: Views = {
  collection: showCollection,
  comparison: showComparison,
  tensor: (tensor, context) => showTensor(tensor, context, ''),
  graph: showGraph,
  probe: showProbe,
  report: (report, context) => showReport(report, context, show),
};

export function show<Kind extends keyof Contents>(
  payload: { kind: Kind; content: Contents[Kind] },
  context: Context,
): HTMLElement {
  return VIEWS[payload.kind](payload.content, context);
}

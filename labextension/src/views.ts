/** The table from the kind of a payload to its view. */
import { upgradedComparison } from './comparison/upgrade.js';
import type { Context } from './context.js';
import type { Payload } from './generated/payload.js';
import { showGraph } from './graph/view.js';
import { showProbe } from './probe/view.js';
import { upgradedCollection } from './report/upgrade.js';
import { showReport } from './report/view.js';
import { showTensor } from './tensor/view.js';

type Contents = { [Each in Payload as Each['kind']]: Each['content'] };
type Views = {
  [Kind in keyof Contents]: (content: Contents[Kind], context: Context) => HTMLElement;
};

const VIEWS: Views = {
  collection: (collection, context) => showReport(upgradedCollection(collection), context, show),
  comparison: (comparison, context) => showReport(upgradedComparison(comparison), context, show),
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

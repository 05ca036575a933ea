/** The view of a run: its findings, its strip, and its program with the values on it. */
import type { Context } from '../context.js';
import { type Child, el, set } from '../dom.js';
import type { Probe, ProbeExhibit, ProbeFinding } from '../generated/payload.js';
import { Explorer } from '../graph/explorer.js';
import { highlighted } from '../graph/highlight.js';
import { item, readProgram } from '../graph/program.js';
import type { Session } from '../graph/session.js';
import { framed, lazyDetails, showInnerTensor } from '../graph/view.js';
import { showSelectedValue } from './opened.js';
import { showStrip } from './strip.js';
import { alarmOf, Values } from './values.js';

export function showProbe(probe: Probe, context: Context): HTMLElement {
  const { graph, verdict, findings, strip, opensValues } = probe;
  const program = readProgram(graph);
  const explorer = new Explorer(program, {
    title: graph.title ?? 'probe',
    valuesOf: () => null,
    overlay: new Values(program, probe),
  });
  return el(
    'div',
    'probe',
    verdict && el('div', 'line strong', verdict),
    findings.map(finding => showFinding(finding, explorer.session, context)),
    strip && showStrip(strip, explorer.session),
    framed(graph, [
      explorer.node,
      opensValues && context.link.hasTransport && showSelectedValue(explorer.session, context),
    ]),
  );
}

function showFinding(finding: ProbeFinding, session: Session, context: Context): HTMLElement {
  const { label, culprit, explanation, source, consequence, exhibits = [] } = finding;
  const alarm = alarmOf(finding.tone);
  const statement =
    finding.statement === undefined ? null : item(session.program.statements, finding.statement);
  const shown = () =>
    el(
      'div',
      'exhibits',
      exhibits.map(each => showExhibit(each, context)),
    );
  const values = alarm && exhibits.length > 0 && lazyDetails('values', finding.open, shown);
  const link = el('button', 'link', el('span', alarm ? 'strong' : '', culprit));
  set(link, { type: 'button', title: 'Show this op and its values' });
  link.addEventListener('click', () => {
    if (values) {
      values.open = true;
    }
    session.goTo(statement ? { statement } : {});
  });
  const headline = [' ', statement || values ? link : culprit, explanation && `; ${explanation}`];
  if (!alarm) {
    return el('div', 'line faint', `${label}:`, headline);
  }
  return el(
    'div',
    `finding finding-${alarm}`,
    el('div', 'line', el('span', `badge ${alarm}`, `${label}:`), headline),
    source && el('div', 'line', highlighted(source)),
    consequence && el('div', 'line', consequence),
    values,
  );
}

function showExhibit({ role, name, tensor, summary }: ProbeExhibit, context: Context): Child {
  return el(
    'div',
    tensor?.opens ? 'exhibit' : 'exhibit exhibit-small',
    el('div', 'line', role && el('span', 'faint', `${role} `), el('span', 'strong', name)),
    tensor ? showInnerTensor(tensor, context) : el('div', 'line', summary),
  );
}

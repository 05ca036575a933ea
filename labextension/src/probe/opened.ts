/** The tensor of the selected line or node of a recorded run, fetched from the kernel. */
import type { Context } from '../context.js';
import { el, fill } from '../dom.js';
import type { Session } from '../graph/session.js';
import { latestOnly, Remote } from '../tensor/remote.js';
import { showTensor } from '../tensor/view.js';
import { resultsOf } from './values.js';

export function showSelectedValue(session: Session, context: Context): HTMLElement {
  const panel = el('div', 'opened-value');
  const inTurn = latestOnly();
  let shown: number | undefined;
  session.on('select', () => {
    const { fold, statement, variable } = session.selection;
    const last = statement ?? (fold && session.program.statements[fold.stop - 1]);
    const chosen = variable ?? (last && resultsOf(last)[0]);
    if (chosen?.id === shown) {
      return;
    }
    shown = chosen?.id;
    if (!chosen) {
      fill(panel);
      return;
    }
    const remote = new Remote(context.link, String(chosen.id));
    // The old tensor's room is kept until the new one has come, so that the page does not jump.
    panel.style.minHeight = `${panel.offsetHeight}px`;
    fill(panel, remote.status);
    inTurn(async () => {
      const tensor = await remote.ask('tensor', {});
      if (shown === chosen.id && tensor) {
        const name = el('div', 'line strong', chosen.name);
        fill(panel, name, showTensor(tensor, { ...context, text: '' }, remote.key));
      }
      panel.style.minHeight = '';
    });
  });
  return panel;
}

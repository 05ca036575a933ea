/** The strip of magnitudes or errors along a run. A bar leads to its op, and shows where the selection is. */
import { type Child, el, mark } from '../dom.js';
import type { ProbeBar, ProbeStrip } from '../generated/payload.js';
import { item } from '../graph/program.js';
import type { Session } from '../graph/session.js';
import { ARROWS, onKeys } from '../keys.js';
import { tipOnHover } from '../tooltip.js';
import { formatCount } from '../words.js';
import { alarmOf } from './values.js';

/** Of a payload that has none of its own. */
const CAPTION = 'greatest magnitude along the run, log scale';
const WIDEST_BAR = 14;
const KINDS = {
  forward: 'forward',
  backward: 'backward',
  inf: 'inf',
  nan: 'NaN',
  marked: 'first divergence',
};

export function showStrip(strip: ProbeStrip, session: Session): Child {
  const { bars, bottom, top, atCeiling, caption = CAPTION } = strip;
  const statements = bars.map(bar => item(session.program.statements, bar.statement));
  const slots = bars.map(bar => {
    const column = el('div', `magnitude-${kindOf(bar)}`);
    column.style.height = `${100 * (alarmOf(bar.tone) ? 1 : bar.height)}%`;
    return el('div', 'magnitude', column);
  });
  const plot = el('div', atCeiling ? 'magnitudes ceiling' : 'magnitudes', slots);
  plot.style.maxWidth = `min(768px, ${WIDEST_BAR * bars.length}px)`;

  let current = -1;
  const under = ({ target }: Event) => slots.findIndex(slot => slot.contains(target as Node));
  const visit = (at: number) => {
    if (at in bars) {
      current = at;
      session.goTo({ statement: statements[at] });
    }
  };
  plot.addEventListener('click', event => visit(under(event)));
  onKeys(plot, `The ${caption}. Left and right step through it.`, ({ key }) => {
    const across = ARROWS[key]?.[1] ?? 0;
    visit(across ? current + across : -1);
    return across !== 0;
  });
  tipOnHover(plot, event => {
    const at = under(event);
    return at in bars && describe(bars[at], statements[at].brief, statements[at].module);
  });
  session.on('select', () => {
    const at = session.selection.statement?.at;
    // The bars of one gap share its statement.
    if (statements[current]?.at !== at || at === undefined) {
      const distances = statements.map(statement => Math.abs(statement.at - (at ?? NaN)));
      current = distances.indexOf(Math.min(...distances));
    }
    slots.forEach((slot, number) => mark(slot, 'selected', number === current));
  });

  const ticks = el('div', 'magnitude-ticks', el('div', '', top), el('div', '', bottom));
  return el('div', 'run-strip', el('div', 'magnitude-plot', plot, ticks), legend(caption, bars));
}

function kindOf({ tone, backward, marked }: ProbeBar): keyof typeof KINDS {
  return marked ? 'marked' : (alarmOf(tone) ?? (backward ? 'backward' : 'forward'));
}

function describe({ ops, peak, tone }: ProbeBar, code: string, module: string): Child {
  const alarm = alarmOf(tone);
  const said = [peak && `peak ${peak}`, alarm && KINDS[alarm]].filter(Boolean).join(', ');
  const among = ops > 1 && el('span', 'faint', ` in ${formatCount(ops, 'op')}`);
  return [el('div', '', el('b', '', said), among), el('div', '', code), el('div', 'faint', module)];
}

function legend(caption: string, bars: ProbeBar[]): HTMLElement {
  const present = new Set<string>(bars.map(kindOf));
  if (!bars.some(bar => bar.backward)) {
    present.delete('forward');
  }
  const keys = Object.entries(KINDS).filter(([kind]) => present.has(kind));
  const swatches = keys.map(([kind, name]) => [
    el('span', `magnitude-key magnitude-${kind}`),
    name,
  ]);
  return el('div', '', caption, swatches);
}

/** The strip of magnitudes or errors along a run. A bar leads to its op. */
import { type Child, el, mark } from '../dom.js';
import type { ProbeBar, ProbeStrip } from '../generated/payload.js';
import { item } from '../graph/program.js';
import type { Session } from '../graph/session.js';
import { ARROWS, onKeys } from '../keys.js';
import { tipOnHover } from '../tooltip.js';
import { formatCount } from '../words.js';
import { alarmOf } from './values.js';

/** Of a "probe" payload that has none of its own. */
const CAPTION = 'greatest magnitude along the run, log scale';
const WIDEST_BAR = 14;
const KINDS = {
  forward: 'forward',
  backward: 'backward',
  inf: 'inf',
  nan: 'NaN',
  marked: 'first divergence',
};

interface Chart<Bar> {
  caption: string;
  bottom: string;
  top: string;
  atCeiling?: boolean;
  bars: (Bar & { kind: string; height: number; tip: Child })[];
  legend: { kind: string; name: string }[];
}

export function showStripBlock(
  strip: Chart<{ query: string }>,
  find: (query: string) => void,
): HTMLElement {
  return draw(strip, bar => find(bar.query)).node;
}

/** That of a "probe" payload, which also shows where the selection is. */
export function showStrip(strip: ProbeStrip, session: Session): Child {
  const bars = strip.bars.map(bar => {
    const statement = item(session.program.statements, bar.statement);
    const tip = describe(bar, statement.brief, statement.module);
    return { kind: kindOf(bar), height: alarmOf(bar.tone) ? 1 : bar.height, tip, statement };
  });
  const present = new Set<string>(bars.map(bar => bar.kind));
  const legend = Object.entries(KINDS)
    .filter(([kind]) => present.has(kind) && (kind !== 'forward' || present.has('backward')))
    .map(([kind, name]) => ({ kind, name }));
  const chart = draw({ caption: CAPTION, ...strip, bars, legend }, ({ statement }) =>
    session.goTo({ statement }),
  );
  session.on('select', () => {
    const at = session.selection.statement?.at;
    // The bars of one gap share its statement.
    if (bars[chart.selected()]?.statement.at !== at || at === undefined) {
      const distances = bars.map(bar => Math.abs(bar.statement.at - (at ?? NaN)));
      chart.select(distances.indexOf(Math.min(...distances)));
    }
  });
  return chart.node;
}

function draw<Bar>(chart: Chart<Bar>, goTo: (bar: Bar) => void) {
  const { bars, bottom, top, atCeiling, caption, legend } = chart;
  const colourOf = (kind: string) => `magnitude-${kind in KINDS ? kind : 'forward'}`;
  const slots = bars.map(bar => {
    const column = el('div', colourOf(bar.kind));
    column.style.height = `${100 * bar.height}%`;
    return el('div', 'magnitude', column);
  });
  const plot = el('div', atCeiling ? 'magnitudes ceiling' : 'magnitudes', slots);
  plot.style.maxWidth = `min(768px, ${WIDEST_BAR * bars.length}px)`;

  let current = -1;
  const select = (at: number) => {
    current = at;
    slots.forEach((slot, number) => mark(slot, 'selected', number === at));
  };
  const under = ({ target }: Event) => slots.findIndex(slot => slot.contains(target as Node));
  const visit = (at: number) => {
    if (at in bars) {
      select(at);
      goTo(bars[at]);
    }
  };
  plot.addEventListener('click', event => visit(under(event)));
  onKeys(plot, `The ${caption}. Left and right step through it.`, ({ key }) => {
    const across = ARROWS[key]?.[1] ?? 0;
    visit(across ? current + across : -1);
    return across !== 0;
  });
  tipOnHover(plot, event => bars[under(event)]?.tip);

  const ticks = el('div', 'magnitude-ticks', el('div', '', top), el('div', '', bottom));
  const keys = legend.map(({ kind, name }) => [
    el('span', `magnitude-key ${colourOf(kind)}`),
    name,
  ]);
  const figure = el('div', 'magnitude-plot', plot, ticks);
  const node = el('div', 'run-strip', figure, el('div', '', caption, keys));
  return { node, select, selected: () => current };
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

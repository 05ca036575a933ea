/** Puts the values of a run on its program. */
import { type Child, el } from '../dom.js';
import type { Probe, ProbeFinding, ProbeReading } from '../generated/payload.js';
import {
  contains,
  item,
  moduleWithin,
  place,
  type Program,
  type Span,
  type Statement,
  type Variable,
} from '../graph/program.js';
import type { Flag, Overlay } from '../graph/session.js';

/** Of a payload that has none of its own. */
const HEADINGS = ['type', 'min … max', 'mean ± std'];
const WIDEST = [26, 22, 26];
const NOUNS = { nan: 'NaN', inf: 'inf' };

/** An error is as red as a NaN. */
export function alarmOf(tone: string | undefined): Flag['tone'] | undefined {
  return tone === 'nan' || tone === 'error' ? 'nan' : tone === 'inf' ? 'inf' : undefined;
}

export class Values implements Overlay {
  readonly focus?: Statement;
  private readonly readings: ProbeReading[];
  private readonly headings: string[];
  private readonly culprits: [Statement, Pick<ProbeFinding, 'label' | 'tone'>][];
  private readonly widths: number[];

  constructor(
    private readonly program: Program,
    { readings, findings, headings = HEADINGS, mark }: Probe,
  ) {
    this.headings = WIDEST.map((_, at) => headings[at] ?? '');
    this.readings = program.variables.map(({ id }) => item(readings, id));
    const marks = mark ? [{ ...mark, tone: 'nan' }] : findings;
    this.culprits = marks.flatMap(finding =>
      finding.statement !== undefined && alarmOf(finding.tone)
        ? [[item(program.statements, finding.statement), finding]]
        : [],
    );
    this.focus = this.culprits[0]?.[0];
    const rows = [
      this.headings,
      ...program.statements.flatMap(s => s.defines.map(v => this.texts(v))),
    ];
    this.widths = WIDEST.map((most, at) =>
      Math.min(
        rows.reduce((widest, row) => Math.max(widest, row[at].length), 0),
        most,
      ),
    );
  }

  heading(): Child {
    return this.columns(this.headings);
  }

  remark(statement: Statement): string {
    const before = this.program.statements[statement.at - 1];
    const said = sourceOf(statement);
    return before?.fold === statement.fold && said === sourceOf(before) ? '' : said;
  }

  beside(span: Span, variable?: Variable): Child {
    const flag = variable ? undefined : this.flag(span);
    const last = this.program.statements[span.stop - 1];
    const shown = variable ?? (last.keyword === 'def' ? undefined : this.worst(resultsOf(last)));
    const failed = this.culprits.some(([at, { tone }]) => at === last && tone === 'error');
    return [
      flag?.origin && el('span', 'culprit', el('span', `badge ${flag.tone}`, flag.text)),
      shown
        ? this.columns(this.texts(shown), this.readings[shown.id])
        : failed && el('span', 'columns strong', last.uses.map(use => use.type).join(', ')),
    ];
  }

  flag(span: Span, variable?: Variable): Flag | undefined {
    const culprit = !variable && this.culprits.find(([{ at }]) => contains(span, at))?.[1];
    if (culprit) {
      return { text: culprit.label, tone: alarmOf(culprit.tone) ?? 'nan', origin: true };
    }
    const statements = this.program.statements.slice(span.start, span.stop);
    const worst = variable ?? this.worst(statements.flatMap(resultsOf));
    const { tone: said, flaws } = (worst && this.readings[worst.id]) ?? {};
    const tone = alarmOf(said);
    return tone && { tone, text: (statements.length === 1 && flaws) || NOUNS[tone] };
  }

  heat({ stop }: Span, variable?: Variable): number | undefined {
    const shown = variable ?? resultsOf(this.program.statements[stop - 1])[0];
    return this.readings[shown?.id]?.heat;
  }

  summary({ id }: Variable): Child {
    const { range, spread, flaws, tone, error, counterpart } = this.readings[id] ?? {};
    if (error) {
      const against = counterpart && [el('span', 'faint', ' against '), counterpart];
      return [el('span', 'faint', 'error '), error, against];
    }
    const alarm = alarmOf(tone);
    const counts = flaws && ['  ', el('span', alarm ? `badge ${alarm}` : '', flaws)];
    return [range, spread && [el('span', 'faint', '  mean '), spread], counts];
  }

  /** NaN and inf take the place of the mean, which says little beside them. */
  private texts({ id, type }: Variable): string[] {
    const { range = '', spread = '', flaws, error, counterpart = '' } = this.readings[id];
    return error ? [type, error, counterpart] : [type, range, flaws ?? spread];
  }

  private columns(texts: string[], { tone, flaws, heat }: ProbeReading = {}): HTMLElement {
    const [type, middle, last] = texts.map((text, at) => text.padEnd(this.widths[at]));
    const alarm = alarmOf(tone);
    const tinted = el('span', '', middle);
    if (heat) {
      tinted.style.background = `rgba(var(--tv-positive), ${0.45 * heat})`;
    }
    const third = el('span', alarm ? `flaws-${alarm}` : flaws ? '' : 'optional-column', last);
    return el('span', 'columns', type, '  ', tinted, '  ', third, ' ');
  }

  private worst(variables: Variable[]): Variable | undefined {
    const having = (tone: string) => variables.find(({ id }) => this.readings[id].tone === tone);
    return having('nan') ?? having('inf') ?? variables[0];
  }
}

export function resultsOf({ keyword, uses, defines }: Statement): Variable[] {
  return keyword === 'return' ? uses : defines;
}

function sourceOf(statement: Statement): string {
  const { source } = statement;
  const where = [moduleWithin(statement), source && place(source)].filter(Boolean).join(' · ');
  return `${where}  ${source?.text ?? ''}`.trim();
}

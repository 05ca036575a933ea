"""A probe as JSON: its program, a reading for each symbol, its findings and its strip."""

from __future__ import annotations

from ...graphs.wrap import INDENT
from ...options import Options
from ...runs.reading import Reading
from ...runs.snapshot import Bar, Finding, OperandSnapshot, RunSnapshot
from ..graph.payload import NO_SOURCES, fitted, graph_payload
from ..payload import Json, present
from ..statistics import format_statistic
from ..tensor.layout import lay_out_tensor
from ..tensor.payload import to_payload as tensor_payload
from . import phrases
from .document import ProbeDocument
from .html import exhibit_options, is_compact, to_html
from .rows import tones_of
from .strip import Scale, power_text, scale_of, top_text
from .text import to_text


def to_payload(document: ProbeDocument) -> Json | None:
    snapshot, options = document.snapshot, document.options
    run = {
        "readings": list(map(_reading, snapshot.readings, tones_of(snapshot))),
        "findings": [_finding(finding, snapshot, options) for finding in snapshot.findings],
        **present(verdict=snapshot.is_calm and phrases.headline(snapshot), strip=_strip(snapshot)),
    }
    return fitted(
        lambda sources: {"graph": _graph(snapshot, options, sources), **run},
        lambda: [to_text(document), to_html(document)],
    )


def _graph(snapshot: RunSnapshot, options: Options, sources: bool) -> Json:
    """The program in a run's words: what is left out of it was still checked."""
    graph = graph_payload(snapshot.graph, options, sources=sources)
    for number, statement in enumerate(snapshot.graph.statements):
        if statement.omitted:
            comment = f"{INDENT * statement.depth}# {phrases.gap_text(snapshot, number)}"
            graph["statements"][number]["code"] = [comment]
    title, *facts = phrases.fact_phrases(snapshot)
    notes = phrases.closing_notes(snapshot) + ([] if sources else [NO_SOURCES])
    return graph | {"title": title, "facts": facts, "notes": notes}


def _reading(reading: Reading, tone: str) -> Json:
    return present(
        range=phrases.range_text(reading),
        spread=phrases.spread_text(reading),
        flaws=", ".join(text for _, text in phrases.flaw_texts(reading)),
        tone=tone,
    )


def _finding(finding: Finding, snapshot: RunSnapshot, options: Options) -> Json:
    output = "" if finding.how == "brought" else "output"
    exhibits = [
        *(_exhibit("input", exhibit, options) for exhibit in finding.inputs),
        *(_exhibit(output, exhibit, options) for exhibit in finding.outputs),
    ]
    said = {
        "tone": finding.kind,
        "label": phrases.label(finding),
        "culprit": phrases.culprit(finding),
    }
    return said | present(
        explanation=phrases.explanation(finding),
        consequence=phrases.consequence(finding, snapshot).strip(),
        source=finding.location and finding.location.text,
        statement=finding.statement,
        exhibits=exhibits,
        open=is_compact(finding, snapshot),
    )


def _exhibit(role: str, exhibit: OperandSnapshot, options: Options) -> Json:
    tensor = exhibit.snapshot and tensor_payload(
        lay_out_tensor(exhibit.snapshot, exhibit_options(options))
    )
    summary = None if tensor else f"{exhibit.type} {phrases.reading_text(exhibit.reading)}"
    return {"name": exhibit.name} | present(role=role, tensor=tensor, summary=summary)


def _strip(snapshot: RunSnapshot) -> Json | None:
    scale = scale_of(snapshot)
    if scale is None:
        return None
    return {
        "bars": [_bar(bar, scale) for bar in snapshot.strip],
        "bottom": power_text(scale.low),
        "top": top_text(scale, snapshot),
        **present(atCeiling=scale.at_ceiling),
    }


def _bar(bar: Bar, scale: Scale) -> Json:
    return {
        "ops": bar.stop - bar.start,
        "height": round(scale.share(bar.peak), 2),
        "statement": bar.statement,
    } | present(
        peak=bar.peak is not None and format_statistic(bar.peak, 3),
        tone="nan" if bar.nan else "inf" if bar.inf else "",
        backward=bar.backward,
    )

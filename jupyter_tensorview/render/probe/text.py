"""A probe as text: the findings, the strip, and the program with its values in comments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from textwrap import indent

from ...options import Options
from ...runs.snapshot import Finding, OperandSnapshot, RunSnapshot
from ..statistics import alarms_of
from ..tensor.layout import lay_out_tensor
from ..tensor.text import to_text as tensor_text
from ..words import printable, printable_lines
from . import phrases
from .document import ProbeDocument
from .rows import Code, Group, Row, Summary, rows_of
from .strip import strip_text

_INDENT = "  "
#: Comments line up after the longest statement that is no longer than this.
_CODE_COLUMN = 56
_FEW_DIGITS = 16


def to_text(document: ProbeDocument) -> str:
    snapshot, options = document.snapshot, document.options
    lines = []
    if snapshot.is_calm:
        lines.append(phrases.headline(snapshot))
    for finding in snapshot.findings:
        lines += _finding(finding, snapshot, options)
    strip = strip_text(snapshot)
    lines += ["", *strip] if strip else []
    lines += ["", f"# {', '.join(phrases.fact_phrases(snapshot))}"]
    pairs = [*_program(rows_of(snapshot), "", options)]
    width = max((len(c) for c, remark in pairs if remark and len(c) <= _CODE_COLUMN), default=0)
    lines += [f"{code:<{width}}  # {remark}" if remark else code for code, remark in pairs]
    lines += [f"# {note}" for note in phrases.closing_notes(snapshot)]
    return printable_lines("\n".join(lines))


def _finding(finding: Finding, snapshot: RunSnapshot, options: Options) -> list[str]:
    heading = "; ".join(filter(None, [phrases.title(finding), phrases.explanation(finding)]))
    if finding.kind == "mask":
        return [heading]
    details = [finding.location.text if finding.location else ""]
    if finding.kind != "error":
        details += [_exhibit("in ", exhibit, options) for exhibit in finding.inputs]
        role = "out" if finding.how != "brought" else ""
        details += [_exhibit(role, exhibit, options) for exhibit in finding.outputs]
    details.append(phrases.consequence(finding, snapshot).strip())
    return [heading, *(indent(detail, _INDENT) for detail in details if detail)]


def _exhibit(role: str, exhibit: OperandSnapshot, options: Options) -> str:
    reading, snapshot = exhibit.reading, exhibit.snapshot
    lead = f"{role} {exhibit.name}: {exhibit.type}".lstrip()
    if snapshot and not snapshot.elided and reading.size <= _FEW_DIGITS:
        digits = tensor_text(
            lay_out_tensor(snapshot, Options(precision=options.precision, trailer="off"))
        )
        return f"{lead}, {digits}" if "\n" not in digits else f"{lead}\n{indent(digits, '    ')}"
    if exhibit.statistics is None:
        return f"{lead}, {phrases.reading_text(reading)}"
    facts = [phrases.range_text(reading), phrases.spread_text(reading)]
    return ", ".join(
        filter(None, [lead, *facts, *map(str, alarms_of(exhibit.statistics, "float"))])
    )


def _program(rows: Sequence[Row], margin: str, options: Options) -> Iterator[tuple[str, str]]:
    """Each line as its code and its comment. Text cannot be clicked, so a threshold unfolds it."""
    for row in rows:
        if isinstance(row, Code):
            mark = f"◀ {phrases.label(row.finding)}" if row.finding else ""
            remark = _INDENT.join(filter(None, [_summary(row.summary), mark]))
            if row.finding and row.finding.kind == "error" and row.finding.inputs:
                remark += f": {', '.join(given.type for given in row.finding.inputs)}"
            yield margin + row.text, remark
        elif isinstance(row, Group):
            name = ": ".join(filter(None, [printable(row.name), row.note]))
            if row.open or options.threshold is not None:
                yield f"{margin}▾ {name}", ""
                yield from _program(row.rows, margin + _INDENT, options)
            else:
                yield f"{margin}▸ {name}", _summary(row.summary)
        else:
            yield f"{margin}# {row.text}", ""


def _summary(summary: Summary | None) -> str:
    if summary is None:
        return ""
    return f"{summary.type} {phrases.reading_text(summary.reading)}".strip()

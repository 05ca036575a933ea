"""The program of the actual run, with the error of each value and a strip of those errors."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...document.report import Embedded, ReportBlock
from ...document.words import format_count
from ...options import Options
from ..probe.display.document import CodeRow, ProbeDocument, ValueSummary
from ..probe.display.layout import lay_out_program, payload_room
from ..probe.display.rows import ProgramRows, columns_of
from ..probe.display.strip import lay_out_strip
from ..probe.program import ProgramListing
from ..probe.snapshot import Bar, RunSnapshot
from ..probe.strip import MOST_BARS
from ..values.model import KeptRun
from ..values.replay import list_ops

LABEL = "First divergence"
_HEADINGS = ("type", "error", "against")
#: The comparison of the two values takes about as much room as this many tensors.
_PICTURES = 8
_LONGEST_KEY, _LONGEST_OP = 26, 12


@dataclass(frozen=True)
class ValueDistance:
    error: float
    #: The key of its counterpart in the expected run.
    counterpart: str


@dataclass(frozen=True)
class AnnotatedProgram:
    #: Its strip holds errors in place of magnitudes.
    run: RunSnapshot
    #: One for each symbol of the program.
    errors: tuple[ValueDistance | None, ...]
    #: The statement of the op to blame, and the position of its bar in the strip.
    statement: int | None
    bar: int | None


def annotate_program(
    run: KeptRun,
    errors: Mapping[int, ValueDistance],
    points: Sequence[tuple[int, float]],
    blamed: int | None,
) -> tuple[AnnotatedProgram, Sequence[int | None]]:
    """The program, and for each of its symbols an index of the run's values.

    Args:
        run: The actual run.
        errors: By index of the run's values.
        points: For the strip, in order: the index of an op, and the error of its result.
        blamed: The index of the op to mark.
    """
    program, listing, symbol_values = list_ops(run, blamed)
    bars = _error_bars(run, listing, points)
    reached = (n for n, bar in enumerate(bars) if blamed is not None and bar.stop > blamed)
    annotated = AnnotatedProgram(
        replace(program, strip=bars),
        tuple(None if value is None else errors.get(value) for value in symbol_values),
        None if blamed is None else listing.statement_of(blamed),
        next(reached, None),
    )
    return annotated, symbol_values


def _error_bars(
    run: KeptRun, listing: ProgramListing, points: Sequence[tuple[int, float]]
) -> tuple[Bar, ...]:
    """Each bar stands for as many matched values as any other, and has their greatest error."""
    step = max(-(-len(points) // MOST_BARS), 1)
    bars = []
    for start in range(0, len(points), step):
        group = points[start : start + step]
        index, error = max(group, key=lambda point: point[1])
        backward = bool(run.ops[index].site.forward)
        peak = None if math.isinf(error) else error
        span = group[0][0], group[-1][0] + 1
        bars.append(Bar(*span, peak, False, peak is None, backward, listing.statement_of(index)))
    return tuple(bars)


def format_error(error: float) -> str:
    """
    >>> [format_error(error) for error in (0.0, 4.4e-7, 0.01234, 1.41, 250.0)]
    ['0', '4e-07', '0.012', '1.4', '2e+02']
    """
    return f"{error:.2g}" if not error or 0.01 <= error < 99.5 else f"{error:.0e}"


def lay_out_annotated_program(snapshot: AnnotatedProgram, options: Options) -> list[ReportBlock]:
    run, statement = snapshot.run, snapshot.statement
    program = lay_out_program(run, options)
    values = _summaries([symbol.type for symbol in program.symbols], snapshot.errors)
    marks = {} if statement is None else {statement: CodeRow("", mark=LABEL, tone="nan")}
    layout = ProgramRows(program, values, marks, unfold_text=options.threshold is not None)
    rows = layout.rows(run.graph.facts.input_count if run.graph.facts else 0)
    omitted = format_count(run.graph.omitted, "op")
    notes = (f"{omitted} not shown, but all were compared",) if run.graph.omitted else ()
    document = ProbeDocument(
        verdict="",
        findings=(),
        strip=lay_out_strip("relative error", run.strip, marked=snapshot.bar),
        program=replace(program, notes=notes, payload_room=payload_room(rows, _PICTURES)),
        values=values,
        rows=rows,
        columns=columns_of(_HEADINGS, rows),
        mark=None if statement is None else (statement, LABEL),
        opens_values=True,
    )
    return [Embedded(document)]


def _summaries(
    types: Sequence[str], errors: Sequence[ValueDistance | None]
) -> tuple[ValueSummary, ...]:
    """The heat runs over at least three decades, so that rounding alone stays pale."""
    decades = [math.log10(each.error) for each in errors if each and 0 < each.error < math.inf]
    is_any_exact = any(each and each.error == 0 for each in errors)
    low = min(decades, default=0.0) - (2 if is_any_exact else 0)
    span = max(max(decades, default=0.0) - low, 3.0)
    return tuple(
        ValueSummary(
            type,
            error=format_error(each.error),
            counterpart=_brief(each.counterpart),
            heat=min((math.log10(each.error) - low) / span, 1.0) if each.error else 0.0,
        )
        if each
        else ValueSummary(type)
        for type, each in zip(types, errors, strict=True)
    )


def _brief(key: str) -> str:
    """The end of a module's path says most, and the start of an op's name."""
    module, slash, op = key.rpartition("/") if "/" in key else (key, "", "")
    key = module + slash + (op if len(op) <= _LONGEST_OP else f"{op[: _LONGEST_OP - 1]}…")
    return key if len(key) <= _LONGEST_KEY else f"…{key[1 - _LONGEST_KEY :]}"

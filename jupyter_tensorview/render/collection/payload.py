"""A collection as data for the extension. ``schema/collection.json`` describes it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ...collections.snapshot import CollectionSnapshot, Entry, Gap, Group, PlainRow, Row, Totals
from ...options import Options
from ..payload import Json, Line, linked, phrase, present, spaced
from ..tensor.payload import fits, tensor_payload
from ..words import printable, printable_lines
from . import phrases
from .document import CollectionDocument

#: A longer table starts with only the first of its groups open.
_OPEN_LINES = 40


def to_payload(document: CollectionDocument) -> Json:
    collection, options = document.snapshot, document.options
    title = phrases.figures(collection.lines, options)[0].split()
    columns = [
        *({"title": name} for name in ("path", "shape", "dtype")),
        {"title": "bytes", "figures": True},
        *({"title": name, "figures": len(title) > 1} for name in title),
    ]
    entries = _Entries(collection, options).of(collection.entries)
    more = phrases.more_problems(collection)
    problems = [*map(_problem, collection.problems), more and {"line": [phrase(more, "faint")]}]
    return present(
        title=_summary(
            collection.type_name, phrases.headline(collection, options), collection.totals
        ),
        problems=list(filter(None, problems)),
        table={"columns": columns, "entries": list(entries)},
        structure=collection.structure and printable_lines(collection.structure),
    )


def _summary(name: str, facts: Iterable[str], totals: Totals) -> Line:
    said = phrase(" · ".join(filter(None, facts)), "faint")
    return spaced(phrase(name, "strong"), said, *map(_badge, phrases.total_alarms(totals)))


def _tone(alarm: phrases.Alarm) -> str:
    return "NaN" if alarm.is_nan else "inf"


def _badge(alarm: phrases.Alarm) -> Json | str:
    return phrase(alarm.label, _tone(alarm))


def _problem(entry: Row | PlainRow) -> Json:
    line: Line = [phrase(entry.path, "strong")]
    for alarm in phrases.alarms(entry):
        where = alarm.where and f" {alarm.where}"
        # The kernel holds the tensor and not its gradient.
        line += [" ", _badge(alarm), *([where] if alarm.label.endswith("grad") else linked(where))]
    return {"line": line, **({"key": entry.path} if isinstance(entry, Row) else {})}


class _Entries:
    def __init__(self, collection: CollectionSnapshot, options: Options) -> None:
        self.options = options
        self.all_open = len(collection.lines) <= _OPEN_LINES
        self.with_device = phrases.has_several_devices(collection)
        self.figures = phrases.figures(collection.lines, options)[1]

    def of(self, entries: Sequence[Entry]) -> Iterator[Json]:
        first = next((entry for entry in entries if isinstance(entry, Group)), None)
        for entry in entries:
            if isinstance(entry, Gap):
                yield {"summary": _summary("", [phrases.gap_text(entry)], entry.totals)}
            elif isinstance(entry, Group):
                facts = [entry.type_name, *phrases.size_phrases(entry.totals)]
                yield present(
                    summary=_summary(entry.path, facts, entry.totals),
                    entries=list(self.of(entry.entries)),
                    open=self.all_open or entry is first,
                )
            else:
                yield self._line(entry)

    def _line(self, entry: Row | PlainRow) -> Json:
        worst = max(phrases.alarms(entry), key=lambda alarm: alarm.is_nan, default=None)
        marks = worst and {
            "alarm": [phrase(_tone(worst), _tone(worst))],
            "tinted": _tone(worst).lower(),
        }
        if isinstance(entry, PlainRow):
            return {"cells": [printable(entry.path), printable(entry.text)], **(marks or {})}
        return {**self._row(entry), "key": entry.path, **(marks or {})}

    def _row(self, row: Row) -> Json:
        options, metadata, digits = self.options, row.metadata, row.digits
        measured = phrases.has_statistics(row, options)
        figures, histogram = self.figures[row.path], row.histogram if measured else None
        cells = [row.path, *phrases.facts(row), *(figures.split() if measured else [figures])]
        below = digits and phrases.has_digits_below(row, options) and fits(digits)
        return present(
            cells=list(map(printable, cells)),
            order=[None, _rough(metadata.size), None, _rough(metadata.nbytes)],
            counts=histogram and [histogram.below, *histogram.counts, histogram.above],
            remark=printable(", ".join(phrases.notes(row, options, self.with_device))),
            tensor=below and digits and tensor_payload(digits, options, brief=True),
        )


def _rough(count: int | None) -> float | None:
    """A count as a browser will hold it."""
    return count if count is None or count < 2**53 else float(min(count, 2**1000))

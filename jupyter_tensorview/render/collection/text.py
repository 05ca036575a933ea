"""A collection as text: totals, what is wrong, and an aligned table."""

from __future__ import annotations

from dataclasses import replace
from textwrap import indent

from ...collections.snapshot import Gap, PlainRow, Row
from ...options import Options
from ..tensor.layout import lay_out_tensor
from ..tensor.text import to_text as tensor_text
from ..words import printable
from . import phrases
from .columns import fit_columns, text_heading, text_row
from .document import CollectionDocument


def to_text(document: CollectionDocument) -> str:
    collection, options = document.snapshot, document.options
    lines = collection.lines
    with_device = phrases.has_several_devices(collection)
    title, figures = phrases.figures(lines, options)
    rows = [_cells(line, figures, options, with_device) for line in lines]
    titles = ["path", "shape", "dtype", "bytes", title, ""]
    columns = fit_columns(titles, rows, right=["bytes"])
    headline = " · ".join(phrases.headline(collection, options))
    written = [printable(f"{collection.type_name}: {headline}")]
    written += map(_problem, collection.problems)
    written += filter(None, [phrases.more_problems(collection), text_heading(columns)])
    for line, cells in zip(lines, rows, strict=True):
        written.append(text_row(cells, columns))
        if isinstance(line, Row) and line.digits and phrases.has_digits_below(line, options):
            written.append(
                indent(
                    tensor_text(lay_out_tensor(line.digits, replace(options, trailer="off"))), "  "
                )
            )
    return "\n".join(written)


def _problem(line: Row | PlainRow) -> str:
    found = "; ".join(f"{alarm.label} {alarm.where}".rstrip() for alarm in phrases.alarms(line))
    return printable(f"! {line.path}: {found}")


def _cells(
    line: Row | PlainRow | Gap, figures: dict[str, str], options: Options, with_device: bool
) -> list[str]:
    if isinstance(line, PlainRow):
        return [line.path, line.text]
    if isinstance(line, Gap):
        alarms = (alarm.label for alarm in phrases.total_alarms(line.totals))
        return [" · ".join([phrases.gap_text(line), *alarms])]
    said = phrases.notes(line, options, with_device)
    return [line.path, *phrases.facts(line), figures[line.path], ", ".join(said)]

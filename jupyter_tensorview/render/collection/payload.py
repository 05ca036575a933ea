"""A collection as data for the extension. ``schema/collection.json`` describes it."""

from __future__ import annotations

from ..line import Span, line_payload
from ..payload import Json, present
from ..table.payload import table_payload
from ..words import printable_lines
from .document import CollectionDocument


def to_payload(document: CollectionDocument) -> Json:
    problems = [present(line=line_payload(each.line), key=each.key) for each in document.problems]
    if document.more_problems:
        problems.append({"line": line_payload((Span(document.more_problems, "faint"),))})
    return present(
        title=line_payload(document.title),
        problems=problems,
        table=table_payload(document.table),
        structure=document.structure and printable_lines(document.structure),
    )

"""A collection as data for the extension. ``schema/collection.json`` describes it."""

from __future__ import annotations

from ...document.line import Span, line_payload
from ...document.payload import Json, present
from ...document.table.table_payload import table_payload
from ...document.words import printable_lines
from .document import CollectionDocument


def to_payload(document: CollectionDocument) -> Json:
    problems = [present(line=line_payload(each.line), key=each.key) for each in document.problems]
    if document.more_problems:
        problems.append({"line": line_payload((Span(document.more_problems, "faint"),))})
    small = document.small and present(
        blocks=[list(map(line_payload, block)) for block in document.small.blocks],
        summary=line_payload(document.small.summary),
    )
    return present(
        title=line_payload(document.title),
        problems=problems,
        table=table_payload(document.table),
        structure=document.structure and printable_lines(document.structure),
        digits=document.digits and printable_lines(document.digits),
        small=small,
    )

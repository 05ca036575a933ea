"""A comparison as text: the verdict, the facts behind it, and where the mismatches are."""

from __future__ import annotations

from ...document.line import line_text
from ...document.table.table_text import table_lines
from .document import ComparisonDocument


def to_text(document: ComparisonDocument) -> str:
    width = max(len(fact.label) for fact in document.facts)
    lines = [line_text((document.verdict, ": ", document.summary))]
    lines += (line_text((f"{fact.label:<{width}}  ", *fact.line)) for fact in document.facts)
    table = document.pairs or document.mismatches
    return "\n".join([*lines, *(table_lines(table) if table else ())])

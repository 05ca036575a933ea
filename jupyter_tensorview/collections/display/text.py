"""A collection as text: totals, what is wrong, and an aligned table."""

from __future__ import annotations

from ...document.line import line_text
from ...document.table.table_text import table_lines
from ...document.words import printable
from .document import CollectionDocument, Problem


def to_text(document: CollectionDocument) -> str:
    lines = [
        printable(f"{document.type_name}: {document.facts}"),
        *map(_problem, document.problems),
        *filter(None, [document.more_problems]),
        *table_lines(document.table),
    ]
    return "\n".join(lines)


def _problem(problem: Problem) -> str:
    return f"! {printable(problem.path)}: {'; '.join(map(line_text, problem.findings))}"

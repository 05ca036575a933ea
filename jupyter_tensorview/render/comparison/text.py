"""A comparison as text: the verdict, the facts behind it, and where the mismatches are."""

from __future__ import annotations

from collections.abc import Sequence

from ...comparison.snapshot import CollectionComparison
from ..collection.columns import fit_columns, text_heading, text_row
from ..words import printable
from . import phrases
from .document import ComparisonDocument


def to_text(document: ComparisonDocument) -> str:
    comparison = document.snapshot
    facts = list(phrases.facts(comparison))
    width = max(len(fact.label) for fact in facts)
    lines = [": ".join(phrases.verdict(comparison))]
    lines += (f"{fact.label:<{width}}  {fact.text}" for fact in facts)
    if isinstance(comparison, CollectionComparison):
        listed, _ = phrases.split_pairs(comparison)
        rows = [phrases.pair_cells(pair) for pair in listed]
        lines += _table(phrases.PAIR_TITLES, rows, phrases.PAIR_FIGURES)
        lines += filter(None, phrases.left_out(comparison, listed))
    else:
        titles = phrases.ELEMENT_TITLES
        lines += _table(titles, phrases.element_rows(comparison), titles[1:-1])
    return "\n".join(map(printable, lines))


def _table(titles: Sequence[str], rows: list[list[str]], right: Sequence[str]) -> list[str]:
    columns = fit_columns(titles, rows, right)
    return [text_heading(columns), *(text_row(row, columns) for row in rows)] if rows else []

"""A comparison as data for the extension. ``schema/comparison.json`` describes it."""

from __future__ import annotations

from ...document.line import line_payload
from ...document.payload import Json, present
from ...document.table.table_payload import table_payload
from ...document.words import printable
from ...tensors.pictures.picture_payload import figure_payload
from .document import ComparisonDocument, ComparisonFact, ComparisonFigures


def to_payload(document: ComparisonDocument) -> Json:
    return present(
        title=line_payload(document.title),
        facts=list(map(_fact, document.facts)),
        pairs=document.pairs and table_payload(document.pairs),
        pictures=document.figures and _figures(document.figures),
        mismatches=document.mismatches and table_payload(document.mismatches),
        rtol=document.given[0],
        atol=document.given[1],
    )


def _fact(fact: ComparisonFact) -> Json:
    optional = present(alarming=fact.alarming, key=fact.key)
    return {"label": fact.label, "line": line_payload(fact.line), **optional}


def _figures(figures: ComparisonFigures) -> Json:
    return present(
        actual=figure_payload(figures.actual),
        expected=figure_payload(figures.expected),
        error=figure_payload(figures.error),
        kinds=list(figures.kinds),
        names=[name and printable(name) for name in figures.axis_names],
        caption=printable(figures.caption),
        path=figures.path,
    )

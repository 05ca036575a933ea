"""A comparison as static HTML: the verdict, the facts, and both tensors beside their error."""

from __future__ import annotations

from markupsafe import Markup

from ...document import markup
from ...document.line import line_html
from ...document.markup import faint, fold, frame, joined, line, tag
from ...document.table.table_html import table_html
from ...tensors.pictures.picture_html import legend_html, plot_html
from .document import ComparisonDocument, ComparisonFact, ComparisonFigures

_FACT = "padding:0 14px 0 0;text-align:left;vertical-align:top"
_FIGURES = "display:flex;flex-wrap:wrap;align-items:flex-start;gap:8px 20px;margin:6px 0 2px"


def to_html(document: ComparisonDocument) -> Markup:
    pairs, mismatches, figures = document.pairs, document.mismatches, document.figures
    return frame(
        line(line_html(document.title)),
        tag("table", map(_fact, document.facts), style=markup.TABLE),
        line(table_html(pairs)) if pairs else None,
        fold(faint("first mismatches"), table_html(mismatches), open=document.mismatches_open)
        if mismatches
        else None,
        _figures(figures) if figures else None,
    )


def _fact(fact: ComparisonFact) -> Markup:
    label = tag("b", fact.label) if fact.alarming else faint(fact.label)
    style = markup.fill(markup.ALARM, 0.1) if fact.alarming else markup.ROW
    cells = (
        tag("td", label, style=f"{_FACT};white-space:pre"),
        tag("td", line_html(fact.line), style=_FACT),
    )
    return tag("tr", cells, style=style)


def _figures(figures: ComparisonFigures) -> Markup:
    means = figures.actual.means
    panels = [
        ("actual", figures.actual, legend_html(figures.actual, figures.expected)),
        (
            "expected",
            figures.expected,
            faint("on the same scale" + (f"; {means.caption}" if means else "")),
        ),
        ("|actual − expected|", figures.error, legend_html(figures.error)),
    ]
    drawn = (
        tag("div", line(title), plot_html(figure), line(below, style="margin-top:6px"))
        for title, figure, below in panels
    )
    path = figures.path and line(tag("b", figures.path), style="margin-top:8px")
    return joined([path, tag("div", drawn, style=_FIGURES), line(faint(figures.caption))])

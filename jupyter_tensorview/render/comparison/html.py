"""A comparison as static HTML: the verdict, the facts, and both tensors beside their error."""

from __future__ import annotations

from collections.abc import Sequence

from markupsafe import Markup

from ...comparison.snapshot import CollectionComparison, TensorComparison
from ...tensors.metadata import Metadata
from .. import markup
from ..collection.columns import fit_columns, html_heading, html_row, html_table
from ..markup import badge, faint, fold, frame, joined, line, tag
from ..pictures.figure import figure_html
from ..pictures.legend import colour_bar, key
from ..words import printable
from . import phrases
from .document import ComparisonDocument

#: Pixels down and across for each of the three pictures.
_ROOM = (260, 260)
#: For so few values, digits come before pictures.
_SMALL = 64
_FACT = "padding:0 14px 0 0;text-align:left;vertical-align:top"


def to_html(document: ComparisonDocument) -> Markup:
    comparison = document.snapshot
    word, count = phrases.verdict(comparison)
    sign = badge(word) if comparison.mismatched else tag("b", f"✓ {word}")
    facts = tag("table", map(_fact, phrases.facts(comparison)), style=markup.TABLE)
    body = (
        _pairs(comparison) if isinstance(comparison, CollectionComparison) else _details(comparison)
    )
    return frame(line(joined([sign, count], " ")), facts, body)


def _fact(fact: phrases.Fact) -> Markup:
    label = tag("b", fact.label) if fact.alarming else faint(fact.label)
    style = markup.fill(markup.ALARM, 0.1) if fact.alarming else markup.ROW
    cells = (
        tag("td", label, style=f"{_FACT};white-space:pre"),
        tag("td", printable(fact.text), style=_FACT),
    )
    return tag("tr", cells, style=style)


def _details(pair: TensorComparison) -> Markup:
    rows, titles = phrases.element_rows(pair), phrases.ELEMENT_TITLES
    is_small = pair.difference is not None and pair.difference.size <= _SMALL
    first = fold(
        faint("first mismatches"),
        _table(titles, rows, titles[1:-1]),
        open=is_small or not pair.pictures,
    )
    return joined([first if rows else None, _pictures(pair)])


def _pairs(found: CollectionComparison) -> Markup:
    listed, aside = phrases.split_pairs(found)
    differing, matching = phrases.left_out(found, listed)
    pictured = found.pictured
    pictures = _pictures(pictured) if pictured else None
    cut = phrases.left_out(found, aside)[1]
    return joined(
        [
            _pair_table(listed),
            line(faint(differing)) if differing else None,
            fold(
                faint(matching),
                _pair_table(aside),
                line(faint(f"… not listed: {cut}")) if cut else None,
            )
            if matching
            else None,
            line(tag("b", pictured.path), style="margin-top:8px")
            if pictured and pictures
            else None,
            pictures,
        ]
    )


def _pair_table(pairs: Sequence[TensorComparison]) -> Markup | None:
    rows = [phrases.pair_cells(pair) for pair in pairs]
    marked = [pair.mismatched > 0 for pair in pairs]
    return _table(phrases.PAIR_TITLES, rows, phrases.PAIR_FIGURES, marked) if rows else None


def _table(
    titles: Sequence[str], rows: list[list[str]], right: Sequence[str], marked: Sequence[bool] = ()
) -> Markup:
    columns = fit_columns(titles, rows, right)
    # Among rows that are all alike, a tint would single out nothing.
    tinted = marked if any(marked) and not all(marked) else [False] * len(rows)
    written = [
        html_row(
            [*map(printable, row)], columns, markup.fill(markup.ALARM, 0.1) if tint else markup.ROW
        )
        for row, tint in zip(rows, tinted, strict=True)
    ]
    table = html_table([html_heading(columns), *written], columns)
    return tag("div", table, style="margin:4px 0;max-height:36em;overflow:auto")


def _pictures(pair: TensorComparison) -> Markup | None:
    pictures, metadata = pair.pictures, pair.actual
    if pictures is None or not isinstance(metadata, Metadata):
        return None
    grids, error = (pictures.actual.grid, pictures.expected.grid), pictures.error
    barred = error.tiling.rows is not None  # a curve has its values on its axis
    scale, error_scale = pictures.scale, pictures.error_scale
    legend = colour_bar(scale, *grids) if scale and barred else key(*grids)
    erring = error_scale is not None and error_scale.greatest > 0
    error_legend = (
        colour_bar(error_scale, error.grid)
        if error_scale and erring and barred
        else key(error.grid)
    )
    panels = [
        ("actual", pictures.actual, scale, legend),
        ("expected", pictures.expected, scale, faint("on the same scale")),
        ("|actual − expected|", error, error_scale, error_legend),
    ]
    drawn = (
        tag(
            "div",
            line(title),
            figure_html(overview, on, metadata, _ROOM),
            line(below, style="margin-top:6px"),
        )
        for title, overview, on, below in panels
    )
    row = "display:flex;flex-wrap:wrap;align-items:flex-start;gap:8px 20px;margin:6px 0 2px"
    return joined(
        [tag("div", drawn, style=row), line(faint(phrases.caption(error.tiling, metadata)))]
    )

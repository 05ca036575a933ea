"""A comparison as data for the extension. ``schema/comparison.json`` describes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...comparison.snapshot import CollectionComparison, TensorComparison
from ...tensors.metadata import Metadata
from ..payload import Json, linked, phrase, present, spaced
from ..tensor.picture_payload import ROOM, overview_payload
from ..words import printable
from . import phrases
from .document import ComparisonDocument


def to_payload(document: ComparisonDocument) -> Json:
    comparison = document.snapshot
    word, count = phrases.verdict(comparison)
    sign = phrase(word, "nan") if comparison.mismatched else phrase(f"✓ {word}", "strong")
    if isinstance(comparison, CollectionComparison):
        pictured = comparison.pictured
        pictures = pictured and _pictures(pictured)
        body = present(
            pairs=_pairs(comparison),
            pictures=pictured and pictures and {**pictures, "path": pictured.path},
        )
    else:
        body = present(pictures=_pictures(comparison), mismatches=_mismatches(comparison))
    explorable = isinstance(comparison, TensorComparison) and "pictures" in body
    facts = [
        {
            "label": fact.label,
            "line": linked(fact.text) if explorable else [phrase(fact.text)],
            **present(alarming=fact.alarming),
        }
        for fact in phrases.facts(comparison)
    ]
    return {"title": spaced(sign, phrase(count)), "facts": facts, **body}


def _pictures(pair: TensorComparison) -> Json | None:
    pictures, actual, expected = pair.pictures, pair.actual, pair.expected
    if not (pictures and isinstance(actual, Metadata) and isinstance(expected, Metadata)):
        return None
    # On one scale, the levels are whole numbers only if both sides hold nothing else.
    both = actual if actual.kind == expected.kind else replace(actual, kind="float")
    room = ROOM * 2 / 3
    return present(
        actual=overview_payload(pictures.actual, pictures.scale, both, room),
        expected=overview_payload(pictures.expected, pictures.scale, both, room),
        error=overview_payload(pictures.error, pictures.error_scale, both, room),
        kinds=[actual.kind, expected.kind],
        names=[name and printable(name) for name in actual.axis_names],
        caption=printable(phrases.caption(pictures.error.tiling, actual)),
    )


def _mismatches(pair: TensorComparison) -> Json | None:
    titles = phrases.ELEMENT_TITLES
    rows = [_row(cells, titles) for cells in phrases.element_rows(pair)]
    return _table(titles, titles[1:], rows)


def _pairs(found: CollectionComparison) -> Json | None:
    listed, aside = phrases.split_pairs(found)
    differing, matching = phrases.left_out(found, listed)
    cut = phrases.left_out(found, aside)[1]
    entries = [*_rows(listed), *_said(differing)]
    if matching:
        inner = [*_rows(aside), *_said(cut and f"… not listed: {cut}")]
        entries.append(present(summary=[phrase(matching, "faint")], entries=inner))
    return _table(phrases.PAIR_TITLES, phrases.PAIR_FIGURES, entries)


def _rows(pairs: Sequence[TensorComparison]) -> list[Json]:
    # Among rows that are all alike, a tint would single out nothing.
    mixed = not all(pair.mismatched for pair in pairs)
    return [
        _row(phrases.pair_cells(pair), phrases.PAIR_TITLES, mixed and pair.mismatched > 0)
        for pair in pairs
    ]


def _row(cells: Sequence[str], titles: Sequence[str], tinted: bool = False) -> Json:
    """A last column that has no title holds the row's remark."""
    texts = list(map(printable, cells))
    remark = texts.pop() if len(texts) == len(titles) and not titles[-1] else None
    return present(cells=texts, remark=remark, tinted=tinted and "nan")


def _said(text: str | None) -> list[Json]:
    return [{"summary": [phrase(text, "faint")]}] if text else []


def _table(titles: Sequence[str], figures: Sequence[str], entries: list[Json]) -> Json | None:
    columns = [present(title=title, figures=title in figures) for title in titles if title]
    return {"columns": columns, "entries": entries} if entries else None

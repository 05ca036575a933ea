"""A collection as static HTML: totals, what is wrong, and a table that folds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from markupsafe import Markup

from ...collections.snapshot import CollectionSnapshot, Entry, Gap, Group, PlainRow, Row
from ...options import Options
from ...tensors.histogram import Histogram
from ...tensors.snapshot import TensorSnapshot
from .. import markup
from ..markup import Child, badge, faint, fold, frame, joined, line, preformatted, tag
from ..pictures.legend import sparkline
from ..tensor.grid import grid_html
from ..tensor.header import digits_style
from ..tensor.layout import lay_out_tensor
from ..tensor.text import to_text as tensor_text
from ..words import printable
from . import phrases
from .columns import fit_columns, html_heading, html_row, html_table, spaced
from .document import CollectionDocument

#: A longer table starts with only the first of its groups open.
_OPEN_LINES = 40
#: More digits than this are plain text, at a seventh of the bytes, and folded.
_GRID_VALUES = 256
_FEWEST_BINNED = 16
#: Where any path is longer than this, rows leave out the path of their group.
_LONG_PATH = 44
#: In characters.
_SPARKLINE_WIDTH, _BADGE_WIDTH = 9, 5


def to_html(document: CollectionDocument) -> Markup:
    collection, options = document.snapshot, document.options
    sections = _Table(collection, options).sections(collection.entries, heading=True)
    body = tag("div", sections, style="max-height:50em;overflow:auto")
    headline = faint(" · ".join(phrases.headline(collection, options)))
    badges = map(alarm_badge, phrases.total_alarms(collection.totals))
    title = joined([tag("b", collection.type_name), headline, *badges], " ")
    if collection.problems:  # these stay in sight when the table is folded
        shown = [line(title), _problems(collection), fold(faint("entries"), body, open=True)]
    else:
        shown = [fold(title, body, open=True)]
    if collection.structure:
        shown.append(fold(faint("structure"), preformatted(collection.structure)))
    return frame(shown)


def alarm_badge(alarm: phrases.Alarm) -> Markup:
    return badge(alarm.label, _colour(alarm))


def _colour(alarm: phrases.Alarm) -> str:
    return markup.ALARM if alarm.is_nan else markup.INFINITE


def _problems(collection: CollectionSnapshot) -> Markup:
    more = phrases.more_problems(collection)
    style = f"margin:4px 0;padding:1px 8px;border-left:3px solid rgba({markup.NEUTRAL},.5)"
    return tag(
        "div", map(_problem, collection.problems), faint(more) if more else None, style=style
    )


def _problem(entry: Row | PlainRow) -> Markup:
    found = (joined([alarm_badge(alarm), alarm.where], " ") for alarm in phrases.alarms(entry))
    return line(joined([tag("b", entry.path), *found], " "))


def _labels(collection: CollectionSnapshot) -> dict[str, str]:
    """What the first column says, by path."""

    def under(prefix: str, entries: Sequence[Entry]) -> Iterator[tuple[str, str]]:
        for entry in entries:
            if isinstance(entry, Group):
                yield from under(entry.path, entry.entries)
            elif not isinstance(entry, Gap):
                rest = entry.path.removeprefix(prefix)
                yield entry.path, "…" * (rest != entry.path) + rest.removeprefix(".")

    labels = dict(under("", collection.entries))
    is_long = max(map(len, labels), default=0) > _LONG_PATH
    return labels if is_long else {path: path for path in labels}


class _Table:
    def __init__(self, collection: CollectionSnapshot, options: Options) -> None:
        lines = collection.lines
        self.options, self.all_open = options, len(lines) <= _OPEN_LINES
        self.with_device = phrases.has_several_devices(collection)
        title, self.figures = phrases.figures(lines, options)
        self.labels = _labels(collection)
        titles = ["path", "shape", "dtype", "bytes", title, "", ""]
        texts = [self._texts(entry) for entry in lines if not isinstance(entry, Gap)]
        self.columns = fit_columns(titles, texts, right=["bytes"])

    def _texts(self, entry: Row | PlainRow) -> list[str]:
        """What decides the widths of the columns."""
        path = self.labels[entry.path] + " " * _BADGE_WIDTH * bool(phrases.alarms(entry))
        if isinstance(entry, PlainRow):
            return [path, entry.text]
        picture = " " * _SPARKLINE_WIDTH * bool(self._histogram(entry))
        notes = ", ".join(phrases.notes(entry, self.options, self.with_device))
        return [path, *phrases.facts(entry), self.figures[entry.path], picture, notes]

    def _histogram(self, row: Row) -> Histogram | None:
        telling = (row.metadata.size or 0) >= _FEWEST_BINNED
        return row.histogram if telling and phrases.has_statistics(row, self.options) else None

    def sections(self, entries: Sequence[Entry], heading: bool = False) -> Iterator[Markup]:
        """A table for each run of rows, and a fold for each group."""
        if heading:
            yield html_table([html_heading(self.columns)], self.columns)
        first = True
        for are_groups, run in groupby(entries, lambda entry: isinstance(entry, Group)):
            if not are_groups:
                yield html_table([row for entry in run for row in self._rows(entry)], self.columns)
                continue
            for group in run:
                assert isinstance(group, Group)
                yield fold(
                    _summary(group), self.sections(group.entries), open=self.all_open or first
                )
                first = False

    def _rows(self, entry: Entry) -> Iterator[Markup]:
        if isinstance(entry, Gap):
            badges = map(alarm_badge, phrases.total_alarms(entry.totals))
            yield html_row([joined([faint(phrases.gap_text(entry)), *badges], " ")], self.columns)
        elif isinstance(entry, PlainRow):
            yield self._marked(entry, [entry.text])
        elif isinstance(entry, Row):
            yield self._marked(entry, self._cells(entry))
            if entry.digits and phrases.has_digits_below(entry, self.options):
                yield html_row([self._digits(entry.digits)], self.columns)

    def _marked(self, entry: Row | PlainRow, cells: Sequence[Child]) -> Markup:
        """The sign of trouble stands by the path, where a narrow window does not hide it."""
        label, alarms = self.labels[entry.path], phrases.alarms(entry)
        path = printable(label)
        if label != entry.path:
            path = tag("span", path, title=printable(entry.path))
        if not alarms:
            return html_row([path, *cells], self.columns)
        worst = max(alarms, key=lambda alarm: alarm.is_nan)
        sign = badge("NaN" if worst.is_nan else "inf", _colour(worst))
        style = markup.fill(_colour(worst), 0.1)
        return html_row([joined([path, sign], " "), *cells], self.columns, style)

    def _cells(self, row: Row) -> list[Child]:
        _, *facts, figures, _, notes = self._texts(row)
        histogram = self._histogram(row)
        return [*facts, spaced(figures), sparkline(histogram) if histogram else None, notes]

    def _digits(self, digits: TensorSnapshot) -> Markup:
        options, excerpt = replace(self.options, trailer="off"), digits.excerpt
        dense = digits.entries is None and not digits.parts
        if excerpt and excerpt.edges and dense and 0 < excerpt.values.size <= _GRID_VALUES:
            shown = grid_html(excerpt, digits.metadata, digits_style(digits, options))
        else:
            shown = preformatted(tensor_text(lay_out_tensor(digits, options)))
        if digits.elided or (excerpt and excerpt.values.size > _GRID_VALUES):
            shown = fold(faint("corners" if digits.elided else "digits"), shown)
        return tag("div", shown, style="margin:0 0 6px 14px;overflow-x:auto")


def _summary(group: Group) -> Markup:
    facts = [group.type_name, *phrases.size_phrases(group.totals)]
    badges = map(alarm_badge, phrases.total_alarms(group.totals))
    return joined([tag("b", group.path), faint(" · ".join(filter(None, facts))), *badges], " ")

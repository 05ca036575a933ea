"""Lays out a training run: its findings and notes, curves, and maps of layers by steps."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..document.line import Line, Span, line_of
from ..document.report import Embedded, Headline, Paragraph, Report, ReportBlock, Section
from ..document.words import format_count
from ..options import Options
from ..tensors.display.statistics import format_statistic
from ..tensors.display.tensor_layout import lay_out_chart
from ..tensors.pictures.chart import LONGEST_LABEL
from ..tensors.source import Array
from .baselines import ENOUGH
from .findings import Finding
from .history import HistorySnapshot
from .measurements import Quantity, Series
from .monitor import MOST_SERIES
from .phrases import format_subject
from .roles import role_of

_MOST_ROWS, _OPEN_CURVES, _MOST_CURVES, _OPEN_LINES = 48, 3, 16, 4
#: The labels of a curve's values take up to this many characters.
_VALUE_LABEL = 9
#: With fewer columns, curves and maps would be drawn at different widths.
_FEWEST_COLUMNS = 20
#: The range of fewer steps than this is too narrow to join that of the next column.
_FEWEST_FOR_BAND = 8
#: A zero is drawn as this many times under the usual level.
_VANISHED = 1e6
_MAPS: dict[Quantity, str] = {
    "activation": "activations",
    "gradient": "gradients",
    "update": "updates",
    "dead": "dead units",
    "array": "logged arrays",
}


@dataclass(frozen=True)
class TrainingSnapshot:
    title: str
    #: How many steps have been made.
    steps: int
    history: HistorySnapshot
    #: Worst first.
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    #: How many findings there was no room for.
    unlisted: int
    has_model: bool
    has_loss: bool
    has_too_many_series: bool
    can_probe: bool
    #: The error of our own that ended the watching.
    failure: str | None
    #: The time of day, if the training was still going on.
    running_at: str | None


def lay_out_training(snapshot: TrainingSnapshot, options: Options) -> Report:
    findings = [_finding_line(each) for each in snapshot.findings]
    notes = [line_of(Span("Note:", "faint"), _sentence(each)) for each in snapshot.notes]
    blocks: list[ReportBlock] = [Headline(findings[0] if findings else _verdict(snapshot))]
    blocks += _listed(findings[1:], "more findings")
    blocks += _listed(notes, "more notes")
    blocks += [Paragraph((Span(said, "faint"),)) for said in _coverage(snapshot)]
    if snapshot.history.series:
        blocks += _Charts(snapshot).sections()
    return Report(tuple(blocks))


def _sentence(text: str) -> str:
    return text if text.endswith("?") else f"{text}."


def _finding_line(finding: Finding) -> Line:
    anomaly = finding.anomaly
    sign = Span(f"Step {anomaly.step:,}:", "strong" if anomaly.recovered else "nan")
    return line_of(sign, _sentence(anomaly.reason))


def _listed(lines: list[Line], title: str) -> Iterator[ReportBlock]:
    yield from map(Paragraph, lines[:_OPEN_LINES])
    if rest := lines[_OPEN_LINES:]:
        yield _section(title, map(Paragraph, rest))


def _section(title: str, blocks: Iterable[ReportBlock], *, is_open: bool = False) -> Section:
    """The title holds no count: across updates, it is by its title that a section stays open."""
    return Section((Span(title, "strong"),), tuple(blocks), is_open)


def _steps(snapshot: TrainingSnapshot) -> str:
    steps = format_count(snapshot.steps, "step")
    return f"{steps} so far (at {snapshot.running_at})" if snapshot.running_at else steps


def _verdict(snapshot: TrainingSnapshot) -> Line:
    """For a run with no finding."""
    steps = _steps(snapshot)
    if snapshot.failure:
        return line_of(Span("Not judged:", "inf"), f"the watch failed after {steps}.")
    if not snapshot.history.series:
        return line_of(Span("Nothing was measured", "strong"), f"in {steps}.")
    if not snapshot.steps:
        return line_of(Span("Not judged:", "strong"), "no step was made.")
    if snapshot.steps < ENOUGH:
        said = f"{steps}, with no NaN or inf. It takes {ENOUGH}."
        return line_of(Span("Too short to judge:", "strong"), said)
    if snapshot.history.is_sparse:
        said = f"in {steps}, no loss, gradient or array was measured {ENOUGH} times."
        return line_of(Span("Not judged:", "strong"), said)
    return line_of(Span("No anomaly", "strong"), f"in {steps}.")


def _coverage(snapshot: TrainingSnapshot) -> Iterator[str]:
    """What the verdict leaves out, and what to do next."""
    series = snapshot.history.series
    quantities, roles = {each.quantity for each in series}, {*map(role_of, series)}
    # A finding already says why there are no updates.
    should_step = snapshot.has_model and not snapshot.findings and "update" not in quantities
    missing = {
        "the loss (call watch.log(loss=...))": not snapshot.has_loss,
        "activations (no call of the model was seen)": snapshot.has_model
        and "activation" not in quantities,
        "gradients and updates": should_step and "gradient" not in quantities,
        "updates (no optimizer made them)": should_step and "gradient" in quantities,
        "gradients (log grads=...)": not snapshot.has_model and "gradient" not in roles,
        "parameters (log params=...)": not snapshot.has_model and "parameter" not in roles,
        f"the series after the first {MOST_SERIES:,}": snapshot.has_too_many_series,
    }
    count = format_count(len(snapshot.findings) + snapshot.unlisted, "finding")
    said = [f"{snapshot.title}: {count} in {_steps(snapshot)}."] if snapshot.findings else []
    if snapshot.can_probe:
        said.append("To name the op, call watch.probe().")
    if series and any(missing.values()):
        said.append(f"Not measured: {', '.join(what for what, is_so in missing.items() if is_so)}.")
    if said:
        yield " ".join(said)
    if snapshot.failure:
        yield f"Later steps were not watched, because of an error in the watch: {snapshot.failure}"


class _Charts:
    """All have the same columns and the same width of labels, and so one step axis."""

    def __init__(self, snapshot: TrainingSnapshot) -> None:
        history = snapshot.history
        self._series, self._width = history.series, history.steps_per_column
        self._marks = [m for f in snapshot.findings for m in f.marks if m.series in history.series]
        blank = np.ma.masked_all(
            (len(history.series), max(_FEWEST_COLUMNS - history.low.shape[1], 0))
        )
        self._low, self._high = (
            np.ma.hstack([side, blank]) for side in (history.low, history.high)
        )
        names = (each.name for each in history.series if each.quantity in _MAPS)
        longest = max(map(len, names), default=0) + len(" +1")
        self._label_width = min(max(longest, _VALUE_LABEL), LONGEST_LABEL)

    def sections(self) -> Iterator[Section]:
        curves = [self._curve(series) for series in self._curve_series()]
        if curves:
            yield _section("curves", curves[:_OPEN_CURVES], is_open=True)
        if rest := curves[_OPEN_CURVES:]:
            yield _section("more curves", rest)
        for quantity in _MAPS:
            rows = [at for at, each in enumerate(self._series) if each.quantity == quantity]
            if rows:
                # Gradients are measured from the last layer back.
                yield self._map(quantity, rows[::-1] if quantity == "gradient" else rows)

    def _curve_series(self) -> list[Series]:
        """Those of the worst finding, the loss, the gradient norm, and the logged scalars."""
        # The curve of a NaN shows no more than its ring on a map does.
        marked = [self._drawn_as(m.series) for m in self._marks if math.isfinite(m.value)]
        losses = [self._drawn_as(s) for s in self._series if role_of(s) in ("loss", "term")]
        norms = [each for each in self._series if each.quantity == "norm"]
        scalars = [each for each in self._series if each.quantity == "scalar"]
        return [*dict.fromkeys([*marked[:1], *losses, *norms, *marked, *scalars])][:_MOST_CURVES]

    def _drawn_as(self, series: Series) -> Series:
        """The model's own loss is left out if it is logged at every step as well."""
        logged = Series("scalar", "loss")
        if series.quantity == "loss" and logged in self._series:
            own, other = (self._high[self._series.index(each)] for each in (series, logged))
            if np.array_equal(own.filled(0), other.filled(0), equal_nan=True):
                return logged
        return series

    def _curve(self, series: Series) -> Embedded:
        at, title = self._series.index(series), format_subject(series).removeprefix("the ")
        marks = {
            mark.step // self._width: format_statistic(mark.value, 3).replace("nan", "NaN")
            for mark in self._marks[::-1]
            if self._drawn_as(mark.series) == series
        }
        title = f"dead units of {title}" if series.quantity == "dead" else title
        is_band = self._width >= _FEWEST_FOR_BAND
        what = "range" if is_band else "greatest"
        pooling = f"the {what} of each {self._width:,} steps" if self._width > 1 else ""
        is_size = series.quantity in (*_MAPS, "norm") and series.quantity != "dead"
        chart = lay_out_chart(
            line_of(Span(title, "strong"), Span(pooling, "faint")),
            self._high[at],
            low=self._low[at] if is_band else None,
            steps_per_column=self._width,
            marks=[((column,), label) for column, label in marks.items()],
            scale="log" if is_size else "auto",
            label_width=self._label_width,
        )
        return Embedded(chart, in_text=False)

    def _map(self, quantity: Quantity, rows: list[int]) -> Section:
        size = math.ceil(len(rows) / _MOST_ROWS)
        groups = [rows[start : start + size] for start in range(0, len(rows), size)]
        row_of = {self._series[at]: row for row, group in enumerate(groups) for at in group}
        marks = {
            (row_of[m.series], m.step // self._width) for m in self._marks if m.series in row_of
        }
        if quantity == "dead":
            said = "the share of each layer's units that gave only 0"
            cells = [self._high[group].max(axis=0) for group in groups]
        else:
            said = "each layer's size against its own median: orange is above, blue is below"
            cells = [_relative(self._low[group], self._high[group]) for group in groups]
        if size > 1:
            said += f". “+{size - 1}”: the most extreme of this layer and the next {size - 1}"
        chart = lay_out_chart(
            (Span(said, "faint"),),
            np.ma.stack(cells),
            row_labels=[_row_label([self._series[at].name for at in group]) for group in groups],
            steps_per_column=self._width,
            marks=[(cell, "") for cell in sorted(marks)],
            scale="linear" if quantity == "dead" else "ratio",
            label_width=self._label_width,
        )
        return _section(_MAPS[quantity], [Embedded(chart, in_text=False)], is_open=bool(marks))


def _relative(low: Array, high: Array) -> Array:
    """For each column, the ratio to its own median that is farthest from 1 among these rows.

    A ratio under 1 is given as its negative reciprocal. A NaN or an inf takes over its column.
    """
    highs, lows = np.ma.filled(high, 0.0), np.ma.filled(low, np.inf)
    with np.errstate(all="ignore"):
        ordinary = np.ma.masked_array(highs, ~np.isfinite(highs) | (highs == 0))
        usual = np.ma.median(ordinary, axis=1, keepdims=True).filled(1.0)
        above = (highs / usual).max(axis=0)
        below = np.minimum(usual / lows, _VANISHED).max(axis=0)
        ratios = np.where(below > above, -below, above)
    return np.ma.masked_array(ratios, np.ma.getmaskarray(high).all(axis=0))


def _row_label(names: Sequence[str]) -> str:
    name = names[0] or "(model)"
    return f"{name} +{len(names) - 1}" if len(names) > 1 else name

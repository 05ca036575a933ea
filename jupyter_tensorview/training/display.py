"""Lays out a training run: a headline, curves, and maps of layers by steps."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..document.line import Line, Span, line_of
from ..document.report import Embedded, Paragraph, Report, ReportBlock, Section, SideBySide
from ..document.words import format_count
from ..options import Options
from ..tensors.display.tensor_layout import lay_out_chart
from ..tensors.source import Array
from .measurements import Quantity
from .monitor import TrainingSnapshot
from .phrases import reason, subject

_MOST_ROWS, _OPEN_CURVES, _MOST_CURVES = 48, 2, 16
#: The title of each map, and what its colour stands for.
_MAPS: dict[Quantity, tuple[str, str]] = {
    "activation": ("activations", "root mean square"),
    "gradient": ("gradients", "root mean square"),
    "update": ("updates", "root mean square"),
    "dead": ("dead units", "share"),
    "array": ("logged arrays", "root mean square"),
}
_NOUNS = {"input": "inputs", "scalar": "logged values", **{k: v[0] for k, v in _MAPS.items()}}


def lay_out_training(snapshot: TrainingSnapshot, options: Options) -> Report:
    blocks: list[ReportBlock] = [Paragraph(_headline(snapshot))]
    if not snapshot.history.series:
        return Report(tuple(blocks))
    curves = [(curve,) for curve in _curves(snapshot)]
    blocks.append(SideBySide(tuple(curves[:_OPEN_CURVES])))
    if curves[_OPEN_CURVES:]:
        summary = (Span(format_count(len(curves) - _OPEN_CURVES, "more curve"), "faint"),)
        blocks.append(Section(summary, (SideBySide(tuple(curves[_OPEN_CURVES:])),)))
    return Report((*blocks, *_maps(snapshot)))


def _headline(snapshot: TrainingSnapshot) -> Line:
    first, steps = snapshot.first, format_count(snapshot.steps, "step")
    steps += " so far" * snapshot.is_running
    if first is not None:
        sign = Span(f"First anomaly, step {first.step:,}:", "nan")
        return line_of(sign, f"{reason(first)}.", Span(f"{snapshot.title}, {steps}", "faint"))
    if not snapshot.history.series:
        return (Span("Nothing was measured", "strong"), f" in {steps}.")
    measured = dict.fromkeys(_NOUNS[each.quantity] for each in snapshot.history.series)
    return line_of(
        Span("No anomaly", "strong"),
        f"in {steps}.",
        Span(f"Measured: {', '.join(measured)}", "faint"),
    )


def _positions(snapshot: TrainingSnapshot, quantity: Quantity) -> list[int]:
    return [at for at, each in enumerate(snapshot.history.series) if each.quantity == quantity]


def _anomaly_column(snapshot: TrainingSnapshot) -> int | None:
    first = snapshot.first
    return None if first is None else first.step // snapshot.history.steps_per_column


def _curves(snapshot: TrainingSnapshot) -> Iterator[Embedded]:
    """The series that went wrong, the logged scalars, and the greatest gradient of any module."""
    history, first = snapshot.history, snapshot.first
    blamed = [history.series.index(first.series)] if first else []
    for at in [*dict.fromkeys(blamed + _positions(snapshot, "scalar"))][:_MOST_CURVES]:
        series = history.series[at]
        title = f"dead units of {subject(series)}" if series.quantity == "dead" else subject(series)
        yield _curve(
            snapshot,
            title.removeprefix("the "),
            history.low[at],
            history.high[at],
            is_size=series.quantity not in ("scalar", "dead"),
        )
    gradients = _positions(snapshot, "gradient")
    if gradients:
        low, high = (side[gradients].max(axis=0) for side in (history.low, history.high))
        yield _curve(snapshot, "greatest gradient", low, high, is_size=True)


def _curve(
    snapshot: TrainingSnapshot, title: str, low: Array, high: Array, *, is_size: bool
) -> Embedded:
    anomaly = _anomaly_column(snapshot)
    chart = lay_out_chart(
        (Span(title, "strong"),),
        high,
        low=low,
        steps_per_column=snapshot.history.steps_per_column,
        marks=[] if anomaly is None else [((anomaly,), "")],
        scale="log" if is_size else "auto",
    )
    return Embedded(chart, in_text=False)


def _maps(snapshot: TrainingSnapshot) -> Iterator[Section]:
    """One is open: that with the anomaly, or else the first."""
    history, first, anomaly = snapshot.history, snapshot.first, _anomaly_column(snapshot)
    quantities = [each for each in _MAPS if _positions(snapshot, each)]
    blamed = first.series if first and first.series.quantity in quantities else None
    for quantity in quantities:
        title, unit = _MAPS[quantity]
        # Gradients are measured from the last layer back.
        positions = _positions(snapshot, quantity)[:: -1 if quantity == "gradient" else 1]
        size = math.ceil(len(positions) / _MOST_ROWS)
        groups = [positions[start : start + size] for start in range(0, len(positions), size)]
        series = [[history.series[at] for at in group] for group in groups]
        row = next((at for at, group in enumerate(series) if blamed in group), None)
        pooled = size > 1 or history.steps_per_column > 1
        chart = lay_out_chart(
            (Span(f"{unit}, the greatest in each cell" if pooled else unit, "faint"),),
            np.ma.stack([history.high[group].max(axis=0) for group in groups]),
            row_labels=[_row_label([each.name for each in group]) for group in series],
            steps_per_column=history.steps_per_column,
            marks=[] if anomaly is None or row is None else [((row, anomaly), "")],
            scale="linear" if quantity == "dead" else "log",
        )
        is_open = quantity == (blamed.quantity if blamed else quantities[0])
        yield Section((Span(title, "strong"),), (Embedded(chart, in_text=False),), is_open)


def _row_label(names: Sequence[str]) -> str:
    return (names[0] or "(model)") + f" +{len(names) - 1}" * (len(names) > 1)

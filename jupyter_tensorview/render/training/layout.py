"""Lays out a training run: a headline, curves, and maps of layers by steps."""

from __future__ import annotations

from ...options import Options
from ...training.monitor import TrainingSnapshot
from ..line import Line, Span, line_of
from ..report.document import Paragraph, Report
from ..words import format_count
from .phrases import reason


def lay_out_training(snapshot: TrainingSnapshot, options: Options) -> Report:
    return Report((Paragraph(_headline(snapshot)),))


def _headline(snapshot: TrainingSnapshot) -> Line:
    first, steps = snapshot.first, format_count(snapshot.steps, "step")
    if first is not None:
        return line_of(Span(f"First anomaly, step {first.step:,}:", "nan"), f"{reason(first)}.")
    if not snapshot.history.series:
        return (Span("Nothing was measured", "strong"), f" in {steps}.")
    return (Span("No anomaly", "strong"), f" in {steps}{' so far' * snapshot.is_running}.")

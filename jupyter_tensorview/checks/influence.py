"""Draws which positions, or which examples, affect which."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..document.line import Span
from ..document.report import Paragraph, ReportBlock
from ..document.table import plain_table
from ..tensors.source import Array
from .laws import Law, Trial

#: From the one position that is changed to whether the output moves at each.
Influence = Callable[[int], Array]

#: Each column costs a call.
_MOST_SHOWN = 12
_LEAK, _ALLOWED, _NONE = Span("×", "nan"), Span("■", "faint"), Span("·", "faint")


def influence_picture(
    law: Law, trial: Trial, influence: Influence, affected: int
) -> tuple[ReportBlock, ...]:
    """Of a long axis, a few evenly spaced positions, and `affected` with its neighbours."""
    shown = list(range(law.length))
    if law.length > _MOST_SHOWN:
        near = {at for at in (affected - 1, affected, affected + 1) if 0 <= at < law.length}
        spread = np.linspace(0, law.length - 1, _MOST_SHOWN - len(near)).astype(int).tolist()
        shown = sorted({*near, *spread})
    moves = {source: influence(source) for source in shown}

    def cell(at: int, source: int) -> Span:
        if not moves[source][at]:
            return _NONE
        return _LEAK if law.is_forbidden(at, source, trial) else _ALLOWED

    rows = [(Span(f"output {at}", "faint"), *(cell(at, each) for each in shown)) for at in shown]
    headings = ("input", *map(str, shown))
    key = (_LEAK, Span(" affects it, and must not   ■ affects it   · does not", "faint"))
    return replace(plain_table(headings, rows), sortable=False), Paragraph(key)

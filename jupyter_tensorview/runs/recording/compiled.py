"""Ties each result of compiled code to the value that the same code gave op by op."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...graphs.model import Apply, Global
from ...tensors.dtypes import eps_of
from ..events import COMPILED, CallSite, EventStream, OpCall, Operand, ValueState
from ..facts import CompiledCall
from ..values.model import decoded
from .arrays import measured_state
from .values import to_host


class CompiledResults:
    def __init__(self, events: EventStream, compiler: str) -> None:
        self._events = events
        self.summary = CompiledCall(compiler)

    def link(
        self, stepped: Operand | None, tensor: object, site: CallSite, scale: float = 0.0
    ) -> ValueState:
        """The state of a compiled result. Unless it equals `stepped`, an op is emitted for it.

        A difference is measured against `scale`, if that is more than the result's magnitude.
        """
        state = measured_state(tensor, COMPILED)
        error = math.inf if stepped is None else _difference(stepped, Operand(state, tensor), scale)
        if stepped and not error:
            return stepped.state
        # Fused kernels round differently, but keep far more than half of the digits.
        narrowest = max(map(eps_of, (*self._events.dtypes, state.dtype)))
        differs = error > math.sqrt(narrowest) or not state.is_inexact
        self.note(differs, error)
        if stepped and not differs:
            state.value = stepped.state.value
        expr = Apply(Global(COMPILED), (stepped.state.value if stepped else ...,))
        call = OpCall(COMPILED, site, lambda: expr, kind="compute" if differs else "update")
        inputs = [replace(stepped, position=0, use="carried")] if stepped else []
        self._events.record(call, inputs, [Operand(state, tensor)])
        return state

    def note(self, differs: bool, error: float = math.inf) -> None:
        old = self.summary
        self.summary = replace(old, differs=old.differs or differs, error=max(old.error, error))


def largest_magnitude(operands: Sequence[Operand]) -> float:
    found = (each.state.statistics for each in operands if each.state.is_inexact)
    return max((abs(bound or 0) for each in found for bound in (each.min, each.max)), default=0.0)


def _difference(stepped: Operand, compiled: Operand, scale: float) -> float:
    """The largest, as a share of the magnitude. It is inf if their types, NaN or inf differ."""
    if stepped.state.value.type != compiled.state.value.type:
        return math.inf
    first, second = to_host(stepped.tensor), to_host(compiled.tensor)
    if isinstance(first, str) or isinstance(second, str):  # neither holds values to compare
        return 0.0
    ours, theirs = (decoded(each.array, stepped.state.dtype) for each in (first, second))
    if np.array_equal(ours, theirs, equal_nan=ours.dtype.kind in "fc"):
        return 0.0
    wide = np.result_type(ours.dtype, np.float32)
    ours, theirs = ours.astype(wide, copy=False), theirs.astype(wide, copy=False)
    finite = np.isfinite(ours) & np.isfinite(theirs)
    if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
        return math.inf
    with np.errstate(all="ignore"):
        gap = float(np.abs(ours[finite] - theirs[finite]).max())
        peak = max(scale, float(np.abs(ours[finite]).max()))
    return gap / peak if peak and gap else math.inf

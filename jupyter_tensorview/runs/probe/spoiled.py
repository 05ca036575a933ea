"""Follows finite values that are wrong because they were computed from a NaN or an overflow."""

from __future__ import annotations

from ...tensors.dtypes import LARGEST
from ..events import OpCall, OpEvent, ValueState
from ..op_families import CLAMPS, MASKS, SATURATES, SELECTS, TESTS, op_family
from ..weak_ids import WeakIdDict
from .origins import ProblemOrigin, earliest


class SpoiledValues:
    def __init__(self) -> None:
        self._origins: WeakIdDict[ProblemOrigin] = WeakIdDict()

    def origin_of(self, state: ValueState) -> ProblemOrigin | None:
        return self._origins.get(state)

    def absorb(self, origin: ProblemOrigin, event: OpEvent) -> None:
        """Notes what became of a NaN or an inf in an op's input, where an output has none."""
        call = event.call
        for output in event.outputs[: 1 if call.has_scratch else None]:
            state = output.state
            if not state.statistics.exact or not state.is_finite:
                continue
            if _gives_wrong_value(origin, call, state):
                origin.absorbed_by = origin.absorbed_by or call
                self._origins.put(state, earliest([self.origin_of(state), origin]) or origin)
            elif state.is_inexact:
                origin.dropped = True

    def pass_on(self, event: OpEvent) -> ProblemOrigin | None:
        """Spoils the outputs of an op that uses a spoiled input, and returns the origin to blame.

        A `where` is taken to discard wrong values, unless they are in its condition.
        """
        if not self._origins:
            return None
        masks = op_family(event.call.op) in MASKS
        used = []
        for each in event.inputs:
            origin = self.origin_of(each.state) if each.use != "ignored" else None
            if origin and masks and each.state.dtype != "bool":
                origin.dropped = True
            else:
                used.append(origin)
        if blamed := earliest(used):
            for output in event.outputs:
                self._origins.put(output.state, blamed)
        return blamed


def _gives_wrong_value(origin: ProblemOrigin, call: OpCall, output: ValueState) -> bool:
    """Whether an output that holds none of this NaN or inf is wrong because of it.

    The `argmax` of NaN is wrong, and so is the reciprocal of a sum that has overflowed.
    """
    family = op_family(call.op)
    if family in TESTS or family in SELECTS:
        return False
    if origin.kind == "nan":
        return not output.is_inexact or family == "sign"
    if not origin.is_overflow:
        return family == "cast" and "int" in output.dtype
    if family in CLAMPS:
        peak = max(abs(output.statistics.min or 0), abs(output.statistics.max or 0))
        return peak > LARGEST.get(output.dtype, 0) / 2
    # 1 / (1 + exp(x)) is right to be zero.
    is_sigmoid = op_family(origin.op) == "exp" and family in ("div", "reciprocal")
    return not (is_sigmoid or family in SATURATES)

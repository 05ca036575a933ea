"""Follows finite values that are wrong because they were computed from a NaN or an overflow."""

from __future__ import annotations

from dataclasses import dataclass

from ...tensors.dtypes import LARGEST
from ...tensors.source import Array
from ..events import COMPILED, OpCall, Operand, OpEvent, ValueState
from ..op_families import CLAMPS, SATURATES, SELECTS, TESTS, op_family
from ..weak_ids import WeakIdDict
from .origins import ProblemOrigin, earliest
from .wrong_elements import carried, non_finite_in, taken_from


@dataclass(frozen=True, slots=True)
class _Spoiling:
    origin: ProblemOrigin
    #: None if any element may be wrong.
    wrong: Array | None


class SpoiledValues:
    def __init__(self) -> None:
        self._spoiled: WeakIdDict[_Spoiling] = WeakIdDict()

    def origin_of(self, state: ValueState) -> ProblemOrigin | None:
        spoiling = self._spoiled.get(state)
        return spoiling.origin if spoiling else None

    def absorb(self, origin: ProblemOrigin, operand: Operand, event: OpEvent) -> None:
        """Notes what became of a NaN or an inf in an op's input, where an output has none."""
        call = event.call
        for output in event.outputs[: 1 if call.has_scratch else None]:
            state = output.state
            if not state.statistics.exact or not state.is_finite:
                continue
            if _gives_wrong_value(origin, call, state):
                origin.absorbed_by = origin.absorbed_by or call
                self._spoil(state, origin, carried(non_finite_in(operand), call.op, state))
            elif state.is_inexact:
                origin.dropped = True

    def pass_on(self, event: OpEvent) -> ProblemOrigin | None:
        """Spoils the outputs of an op that uses a spoiled input, and returns the origin to blame.

        A `where` discards the wrong elements that it does not select.
        """
        call = event.call
        # What compiled code gave differs from these values, so it is not wrong as they are.
        if not self._spoiled or (call.op == COMPILED and call.kind == "compute"):
            return None
        used = []
        for each in event.inputs:
            spoiling = self._spoiled.get(each.state) if each.use != "ignored" else None
            if spoiling is None:
                continue
            wrong, taken = spoiling.wrong, taken_from(each, event)
            if taken is not None:
                wrong = taken if wrong is None else wrong & taken
                if not wrong.any():
                    spoiling.origin.dropped = True
                    continue
            used.append(spoiling.origin)
            for output in event.outputs:
                self._spoil(output.state, spoiling.origin, carried(wrong, call.op, output.state))
        return earliest(used)

    def _spoil(self, state: ValueState, origin: ProblemOrigin, wrong: Array | None) -> None:
        if old := self._spoiled.get(state):
            origin = earliest([old.origin, origin]) or origin
            wrong = None if wrong is None or old.wrong is None else wrong | old.wrong
        self._spoiled.put(state, _Spoiling(origin, wrong))


def _gives_wrong_value(origin: ProblemOrigin, call: OpCall, output: ValueState) -> bool:
    """Whether an output that holds none of this NaN or inf is wrong because of it.

    The `argmax` of NaN is wrong, and so is the reciprocal of a sum that has overflowed.
    """
    family = op_family(call.op)
    if family in TESTS or family in SELECTS or call.op == COMPILED:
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

"""Which elements of a value are wrong, as a mask that is followed through simple ops.

None stands for a mask that is not known, so that any element may be wrong.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...tensors.metadata import widened
from ...tensors.readers.registry import source_of
from ...tensors.source import Array, whole
from ...tensors.summary import why_no_statistics
from ..events import Operand, OpEvent, ValueState
from ..layers.model import known_shape
from ..op_families import CLAMPS, ELEMENTWISE, op_family

#: A larger value is not copied to the host for its mask.
_MOST_ELEMENTS = 2**24
#: Each element of the output comes from the element that broadcasts to it.
_BROADCASTING = {"where", "neg", "abs", "sign", "tanh", "sigmoid", "relu", "gelu", "silu"}
_BROADCASTING |= ELEMENTWISE | CLAMPS | {"clone", "detach", "expand", "gt", "ge", "lt", "le"}
#: These keep the elements in their order.
_RESHAPES = frozenset(["view", "reshape", "squeeze", "unsqueeze", "flatten", "broadcast_in_dim"])
#: For each op that selects: the position of its condition, and of what it takes where that is
#: true and where it is false.
_BRANCHES = {
    "where": (0, 1, 2),
    "select": (0, 1, 2),
    "select_n": (0, 2, 1),
    "masked_fill": (1, 2, 0),
    "masked_scatter": (1, None, 0),
}


def non_finite_in(operand: Operand) -> Array | None:
    values = _values_of(operand)
    return None if values is None else ~np.isfinite(values)


def carried(wrong: Array | None, op: str, output: ValueState) -> Array | None:
    """The wrong elements of an op's output, from those of one input."""
    shape = known_shape(output.value.type)
    if wrong is None or shape is None:
        return None
    family = op_family(op)
    if family in _RESHAPES and wrong.size == math.prod(shape):
        return wrong.reshape(shape)
    if family in _BROADCASTING and broadcasts(wrong.shape, shape):
        return np.broadcast_to(wrong, shape)
    # A reduction. Its axis is known only if no other would give this shape.
    reduced = [
        axis
        for axis in range(wrong.ndim)
        for kept in ((), (1,))
        if shape == (*wrong.shape[:axis], *kept, *wrong.shape[axis + 1 :]) != wrong.shape
    ]
    is_indexing = family in ("select", "where", "slice", "index", "gather")
    return wrong.any(reduced[0]).reshape(shape) if len(reduced) == 1 and not is_indexing else None


def taken_from(operand: Operand, event: OpEvent) -> Array | None:
    """For a branch of a `where` or its kin, the elements of the output that come from it."""
    positions = _BRANCHES.get(event.call.op.lower().strip("_"))
    if positions is None or event.call.kind != "compute" or operand.position not in positions[1:]:
        return None
    conditions = (each for each in event.inputs if each.position == positions[0])
    condition = next(map(_values_of, conditions), None)
    if condition is None:
        return None
    return np.asarray((condition != 0) == (operand.position == positions[1]))


def _values_of(operand: Operand) -> Array | None:
    source = source_of(operand.tensor)
    if source is None or why_no_statistics(source) or source.packed() is not None:
        return None
    if math.prod(source.shape) > _MOST_ELEMENTS:
        return None
    return np.asarray(widened(source.read(whole(source.shape))))


def broadcasts(shape: Sequence[object], target: Sequence[object]) -> bool:
    pairs = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all(ours in (1, theirs) for ours, theirs in pairs)

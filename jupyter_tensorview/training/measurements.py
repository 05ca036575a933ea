"""What is measured at each step of a training run."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

#: An input is measured by its largest magnitude, and "dead" is a share. A logged "scalar", and the
#: "loss" that a model or a closure returns, are their own value. "norm" is the L2 norm of all the
#: gradients of an update. All others are root mean squares.
Quantity = Literal[
    "input", "weight", "activation", "dead", "loss", "scalar", "array", "gradient", "norm",
    "update", "buffer",
]  # fmt: skip
#: The arguments of a model's call: a tuple, or a dict by name if any was a keyword.
Inputs = tuple[Any, ...] | dict[str, Any]


class Series(NamedTuple):
    """One quantity of one module, tensor, optimizer or logged value."""

    quantity: Quantity
    name: str


@dataclass(frozen=True)
class LearningRate:
    current: float
    previous: float
    #: The highest before the current one.
    peak: float


@dataclass(eq=False)
class ModelCall:
    """One call of the model. Its inputs are None if there is no room for them."""

    inputs: Inputs | None = None
    #: How many elements its first tensor has: a measure of the size of the batch.
    elements: int = 0


class PendingValue(NamedTuple):
    """A part of one value, which may still be on its device."""

    series: Series
    #: A Python number or a torch scalar: an L2 norm, or a number of dead units.
    value: Any
    #: How many elements or units it is of.
    size: int = 1
    call: ModelCall | None = None
    #: For an update, that of its group in the optimizer.
    rate: LearningRate | None = None


@dataclass(frozen=True)
class Measurements:
    """Some of a step's values, in the order in which each can cause the next."""

    step: int
    values: dict[Series, float]
    #: The part that gave a series its value.
    parts: dict[Series, PendingValue]

    def inputs_of(self, series: Series) -> Inputs | None:
        calls = (each.call for each in (self.parts[series], *self.parts.values()))
        return next((call.inputs for call in calls if call), None)


#: The order in which, within a step, each quantity can cause the next.
_CAUSAL_ORDER = {quantity: rank for rank, quantity in enumerate(get_args(Quantity))}
_CAUSAL_ORDER |= {"dead": _CAUSAL_ORDER["activation"], "array": _CAUSAL_ORDER["scalar"]}


def pooled(step: int, parts: Iterable[tuple[PendingValue, float]]) -> Measurements:
    """Joins the parameters of each module, and takes the worst of several calls in a step."""
    measurements = Measurements(step, {}, {})
    values, sizes = measurements.values, dict[Series, int]()
    for part, number in sorted(parts, key=lambda pair: _CAUSAL_ORDER[pair[0].series.quantity]):
        series, size, quantity = part.series, part.size, part.series.quantity
        if quantity in ("gradient", "update"):
            earlier = sizes.get(series, 0)
            sizes[series] = earlier + size
            norm = math.hypot(values[series] * math.sqrt(earlier), number) if earlier else number
            # `hypot` prefers an inf to a NaN.
            value = number if number != number else norm / math.sqrt(earlier + size)
        else:
            value = number / (size if quantity == "dead" else math.sqrt(size))
            if series in values and not _replaces(value, values[series], series):
                continue
        values[series], measurements.parts[series] = value, part
    return measurements


def precedes(one: Series, other: Series) -> bool:
    """Whether, within a step, the first can be the cause of the second."""
    return _CAUSAL_ORDER[one.quantity] < _CAUSAL_ORDER[other.quantity]


def _replaces(value: float, earlier: float, series: Series) -> bool:
    if series.quantity == "dead":  # a unit that fires in any call is alive
        return value < earlier
    return not math.isnan(earlier) and not abs(value) <= abs(earlier)

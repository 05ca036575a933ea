"""What is measured at each step of a training run."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

#: An input is measured by its largest magnitude, "dead" is a share, a logged scalar is its own
#: value, and all others are root mean squares.
Quantity = Literal["input", "activation", "dead", "scalar", "array", "gradient", "update"]
#: The arguments of a model's call: a tuple, or a dict by name if any was a keyword.
Inputs = tuple[Any, ...] | dict[str, Any]


class Series(NamedTuple):
    """One quantity of one module, input or logged value."""

    quantity: Quantity
    name: str


@dataclass(frozen=True)
class LearningRate:
    current: float
    previous: float
    #: The highest so far, the current one included.
    peak: float


@dataclass(frozen=True)
class Measurements:
    """Some of a step's values, in the order in which each can cause the next."""

    step: int
    values: Mapping[Series, float]
    #: The inputs of the call that gave a series its value, if they were kept.
    inputs: Mapping[Series, Inputs | None]
    #: For each update, that of its optimizer group.
    learning_rates: Mapping[Series, LearningRate]


@dataclass(eq=False)
class ModelCall:
    """One call of the model. Its inputs are None if there is no room for them."""

    inputs: Inputs | None = None


class PendingValue(NamedTuple):
    """A part of one value, which may still be on its device."""

    series: Series
    #: A Python number or a torch scalar: an L2 norm, or a number of dead units.
    value: Any
    #: How many elements or units it is of.
    size: int = 1
    call: ModelCall | None = None
    learning_rate: LearningRate | None = None


_CAUSAL_ORDER = {"input": 0, "activation": 1, "dead": 1, "gradient": 3, "update": 4}
_LOGGED = 2


def pooled(step: int, parts: Iterable[tuple[PendingValue, float]]) -> Measurements:
    """Joins the parameters of each module, and takes the worst of several calls in a step."""
    values: dict[Series, float] = {}
    sizes: dict[Series, int] = {}
    inputs: dict[Series, Inputs | None] = {}
    rates: dict[Series, LearningRate] = {}
    for part, number in sorted(parts, key=_causal_rank):
        series, size = part.series, part.size
        if series.quantity in ("gradient", "update"):
            earlier = sizes.get(series, 0)
            sizes[series] = earlier + size
            # Products, since a power of a Python float raises where these give inf.
            squares = values.get(series, 0) * values.get(series, 0) * earlier + number * number
            value = math.sqrt(squares / sizes[series])
        else:
            value = number / (size if series.quantity == "dead" else math.sqrt(size))
            if series in values and not _replaces(value, values[series], series):
                continue
        values[series] = value
        inputs[series] = part.call.inputs if part.call else None
        if part.learning_rate:
            rates[series] = part.learning_rate
    return Measurements(step, values, inputs, rates)


def _causal_rank(pair: tuple[PendingValue, float]) -> int:
    return _CAUSAL_ORDER.get(pair[0].series.quantity, _LOGGED)


def _replaces(value: float, earlier: float, series: Series) -> bool:
    if series.quantity == "dead":  # a unit that fires in any call is alive
        return value < earlier
    return not math.isnan(earlier) and not abs(value) <= abs(earlier)

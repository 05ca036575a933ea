"""What a logged value is to the training, going by its name."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal

from .measurements import Series

#: A "term" is a loss with a name of its own, such as `kl_loss`. An "aside" is no part of the
#: training, such as a step time or a validation loss.
Role = Literal["loss", "term", "gradient", "parameter", "aside", "unknown"]

_LOSSES = re.compile(r"loss|\b(nll|mse|mae|b?ce|xent|cost|objective|cross entropy)\b")
_WHOLE_LOSS = re.compile(r"((train|training|total|batch|metrics) )*loss( value| train)?")
_ASIDES = re.compile(
    r"\b(val|valid|validation|eval|test|best|lr|rate|scale|coef|acc|accuracy|reward|return|"
    r"steps?|epoch|tokens|samples|throughput|mem|memory|ms|dt|secs?|seconds|duration|elapsed)\b|time"
)
_GRADIENTS = re.compile(r"\b(grads?|gradients?)\b")
_PARAMETERS = re.compile(r"(\w+ )?(params?|parameters?|weights)|model|w|theta")


@lru_cache(maxsize=16_384)
def role_of(series: Series) -> Role:
    """The keyword of `log` decides for a tree of gradients or parameters, whatever its leaves.

    >>> [role_of(Series("scalar", name)) for name in ("loss", "loss_d", "val_loss", "grads.scale")]
    ['loss', 'term', 'aside', 'gradient']
    """
    if series.quantity not in ("scalar", "array"):
        return "loss" if series.quantity == "loss" else "unknown"
    keyword, words = _words(re.split(r"[.\[]", series.name)[0]), _words(series.name)
    if _GRADIENTS.search(keyword):
        return "gradient"
    if _PARAMETERS.fullmatch(keyword) and (series.quantity == "array" or words != keyword):
        return "parameter"
    if _WHOLE_LOSS.fullmatch(words):
        return "loss"
    if _ASIDES.search(words):
        return "aside"
    return "term" if _LOSSES.search(words) else "unknown"


def _words(name: str) -> str:
    return " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))

"""Whether two results are equal up to the rounding of a dtype. Every element is read."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from ...comparison.norms import norm_of
from ...document.words import format_index
from ...tensors.dtypes import LARGEST, eps_of
from ...tensors.source import Array, Index
from .distance import sample_of, typical_error

#: The most relative error that rounding explains, in eps. Pretrained transformers gather up to 4
#: in 16 bits, where sums are taken in float32, and up to 15 in float32, where they are not.
_NARROW_CEILING, _WIDE_CEILING = 8, 128
#: The median element may be this many ceilings off. The norm hides it if a few elements are huge.
_TYPICAL_CEILINGS = 4
#: A sensitive token, or one whose router tips over, has up to 30 times the others' error and half
#: this many ceilings. An element that is past both figures is far out.
_FAR_TIMES_USUAL, _FAR_CEILINGS = 40, 8
#: Rounding hits whole tokens and channels, so an element is also far out if it is past the ceiling
#: and has this many times the error of nine in ten of its neighbours, along every axis.
_LONE_TIMES_NEIGHBOURS, _NEIGHBOURS_QUANTILE = 12, 0.9
#: Each element of a gradient sums over tokens, of which a few are huge. Pretrained GPT-2 has some
#: that are a little past those figures.
_GRADIENT_TAIL = 4
#: The usual error is the median over at least this many parts, which a few bad rows cannot move.
_FEWEST_PARTS, _LARGEST_PART = 16, 2**16
#: Masks are at least 1e4 in size, which bfloat16 makes 9984, and dwarf the values beside them.
_SMALLEST_MASK, _MASK_RATIO = 9984.0, 30

#: "unequal" is for integers. "beyond" is an error past the ceiling, "typical" one of most elements
#: that the norm hides, and "outlier" that of one element.
Flaw = Literal["unequal", "nonfinite", "beyond", "typical", "outlier"]


@dataclass(frozen=True)
class AcceptedError:
    """An error that the user accepts anywhere, whatever explains it."""

    relative: float = 0.0
    absolute: float = 0.0

    def around(self, magnitude: float) -> float:
        """As a relative error, for a value with this root mean square."""
        return self.relative + (self.absolute / magnitude if magnitude else 0.0)


_NONE_ACCEPTED = AcceptedError()


@dataclass(frozen=True)
class Closeness:
    """How two arrays differ. It is true if rounding explains that."""

    #: ``‖actual − expected‖ / ‖expected‖``, or for integers the share of them that differ.
    error: float
    flaw: Flaw | None = None
    #: The element that shows the flaw, where one does.
    index: Index | None = None

    def __bool__(self) -> bool:
        return self.flaw is None


def ceiling_of(dtype: str) -> float:
    """The most relative error that rounding to a dtype explains. 0 for an exact one.

    Fewer than 16 bits are a quantization, and explain no more than bfloat16 does.

    >>> ceiling_of("bfloat16"), ceiling_of("float8_e5m2"), ceiling_of("int64")
    (0.0625, 0.0625, 0.0)
    """
    eps = min(eps_of(dtype), eps_of("bfloat16"))
    return eps * (_NARROW_CEILING if eps > eps_of("float32") else _WIDE_CEILING)


def judge_closeness(
    actual: Array,
    expected: Array,
    ceiling: float,
    accepted: AcceptedError = _NONE_ACCEPTED,
    *,
    is_gradient: bool = False,
) -> Closeness:
    """Judges two arrays of one shape. NaN and inf must be the same on both sides.

    >>> x = np.linspace(1, 2, 1000)
    >>> bool(judge_closeness(x * 1.01, x, ceiling_of("bfloat16")))
    True
    >>> judge_closeness(x + (np.arange(1000) == 7), x, ceiling_of("bfloat16")).index
    (7,)
    """
    judge = partial(_judge_finite, ceiling=ceiling, accepted=accepted, is_gradient=is_gradient)
    if not expected.size:
        return Closeness(0.0)
    with np.errstate(all="ignore"):
        if actual.dtype.kind not in "fc" and expected.dtype.kind not in "fc":
            return _judge_exactly(actual, expected, accepted)
        if np.isfinite(actual).all() and np.isfinite(expected).all():
            return _judge_beside_masks(actual, expected, judge)
        special = ~(np.isfinite(actual) & np.isfinite(expected))
        wrong = special & (actual != expected) & ~(np.isnan(actual) & np.isnan(expected))
        if wrong.any():
            return Closeness(math.inf, "nonfinite", _index(wrong.argmax(), wrong.shape))
        ours, theirs = np.where(special, 0, actual), np.where(special, 0, expected)
        return _judge_beside_masks(ours, theirs, judge)


def flaw_text(closeness: Closeness, actual: Array, expected: Array) -> str:
    """Says how two arrays differ, as words that follow the name of the first: ``is 57% off``."""
    index = closeness.index
    if closeness.flaw == "typical":
        return "is off in most of its elements, which a few huge ones outweigh"
    if index is None:
        is_zero = math.isinf(closeness.error) and not expected.any()
        return "should be zero" if is_zero else f"is {format_percent(closeness.error)} off"
    ours, theirs = (str(side[index]) for side in (actual, expected))
    if expected.dtype.kind in "fc" and f"{actual[index]:.4g}" != f"{expected[index]:.4g}":
        ours, theirs = f"{actual[index]:.4g}", f"{expected[index]:.4g}"
    if not index:
        return f"is {ours}, against {theirs}"
    element = f"has {ours} at {format_index(index)}, where {theirs} is expected"
    if closeness.flaw == "unequal" and expected.size > 1:
        return f"differs in {format_percent(closeness.error)} of its values: it {element}"
    return element


def format_percent(share: float) -> str:
    """A relative error, to two digits.

    >>> [format_percent(each) for each in (0.571, 0.0062, 2.2e-7, 1e-16, 1.41, 2.5e6)]
    ['57%', '0.62%', '0.000022%', '1e-14%', '140%', '2.5e+08%']
    """
    percent = float(f"{100 * share:.2g}")
    if 1e-6 <= percent < 1e6:
        return f"{np.format_float_positional(percent, trim='-')}%"
    return f"{percent:.2g}%"


def _judge_exactly(actual: Array, expected: Array, accepted: AcceptedError) -> Closeness:
    wrong = np.asarray(actual != expected)
    share = float(wrong.mean())
    if accepted.absolute and expected.dtype.kind in "iu":
        wrong &= np.abs(actual.astype(np.float64) - expected) > accepted.absolute
    if wrong.any():
        return Closeness(share, "unequal", _index(wrong.argmax(), wrong.shape))
    return Closeness(share)


def _judge_beside_masks(
    actual: Array, expected: Array, judge: Callable[[Array, Array], Closeness]
) -> Closeness:
    """The elements that a finite mask has filled are judged apart, or they would hide the rest."""
    peak = float(max(expected.real.max(), -expected.real.min()))
    if peak >= _SMALLEST_MASK:
        masked = np.abs(expected) >= peak / 2
        rest = np.where(masked, 0, expected)
        if np.abs(rest).max() < peak / _MASK_RATIO:
            judged = _judge_beside_masks(np.where(masked, 0, actual), rest, judge)
            are_least = _is_least_of_a_dtype(actual) & _is_least_of_a_dtype(expected)
            masks = (np.where(masked & ~are_least, side, 0) for side in (actual, expected))
            of_masks = judge(*masks)
            return judged if of_masks and judged.error else of_masks
    return judge(actual, expected)


def _is_least_of_a_dtype(values: Array) -> Array:
    """Twins in two dtypes each mask with their own least value."""
    return np.isin(values, [-LARGEST[dtype] for dtype in ("float16", "bfloat16", "float32")])


def _judge_finite(
    actual: Array, expected: Array, ceiling: float, accepted: AcceptedError, is_gradient: bool
) -> Closeness:
    count = max(min(_FEWEST_PARTS, expected.size), expected.size // _LARGEST_PART)
    ours, theirs = (np.array_split(side.reshape(-1), count) for side in (actual, expected))
    # For each part: the norm of its errors, its own norm, its greatest error and its size.
    parts = np.array([_measured(*pair) for pair in zip(ours, theirs, strict=True)])
    error, norm = math.hypot(*parts[:, 0]), math.hypot(*parts[:, 1])
    if not error:
        return Closeness(0.0)
    magnitude = norm / math.sqrt(expected.size)
    closeness = Closeness(error / norm if norm else math.inf)
    limit = max(ceiling, accepted.around(magnitude))
    if not norm and parts[:, 2].max() <= accepted.absolute:
        return closeness
    if not closeness.error <= limit:
        return replace(closeness, flaw="beyond")
    typical = typical_error(sample_of(actual), sample_of(expected))
    if not accepted.absolute and typical > _TYPICAL_CEILINGS * limit:
        return replace(closeness, flaw="typical")
    usual = float(np.median(parts[:, 0] / np.sqrt(parts[:, 3]))) / magnitude
    far = max(_FAR_CEILINGS * limit, _FAR_TIMES_USUAL * usual)
    lone = max(limit, _LONE_TIMES_NEIGHBOURS * usual)
    if is_gradient:
        far = lone = _GRADIENT_TAIL * far
    starts = np.cumsum(parts[:, 3]) - parts[:, 3]
    for part in np.flatnonzero(parts[:, 2] > min(far, lone) * magnitude):
        errors = _errors(ours[part], theirs[part])
        position = (errors / np.maximum(np.abs(theirs[part]), magnitude)).argmax()
        index = _index(starts[part] + position, expected.shape)
        worst = errors[position] / max(magnitude, _local_magnitude(expected, index))
        if worst > far or (worst > lone and _is_alone(actual, expected, index)):
            return replace(closeness, flaw="outlier", index=index)
    return closeness


def _measured(actual: Array, expected: Array) -> tuple[float, float, float, int]:
    errors = _errors(actual, expected)
    return norm_of(errors), norm_of(_wide(expected)), float(errors.max()), errors.size


def _errors(actual: Array, expected: Array) -> Array:
    errors: Array = np.abs(_wide(actual) - expected)
    return errors


def _wide(values: Array) -> Array:
    return values.astype(np.result_type(values, np.float64), copy=False)


def _lines_through(index: Index) -> Iterator[tuple[int | slice, ...]]:
    return ((*index[:axis], slice(None), *index[axis + 1 :]) for axis in range(len(index)))


def _local_magnitude(values: Array, index: Index) -> float:
    """That of an element, or of its largest row or channel, which its rounding goes by."""
    lines = (_wide(values[line]) for line in _lines_through(index))
    return max([float(abs(values[index])), *(norm_of(x) / math.sqrt(x.size) for x in lines)])


def _is_alone(actual: Array, expected: Array, index: Index) -> bool:
    """Whether an element's error is far above that of its neighbours along every axis."""
    for line, position in zip(_lines_through(index), index, strict=True):
        errors = _errors(actual[line], expected[line])
        # Zeros, as after a ReLU, say nothing of the noise.
        others = (np.arange(errors.size) != position) & (expected[line] != 0)
        noise = np.quantile(errors[others], _NEIGHBOURS_QUANTILE) if others.any() else 0.0
        if errors[position] <= _LONE_TIMES_NEIGHBOURS * noise:
            return False
    return True


def _index(position: float | np.number, shape: Index) -> Index:
    return tuple(map(int, np.unravel_index(int(position), shape)))

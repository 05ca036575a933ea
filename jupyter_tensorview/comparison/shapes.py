"""Says how two shapes differ, in terms of the mistake that usually causes it."""

from __future__ import annotations

import math

from ..tensors.source import Index


def explain_shapes(actual: Index, expected: Index) -> str:
    """For two different shapes.

    >>> explain_shapes((2, 3, 5), (2, 5, 3))
    'the same axes in another order: permute actual by (0, 2, 1)'
    """
    if (0 in actual) != (0 in expected) and len(actual) != len(expected):
        return f"{'actual' if 0 in actual else 'expected'} is empty"
    if _squeezed(actual) == _squeezed(expected):
        return "they differ only in axes of length 1: squeeze or reshape one"
    if sorted(actual) == sorted(expected):
        order = permutation(actual, expected)
        fix = "transpose one" if len(actual) == 2 else f"permute actual by {order}"
        return f"the same axes in another order: {fix}"
    if math.prod(actual) == math.prod(expected) != 0:
        return f"both hold {math.prod(actual):,} values: one may need a reshape"
    if len(actual) != len(expected):
        return (
            f"actual has {_axes(actual)} and expected has {_axes(expected)}; nothing is broadcast"
        )
    return ", ".join(
        f"axis {axis} has length {ours} in actual and {theirs} in expected"
        for axis, (ours, theirs) in enumerate(zip(actual, expected, strict=True))
        if ours != theirs
    )


def _squeezed(shape: Index) -> Index:
    return tuple(length for length in shape if length != 1)


def permutation(actual: Index, expected: Index) -> Index:
    """The order of actual's axes that gives expected. Axes of equal length keep their order."""
    axes = {length: iter([a for a, n in enumerate(actual) if n == length]) for length in actual}
    return tuple(next(axes[length]) for length in expected)


def _axes(shape: Index) -> str:
    return "1 axis" if len(shape) == 1 else f"{len(shape)} axes"

"""Writes a typed scalar as the Python number that a person would have typed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..metadata import kind_of


def python_number(scalar: Any) -> bool | int | float | complex:
    """The shortest Python number that converts back to exactly this numpy scalar.

    >>> python_number(np.float32(0.1)), python_number(np.uint8(255))
    (0.1, 255)
    """
    kind = kind_of(scalar.dtype)
    if kind == "complex":
        return complex(python_number(scalar.real).real, python_number(scalar.imag).real)
    if kind != "float":
        return bool(scalar) if kind == "bool" else int(scalar)
    exact = float(scalar)
    if not math.isfinite(exact) or scalar.dtype.itemsize >= 8 or _is_short_integer(exact):
        return exact
    with np.errstate(over="ignore"):
        for digits in range(1, 10):
            short = float(f"{exact:.{digits}g}")
            # jax rounds a Python float to float32 on its way to any narrower dtype.
            if scalar.dtype.type(short) == scalar.dtype.type(np.float32(short)) == scalar:
                return short
    return exact


def _is_short_integer(number: float) -> bool:
    """256 in bfloat16 should not read 255.5, nor 65504 in float16 read 65500."""
    return number.is_integer() and abs(number) < 1e7

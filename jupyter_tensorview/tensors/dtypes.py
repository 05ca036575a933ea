"""The precision and range of each floating dtype, by its name in any framework."""

from __future__ import annotations

import re
from typing import NamedTuple


class _Format(NamedTuple):
    mantissa_bits: int
    largest: float


_FORMATS = {
    "float64": _Format(52, 1.7976931348623157e308),
    "float32": _Format(23, 3.4028234663852886e38),
    #: What a GPU may multiply float32 in.
    "tf32": _Format(10, 3.4011621342146535e38),
    "float16": _Format(10, 65504.0),
    "bfloat16": _Format(7, 3.3895313892515355e38),
    "float8_e4m3fn": _Format(3, 448.0),
    "float8_e5m2": _Format(2, 57344.0),
}
_PART_OF_COMPLEX = {"complex128": "float64", "complex64": "float32", "complex32": "float16"}
#: The formats of fewer than 16 bits name their mantissa: ``float8_e4m3fnuz``.
_NARROW = re.compile(r"float\d_e\dm(\d)")

#: The greatest finite value of each dtype that can overflow.
LARGEST = {name: each.largest for name, each in _FORMATS.items()}


def eps_of(dtype: str) -> float:
    """The gap between 1 and the next value, or 0 if the dtype is not an ordinary floating one.

    >>> eps_of("bfloat16"), eps_of("float8_e5m2fnuz"), eps_of("int32")
    (0.0078125, 0.25, 0.0)
    """
    if narrow := _NARROW.match(dtype):
        return 2.0 ** -int(narrow[1])
    known = _FORMATS.get(_PART_OF_COMPLEX.get(dtype, dtype))
    return 2.0**-known.mantissa_bits if known else 0.0

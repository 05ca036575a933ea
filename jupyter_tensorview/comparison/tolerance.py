"""The default tolerance of each dtype, and how a given rtol and atol override it."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..tensors.metadata import Metadata

#: (rtol, atol), as in `torch.testing.assert_close`, so that the two agree on what passes.
_DEFAULTS = {
    "bfloat16": (1.6e-2, 1e-5),
    "float16": (1e-3, 1e-5),
    "complex32": (1e-3, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "complex64": (1.3e-6, 1e-5),
}
_DOUBLE = (1e-7, 1e-7)
#: The formats of fewer than 16 bits name their mantissa: ``float8_e4m3fn``.
_MANTISSA = re.compile(r"float\d_e\dm(\d)")
#: torch's and GGUF's, which are read as float32.
_QUANTIZED = re.compile(r"q|[IT]?Q|(MX|NV)FP")


@dataclass(frozen=True)
class Tolerance:
    """Two values match if ``|actual - expected| <= atol + rtol * |expected|``."""

    rtol: float
    atol: float
    #: The dtype whose default this is, unless the user gave both figures.
    basis: str | None = None
    #: Which of the two the user gave, if only one.
    given: str | None = None


#: rtol and atol, each ``None`` unless the user gave it.
GivenTolerance = tuple[float | None, float | None]


def tolerance_for(actual: Metadata, expected: Metadata, given: GivenTolerance) -> Tolerance:
    """The default of the coarser dtype, with the figures that the user gave in place of its own."""
    rtol, atol = given
    default = max(_default(actual), _default(expected), key=lambda each: each.rtol)
    return Tolerance(
        default.rtol if rtol is None else rtol,
        default.atol if atol is None else atol,
        default.basis if rtol is None or atol is None else None,
        "rtol" if rtol is not None else "atol" if atol is not None else None,
    )


def _default(metadata: Metadata) -> Tolerance:
    dtype = metadata.dtype
    if metadata.kind not in ("float", "complex"):
        return Tolerance(0, 0, dtype)
    if narrow := _MANTISSA.match(dtype):
        return Tolerance(2.0 ** -int(narrow[1]), 1e-5, dtype)
    is_quantized = _QUANTIZED.match(dtype)
    return Tolerance(*_DEFAULTS.get("float32" if is_quantized else dtype, _DOUBLE), dtype)

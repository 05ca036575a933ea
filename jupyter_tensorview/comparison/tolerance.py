"""The default tolerance of two tensors, and how a given rtol and atol override it."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace

from ..tensors.dtypes import eps_of
from ..tensors.metadata import Metadata
from ..tensors.source import Source
from .norms import Norms
from .operands import PYTHON_NUMBERS
from .permuted import Permuted
from .stored import FileSource

#: (rtol, atol), as in `torch.testing.assert_close`, so that the two agree on what passes.
_DEFAULTS = {
    "bfloat16": (1.6e-2, 1e-5),
    "float16": (1e-3, 1e-5),
    "complex32": (1e-3, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "complex64": (1.3e-6, 1e-5),
}
_DOUBLE = (1e-7, 1e-7)
#: A narrower format's rtol is its eps, but no more than this: at 0.5, halving a value would pass.
_LOOSEST_RTOL, _NARROW_ATOL = 0.25, 1e-5
#: torch's and GGUF's, which are read as float32.
_QUANTIZED = re.compile(r"q|[IT]?Q|(MX|NV)FP")
#: A default atol is at most this share of the expected tensor's root mean square. Otherwise a
#: tensor of small values, such as Adam's second moment, would match zeros.
_SHARE_OF_RMS = 1e-3


@dataclass(frozen=True)
class Tolerance:
    """Two values match if ``|actual - expected| <= atol + rtol * |expected|``."""

    rtol: float
    atol: float
    #: What this is the default for, such as a dtype, unless the user gave both figures.
    basis: str | None = None
    #: Which of the two the user gave, if only one.
    given: str | None = None
    #: The dtype's own atol, if `atol` is less because the expected values are small.
    usual_atol: float | None = None


#: rtol and atol, each ``None`` unless the user gave it.
GivenTolerance = tuple[float | None, float | None]


def tolerance_for(
    actual: Source, expected: Source, given: GivenTolerance, in_files: bool = False
) -> Tolerance:
    """The default for two tensors, with the figures that the user gave in place of its own.

    `in_files` says that both come from files, though they are in memory now.
    """
    rtol, atol = given
    ours, theirs = actual.metadata, expected.metadata
    default = max(_default(ours), _default(theirs), key=lambda each: each.rtol)
    is_exact = [side.kind in ("int", "bool") for side in (ours, theirs)]
    in_files = in_files or (_is_in_a_file(actual) and _is_in_a_file(expected))
    if is_exact[0] != is_exact[1]:
        default = Tolerance(0, 0, "an integer against a float")
    elif in_files and ours.dtype == theirs.dtype and not any(given):
        default = Tolerance(0, 0, "two files of one dtype")
    elif ours.dtype in PYTHON_NUMBERS or theirs.dtype in PYTHON_NUMBERS:
        default = Tolerance(0, 0, "a list with large integers")
    return Tolerance(
        default.rtol if rtol is None else rtol,
        default.atol if atol is None else atol,
        default.basis if rtol is None or atol is None else None,
        "rtol" if rtol is not None else "atol" if atol is not None else None,
    )


def scaled_to(tolerance: Tolerance, norms: Norms) -> Tolerance:
    """The tolerance with a default atol lowered to suit the size of the expected values."""
    if tolerance.basis is None or tolerance.given == "atol" or not norms.expected:
        return tolerance
    most = _SHARE_OF_RMS * norms.expected / math.sqrt(norms.count)
    if most >= tolerance.atol:
        return tolerance
    return replace(tolerance, atol=most, usual_atol=tolerance.atol)


def _is_in_a_file(source: Source) -> bool:
    return isinstance(source.original if isinstance(source, Permuted) else source, FileSource)


def _default(metadata: Metadata) -> Tolerance:
    dtype, eps = metadata.dtype, eps_of(metadata.dtype)
    if metadata.kind not in ("float", "complex") or eps >= 1:  # a scale, which is a power of two
        return Tolerance(0, 0, dtype)
    if eps > eps_of("bfloat16"):
        return Tolerance(min(eps, _LOOSEST_RTOL), _NARROW_ATOL, dtype)
    is_quantized = _QUANTIZED.match(dtype)
    return Tolerance(*_DEFAULTS.get("float32" if is_quantized else dtype, _DOUBLE), dtype)

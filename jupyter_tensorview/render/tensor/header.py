"""What the static HTML and the payload both say of a tensor, before any markup."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...options import Options
from ...tensors.metadata import Metadata, widened
from ...tensors.snapshot import TensorSnapshot
from ...tensors.style import PrintStyle
from ..words import format_shape, shortened
from .trailer import finer_style

#: Beside a picture of the whole, the corners of one slice are enough.
SLICES_BESIDE_PICTURE = 1
_LONGEST_DTYPE = 120


class Header(NamedTuple):
    type_name: str
    dtype: str
    shape: str
    #: The device and the autograd state. May be empty.
    state: str


def header_of(metadata: Metadata) -> Header:
    shape = metadata.shape
    if shape is not None and metadata.axis_names:
        pairs = zip(metadata.axis_names, shape, strict=True)
        shape = tuple(f"{name}: {length}" if name else length for name, length in pairs)
    return Header(
        f"{metadata.framework}.{metadata.type_name}",
        shortened(metadata.dtype, _LONGEST_DTYPE),
        format_shape(shape),
        " · ".join(filter(None, [metadata.device, metadata.gradient])),
    )


def digit_alarms(snapshot: TensorSnapshot) -> dict[str, str]:
    """Counts of the "NaN" and "inf" among the digits, for where no statistics line gives them."""
    if snapshot.excerpt is None or snapshot.metadata.kind not in ("float", "complex"):
        return {}
    values = widened(np.ma.compressed(snapshot.excerpt.values))
    nan = np.isnan(values)
    counts = {"NaN": int(nan.sum()), "inf": int((np.isinf(values) & ~nan).sum())}
    where = " shown" if snapshot.elided else ""
    return {what: f"{count:,} {what}{where}" for what, count in counts.items() if count}


def digits_style(snapshot: TensorSnapshot, options: Options) -> PrintStyle:
    """The framework's style, made finer where values that differ would all look alike."""
    finer = finer_style(snapshot, options) if options.precision is None else None
    return finer[0] if finer else snapshot.style.under(options)


def nothing_text(snapshot: TensorSnapshot) -> str:
    """What stands for an excerpt that has no values."""
    if snapshot.elided and snapshot.metadata.size:
        return "⋯"
    return "empty" if snapshot.entries is None else "no stored values"


def asks_for_slices(options: Options) -> bool:
    """Someone who set how much to show wants to see the digits, even beside a picture."""
    return options.threshold is not None or options.edgeitems is not None

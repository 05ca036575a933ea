"""Writes the values of a reproduction as Python."""

from __future__ import annotations

from textwrap import fill

import numpy as np

from ...tensors.source import Array

#: A larger tensor is replaced by noise of its size, which may not show the fault.
_MOST_WRITTEN = 256
_WIDTH, _INDENT = 96, " " * 8
_HEADER = ("from math import inf, nan", "import numpy as np")


def array_code(values: Array) -> str:
    """An expression for a numpy array of these values or, if they are many, of ones like them."""
    shape, dtype = values.shape, values.dtype.name
    if values.size <= _MOST_WRITTEN:
        # str gives the fewest digits that tell a float32 from its neighbours.
        items = ", ".join(map(str, values.ravel()))
        if len(items) > _WIDTH // 2:
            items = "\n" + fill(items, _WIDTH, initial_indent=_INDENT, subsequent_indent=_INDENT)
        return f"np.array([{items}], {dtype!r}).reshape({shape})"
    finite = values[np.isfinite(values)].real.astype(np.float64)
    if values.dtype.kind in "biu":
        drawn = f"integers({int(finite.min())}, {int(finite.max()) + 1}, {shape})"
    else:
        drawn = f"normal({finite.mean():.4g}, {finite.std():.4g}, {shape})" if finite.size else ""
    return f"random.{drawn or f'normal(nan, 1, {shape})'}.astype({dtype!r})"


def script(imports: tuple[str, ...], lines: list[str]) -> str:
    body = "\n".join(lines)
    noise = ["random = np.random.default_rng(0)  # stands in for tensors too large to write out"]
    return "\n".join([*_HEADER, *imports, "", *(noise if "random." in body else []), body])

"""Measures what a training loop logs: numbers, arrays, and containers of them."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterator, Mapping
from functools import lru_cache
from numbers import Real
from typing import Any, cast

import numpy as np

from ..collections.containers import Opener, opener_of
from ..tensors.metadata import widened
from ..tensors.readers.registry import is_tensor_class
from .measurements import PendingValue, Series

_DEEPEST = 32


def named_leaves(name: str, value: Any, depth: int = _DEEPEST) -> Iterator[tuple[str, Any]]:
    """What a container holds, by dotted path.

    >>> list(named_leaves("grads", {"dense": [1, 2]}))
    [('grads.dense.0', 1), ('grads.dense.1', 2)]
    """
    opener = _opener_of(cast(Hashable, type(value))) if depth else None
    contents = opener(value) if opener else None
    if contents is None:
        yield name, value
        return
    for key, item in zip(contents.keys, contents.values, strict=True):
        yield from named_leaves(f"{name}.{key}" if name else str(key), item, depth - 1)


@lru_cache(maxsize=256)
def _opener_of(cls: type) -> Opener | None:
    return None if is_tensor_class(cls) else opener_of(cls)


def logged_values(values: Mapping[str, Any]) -> list[PendingValue]:
    """A value for each number and array, in the order given."""
    parts: list[PendingValue] = []
    jax_positions = []
    for key, tree in values.items():
        for name, leaf in named_leaves(key, tree):
            part = _pending_value(name, leaf)
            if part is None:
                if leaf is tree and leaf is not None:
                    raise TypeError(
                        f"cannot log {key}, a {type(leaf).__name__}: expected a number, an array "
                        "with values, or a container of them"
                    )
                continue
            if _is_a(part.value, "jax", "Array"):
                jax_positions.append(len(parts))
            parts.append(part)
    if jax_positions:
        from .jax import norms

        numbers = norms([parts[at].value for at in jax_positions])
        for at, number in zip(jax_positions, numbers, strict=True):
            parts[at] = parts[at]._replace(value=number)
    return parts


def _pending_value(name: str, leaf: Any) -> PendingValue | None:
    """That of a jax array holds the array, since all of those are reduced together."""
    if type(leaf) is float or isinstance(leaf, Real):
        return PendingValue(Series("scalar", name), float(leaf))
    if _is_a(leaf, "torch", "Tensor"):
        from .torch.reductions import norm, plain

        values = plain(leaf)
        size = values.numel()
        real = values.abs() if values.is_complex() else values
        wide = real if real.element_size() > 1 and real.is_floating_point() else real.float()
        value = wide.reshape(()).clone() if size == 1 else norm(wide)
    elif _is_a(leaf, "jax", "Array"):
        from .jax import is_numeric

        size, value = leaf.size * is_numeric(leaf), leaf
    elif isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind not in "OSUMm":
        array = widened(np.asarray(leaf)).ravel()
        wide = (np.abs(array) if array.dtype.kind == "c" else array).astype(np.float64)
        with np.errstate(all="ignore"):
            size, value = wide.size, float(wide[0] if wide.size == 1 else np.linalg.norm(wide))
    else:
        return None
    return (
        PendingValue(Series("scalar" if size == 1 else "array", name), value, size)
        if size
        else None
    )


def _is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))

"""The class in which some releases of jax wrap a numpy constant. Imports nothing of jax."""

from __future__ import annotations

from typing import Any

import numpy as np

MODULE = "jax._src.literals"
#: Its name in jax 0.7.2, and from 0.8 on. Later it became a subclass of ndarray.
CLASSES = ("LiteralArray", "TypedNdArray")


def unwrap_literal(value: Any) -> Any:
    """The numpy array inside such a wrapper. Any other value comes back as it is."""
    cls = type(value)
    is_wrapper = cls.__module__ == MODULE and cls.__name__ in CLASSES
    return np.asarray(value) if is_wrapper and not isinstance(value, np.ndarray) else value

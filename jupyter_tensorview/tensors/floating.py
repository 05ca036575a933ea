"""The floating-point error state that our own arithmetic runs under."""

from contextlib import AbstractContextManager

import numpy as np


def allowing_underflow() -> AbstractContextManager[object]:
    """numpy's default, which scaling a tiny value relies on, and `np.seterr` may have changed."""
    return np.errstate(under="ignore")

"""tv.print: the text of a view, for scripts, terminals and the inside of transforms."""

from __future__ import annotations

import builtins
from typing import Any, TextIO

from ..view import view_of


def print(*objects: object, file: TextIO | None = None, **options: Any) -> None:
    """Like the built-in ``print``, with tensors, graphs and collections in our text.

    >>> import numpy as np
    >>> print("x =", np.arange(3.0))
    x = array([0., 1., 2.])
    [ numpy float64{3} ]
    """
    builtins.print(*(view_of(obj, options, pictures=False) or obj for obj in objects), file=file)

"""tv.print: the text of a view, for scripts, terminals and the inside of transforms."""

from __future__ import annotations

import builtins
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

from ..compat.torch.compiling import at_compile_time, uncompiled
from ..options import validated
from ..view import view_of


def print(*objects: object, file: TextIO | None = None, **options: Any) -> None:
    """Like the built-in ``print``, with tensors, graphs and collections in our text.

    In a function under ``torch.compile``, it prints the real values of each call.

    Args:
        *objects: What to print. Anything that `view` does not take is printed as usual.
        file: Where to write. The default is ``sys.stdout``.
        **options: Display options for this call: see `Options`.

    Raises:
        TypeError: If an option is unknown, or its value has the wrong type.
        ValueError: If an option's value is out of range.

    >>> import numpy as np
    >>> print("x =", np.arange(3.0))
    x = array([0., 1., 2.])
    [ numpy float64{3} ]
    """
    if not at_compile_time(_print_at_each_call):
        uncompiled(write)(objects, file, options)


def write(objects: Sequence[object], file: TextIO | None, options: Mapping[str, Any]) -> None:
    validated(options)  # also where there is no tensor to apply them to
    views = [view_of(obj, options, pictures=False) for obj in objects]
    shown = (obj if view is None else view for obj, view in zip(objects, views, strict=True))
    builtins.print(*shown, file=file)


def _print_at_each_call(context: Any) -> None:
    from ..printing.compiled import call_at_run_time

    call_at_run_time(write, context, ("objects", "file", "options"))

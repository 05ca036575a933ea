"""What `torch.compile` knows, printed from inside the function that it is compiling.

These print once for each compilation, and not at each call. They cause no graph break and guard on
none of the values that they show. In code that is not being compiled, they do nothing.
"""

import sys as _sys
from typing import Any as _Any
from typing import Literal as _Literal

from .compat.torch.compiling import at_compile_time as _at_compile_time

__all__ = ["print_locals", "print_stack"]


def print_locals() -> None:
    """Prints the caller's local variables: a table in a notebook, and lines elsewhere.

    >>> import torch
    >>> @torch.compile(backend="eager")
    ... def double(x):
    ...     y = x * 2
    ...     print_locals()
    ...     return y
    >>> _ = double(torch.ones(2))
    x = FakeTensor(..., size=(2,))
    y = FakeTensor(..., size=(2,))
    """
    _at_compile_time(_show_locals)


def print_stack() -> None:
    """Prints the value stack: the operands that wait for the current call, oldest first.

    Those of the compiled functions that led here are included.

    >>> import torch
    >>> def inner(x):
    ...     print_stack()
    ...     return x
    >>> _ = torch.compile(lambda x: x.sum() + inner(x), backend="eager")(torch.ones(2))
    - FakeTensor(..., size=())
    """
    _at_compile_time(_show_stack)


def _show_locals(context: _Any) -> None:
    _show(context, "locals")


def _show_stack(context: _Any) -> None:
    _show(context, "stack")


def _show(context: _Any, part: _Literal["locals", "stack"]) -> None:
    from .printing.inspection import describe_frame

    document = describe_frame(context, part)
    if document is None:
        return
    # A kernel's own stream, and not one that the user has redirected, leads to a notebook.
    if type(_sys.stdout).__module__.startswith("ipykernel"):
        bundle = {"text/plain": document.to_text(), "text/html": str(document.to_html())}
        _sys.modules["IPython.display"].display(bundle, raw=True)
    else:
        print(document.to_text())

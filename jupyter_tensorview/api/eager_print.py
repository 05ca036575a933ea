"""tv.eager_print: ``print(x)`` inside TorchScript, as it reads in eager mode."""

from __future__ import annotations

import sys
from collections.abc import Callable
from io import StringIO
from typing import Any

from .print import write


def eager_print(scripted: Callable[..., Any]) -> Callable[..., Any]:
    """A callable like a scripted function, method or module, whose ``print`` writes our text.

    A module shares its parameters and attributes with the original, which prints as before.

    Args:
        scripted: A result of ``torch.jit.script``, ``trace`` or ``load``, or a method of one.

    Returns:
        An edited copy, called in the same way.

    Raises:
        TypeError: If `scripted` is not TorchScript.

    >>> import torch
    >>> unit = torch.jit.CompilationUnit("def show(x):\\n    print(x)\\n")
    >>> eager_print(unit.show)(torch.ones(2))
    tensor([1., 1.])
    [ CPUFloatType{2} ]
    """
    printing = None
    if "torch" in sys.modules:
        from ..printing.script import with_prints_replaced

        printing = with_prints_replaced(scripted, _text)
    if printing is None:
        raise TypeError(
            f"eager_print needs a result of torch.jit.script, trace or load, not a "
            f"{type(scripted).__name__}; in ordinary Python, use tv.print"
        )
    return printing


def _text(value: object) -> str:
    text = StringIO()
    write([value], text, {})
    return text.getvalue().removesuffix("\n")

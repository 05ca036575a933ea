"""Tells the user's stack frames from all others, and clears ours after an interrupt."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from functools import lru_cache, wraps
from traceback import walk_tb
from typing import ParamSpec, TypeVar

import numpy as np

_PACKAGE = os.path.dirname(__file__) + os.sep
_STANDARD = sysconfig.get_path("stdlib") + os.sep
_INSTALLED = re.compile(r"-packages[/\\]([^/\\]+)")
_FRAMEWORKS = ("torch", "jax", "jaxlib")

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Author(IntEnum):
    """Who wrote a file. The lower the number, the better its line tells a user where an op is."""

    USER = 0
    #: An installed package, such as transformers.
    LIBRARY = 1
    #: The code that fx writes for a graph.
    GENERATED = 2
    #: torch or jax.
    FRAMEWORK = 3
    #: This package, or Python's own library.
    PLUMBING = 4


@lru_cache(maxsize=4096)
def author_of(file: str) -> Author:
    """By the path alone, which may be that of another machine, as in an exported graph.

    >>> author_of("/env/site-packages/torch/nn/functional.py").name, author_of("model.py").name
    ('FRAMEWORK', 'USER')
    """
    if file.startswith((_PACKAGE, "<frozen ")):
        return Author.PLUMBING
    if file.startswith("<eval_with_key>"):
        return Author.GENERATED
    installed = _INSTALLED.search(file)
    if (installed and installed[1] in _FRAMEWORKS) or file.startswith(_framework_folders()):
        return Author.FRAMEWORK
    if installed:
        return Author.LIBRARY
    return Author.PLUMBING if file.startswith(_STANDARD) else Author.USER


def _framework_folders() -> tuple[str, ...]:
    """Those of the frameworks that are imported, which may be built from source."""
    files = (getattr(sys.modules.get(name), "__file__", None) for name in _FRAMEWORKS)
    return tuple(os.path.dirname(file) + os.sep for file in files if file)


def is_plumbing(file: str) -> bool:
    """Whether a file is of this package or of Python's library, and so is no op's source."""
    return author_of(file) is Author.PLUMBING


def interruptible(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Makes an interrupt of a function exit the context managers that it caught halfway.

    A notebook keeps the last traceback, whose frames would keep them open until the next error.
    """

    @wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        numpy_errors = np.geterr()
        try:
            return function(*args, **kwargs)
        except KeyboardInterrupt as interrupt:
            _clear_own_frames(interrupt)
            np.seterr(**numpy_errors)
            raise

    return wrapper


def _clear_own_frames(error: BaseException) -> None:
    for frame, _ in reversed([*walk_tb(error.__traceback__)]):
        if is_plumbing(frame.f_code.co_filename):
            with suppress(RuntimeError):  # it is still running
                frame.clear()
                # Under a debugger or profiler the frame has a copy of its variables, emptied here.
                frame.f_locals  # noqa: B018

"""Tells this package's stack frames from the user's, and clears them after an interrupt."""

from __future__ import annotations

import os
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from traceback import walk_tb
from typing import ParamSpec, TypeVar

import numpy as np

_PACKAGE = os.path.dirname(__file__) + os.sep
_STANDARD = sysconfig.get_path("stdlib") + os.sep

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def is_plumbing(file: str) -> bool:
    """Whether a file is of this package or of Python's library, and so is no op's source."""
    standard = file.startswith(_STANDARD) and "-packages" not in file
    return standard or file.startswith((_PACKAGE, "<frozen "))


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

"""The display options: one frozen record, validated in one place."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from numbers import Real
from threading import Lock
from types import MappingProxyType
from typing import Any, Literal, cast

import numpy as np

Axis = int | str
ScaleOption = Literal["auto", "linear", "log", "classes"]

TRAILERS = ("off", "short", "full")
STATS = ("off", "auto", "exact")
SCALES = ("auto", "linear", "log", "classes")
IMAGE_LAYOUTS = ("CHW", "HWC", "HW")
MOST_DIGITS = 50


@dataclass(frozen=True)
class Options:
    """How things are shown. ``None`` follows the framework's own print options.

    >>> import jupyter_tensorview as tv
    >>> tv.get_options().trailer
    'short'
    """

    precision: int | None = None
    threshold: int | None = None
    edgeitems: int | None = None
    linewidth: int | None = None
    sci_mode: bool | None = None
    trailer: Literal["off", "short", "full"] = "short"
    stats: Literal["off", "auto", "exact"] = "auto"
    #: The overview's row and column axes, by position or name.
    axes: tuple[Axis, ...] | None = None
    axis_names: tuple[str | None, ...] | None = None
    #: Tick labels, as pairs of an axis and its labels.
    labels: tuple[tuple[Axis, tuple[str, ...]], ...] | None = None
    #: Whether to draw a picture, or its layout. ``None`` decides by the shape.
    image: bool | str | None = None
    #: How values become colours or heights. "auto" decides by the values.
    scale: ScaleOption = "auto"


class _Expected(Exception):
    """Raised by a check, with what it wanted."""


def _whole(least: int, most: int = sys.maxsize) -> Callable[[Any], int]:
    wanted = f"of at least {least}" if most == sys.maxsize else f"from {least} to {most}"

    def check(value: Any) -> int:
        if isinstance(value, Real) and not isinstance(value, bool):
            number = min(cast(float, value), sys.maxsize)  # inf is the usual way to say "all"
            if least <= number <= most and number == math.floor(number):
                return int(number)
        raise _Expected(f"a whole number {wanted}")

    return check


def _one_of(*choices: str) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if isinstance(value, str) and value.strip().lower() in choices:
            return value.strip().lower()
        raise _Expected("one of " + ", ".join(map(repr, choices)))

    return check


def _flag(value: Any) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise _Expected("True, False or None")


def _image(value: Any) -> bool | str:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    # A leading N is how people name a batch; leading axes are a batch in any case.
    layout = value.strip().upper().removeprefix("N") if isinstance(value, str) else None
    if layout in IMAGE_LAYOUTS:
        return str(layout)
    raise _Expected("True, False, None or one of " + ", ".join(map(repr, IMAGE_LAYOUTS)))


def _axis(value: Any) -> Axis:
    if isinstance(value, str):
        return value
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return int(value)
    raise _Expected("given by an axis's position or name")


def _items(value: Any, wanted: str) -> tuple[Any, ...]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise _Expected(wanted)
    return tuple(value.tolist() if hasattr(value, "tolist") else value)


def _axes(value: Any) -> tuple[Axis, ...]:
    axes = tuple(map(_axis, value if isinstance(value, tuple | list) else (value,)))
    if len(axes) not in (1, 2) or len(set(axes)) != len(axes):
        raise _Expected("one axis or two different ones, such as (2, 3)")
    return axes


def _axis_names(value: Any) -> tuple[str | None, ...]:
    if isinstance(value, str):
        value = value.replace(",", " ").split()
    names = _items(value, "a name for each axis, such as ('head', 'query', 'key')")
    return tuple(None if name is None else str(name) for name in names)


def _labels(value: Any) -> tuple[tuple[Axis, tuple[str, ...]], ...]:
    wanted = "a mapping from axis to labels, such as {-1: tokens}"
    pairs = _items(value.items() if isinstance(value, Mapping) else value, wanted)
    if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise _Expected(wanted)
    return tuple((_axis(axis), tuple(map(str, _items(ticks, wanted)))) for axis, ticks in pairs)


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "precision": _whole(0, MOST_DIGITS),
    "threshold": _whole(0),
    "edgeitems": _whole(0),
    "linewidth": _whole(1),
    "sci_mode": _flag,
    "trailer": _one_of(*TRAILERS),
    "stats": _one_of(*STATS),
    "axes": _axes,
    "axis_names": _axis_names,
    "labels": _labels,
    "image": _image,
    "scale": _one_of(*SCALES),
}


def validated(changes: Mapping[str, Any]) -> dict[str, Any]:
    """The changes in canonical form, or an error that names the option at fault."""
    checked = {}
    for name, value in changes.items():
        if name not in _CHECKS:
            raise TypeError(f"unknown option {name!r}; the options are {', '.join(_CHECKS)}")
        unset = value is None and getattr(Options, name) is None
        try:
            checked[name] = None if unset else _CHECKS[name](value)
        except _Expected as wanted:
            raise ValueError(f"{name} must be {wanted}, not {value!r:.80}") from None
    return checked


def changed(base: Options, changes: Mapping[str, Any]) -> Options:
    return replace(base, **validated(changes)) if changes else base


def without_axes(options: Options) -> Options:
    """For a tensor other than the one whose axes the options choose, name and label."""
    return replace(options, axes=None, axis_names=None, labels=None)


_defaults = Options()
_defaults_lock = Lock()
_scoped: ContextVar[Mapping[str, Any]] = ContextVar("options", default=MappingProxyType({}))


def get_options() -> Options:
    """The options in force here: the defaults, under any ``with tv.options(...)``.

    Returns:
        A frozen `Options`.

    >>> get_options().precision is None
    True
    """
    scoped = _scoped.get()
    return replace(_defaults, **scoped) if scoped else _defaults


def set_options(**changes: Any) -> None:
    """Changes the defaults, for every thread. A bad option changes nothing.

    Args:
        **changes: New values for any of the fields of `Options`: precision, threshold, edgeitems,
            linewidth, sci_mode, trailer, stats, axes, axis_names, labels, image and scale.

    Raises:
        TypeError: For an unknown option.
        ValueError: For a value that the option does not take.

    >>> set_options(precision=2)
    >>> get_options().precision
    2
    >>> set_options(precision=None)
    """
    global _defaults
    with _defaults_lock:
        _defaults = changed(_defaults, changes)


@contextmanager
def options(**changes: Any) -> Iterator[Options]:
    """Changes options inside a ``with`` block, for this thread or task alone.

    Args:
        **changes: As for `set_options`.

    Returns:
        A context manager that gives the `Options` in force inside the block.

    Raises:
        TypeError: For an unknown option.
        ValueError: For a value that the option does not take.

    >>> with options(trailer="off"):
    ...     get_options().trailer
    'off'
    """
    token = _scoped.set({**_scoped.get(), **validated(changes)})
    try:
        yield get_options()
    finally:
        _scoped.reset(token)

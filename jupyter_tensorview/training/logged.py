"""Measures what a training loop logs, and audits the gradients and parameters among it."""

from __future__ import annotations

import math
import sys
import zlib
from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from ..collections.leaves import leaves
from ..tensors.metadata import widened
from ..tensors.readers.registry import is_tensor_class
from .facts import Fact
from .measurements import ModelCall, PendingValue, Series
from .monitor import MOST_SERIES, Monitor
from .roles import role_of

#: A layer behind one that starts at zero has no gradient for the first few steps.
ZERO_GRADIENT_PATIENCE = 8
_ALWAYS_ZERO = Fact(
    "{} is exactly 0 at every step: a stop_gradient, a rounding or an argmax cuts it off from the "
    "loss, or its weights are unused",
    ZERO_GRADIENT_PATIENCE,
    is_from_start_only=True,
    is_of_parameters=False,
)
_UNCHANGED = Fact(
    "{} does not change: the updated parameters are not kept, the learning rate is 0, or the "
    "updates are lost in rounding",
    ZERO_GRADIENT_PATIENCE,
    is_of_parameters=False,
)
_FROZEN = Fact("{} does not change, as if frozen", weight="note", is_of_parameters=False)


def logged_leaves(values: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """The numbers and arrays, each under its path. Raises TypeError for what cannot be logged."""
    found: list[tuple[str, Any]] = []
    for key, tree in values.items():
        if isinstance(tree, str | bytes | complex):
            raise TypeError(
                f"cannot log {key}, a {type(tree).__name__}: expected a number, an array with "
                "values, or a container of them"
            )
        is_float = type(tree) is float
        found += [(key, tree)] if is_float else leaves([(key, tree)], _is_value, 10 * MOST_SERIES)
    if any(_is_a(leaf, "jax.core", "Tracer") for _, leaf in found):
        raise TypeError("watch.log needs values: call it outside jit, on what the step returns")
    return found


def _is_value(cls: type) -> bool:
    return issubclass(cls, Real | np.generic) or is_tensor_class(cls)


class LoggedValues:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._checksums: dict[str, float] = {}
        #: The paths of the gradients below their keyword.
        self._gradients: set[str] = set()

    def add(self, named: list[tuple[str, Any]], call: ModelCall | None, *, late: bool) -> None:
        monitor, measured = self._monitor, _measured(named, call)
        monitor.add((part for part, _ in measured), late=late)
        if gradients := [part for part, _ in measured if role_of(part.series) == "gradient"]:
            names = [each.series.name for each in gradients]
            monitor.ask([g.value for g in gradients], partial(self._audit_gradients, names, late))
        if sums := {p.series.name: s for p, s in measured if role_of(p.series) == "parameter"}:
            monitor.ask([*sums.values()], partial(self._audit_parameters, [*sums]))

    def _audit_gradients(self, names: list[str], late: bool, norms: list[float]) -> None:
        monitor = self._monitor
        self._gradients.update(map(_below_keyword, names))
        answers = {name: None if x else _ALWAYS_ZERO for name, x in zip(names, norms, strict=True)}
        monitor.facts.observe("logged gradients", monitor.steps, answers)
        if not monitor.has_model:
            monitor.add([PendingValue(Series("norm", ""), math.hypot(*norms))], late=late)

    def _audit_parameters(self, names: list[str], checksums: list[float]) -> None:
        now = dict(zip(names, checksums, strict=True))
        answers = {
            name: self._why_unchanged(name) if now[name] == self._checksums[name] else None
            for name in names
            if name in self._checksums
        }
        self._checksums.update(now)
        self._monitor.facts.observe("logged parameters", self._monitor.steps, answers)

    def _why_unchanged(self, name: str) -> Fact:
        """If gradients are logged for other parameters only, this one is not meant to train."""
        trained = self._gradients & {*map(_below_keyword, self._checksums)}
        return _FROZEN if trained and _below_keyword(name) not in trained else _UNCHANGED


def _below_keyword(path: str) -> str:
    return path.replace("[", ".[").partition(".")[2]


def _measured(
    named: list[tuple[str, Any]], call: ModelCall | None
) -> list[tuple[PendingValue, Any]]:
    """The value of each leaf that has numbers, with a checksum of its bits if it is a parameter."""
    of_jax: dict[str, tuple[float, float]] = {}
    if arrays := {name: leaf for name, leaf in named if _is_a(leaf, "jax", "Array")}:
        from .jax import reduced

        of_jax = reduced(arrays)
    measured = []
    for name, leaf in named:
        size, value, checksum = _reduced(name, leaf, of_jax)
        if size:
            series = Series("scalar" if size == 1 else "array", name)
            measured.append((PendingValue(series, value, size, call), checksum))
    return measured


def _reduced(name: str, leaf: Any, of_jax: dict[str, tuple[float, float]]) -> tuple[int, Any, Any]:
    """Its size, its one value or its L2 norm, and a checksum."""
    if type(leaf) is float or isinstance(leaf, Real):
        return 1, float(leaf), float(leaf)
    if name in of_jax:
        return leaf.size, *of_jax[name]
    is_parameter = role_of(Series("array", name)) == "parameter"
    if _is_a(leaf, "torch", "Tensor") and not leaf.is_meta:
        from .torch.reductions import checksum, norm, plain

        values = plain(leaf)
        real = values.abs() if values.is_complex() else values
        wide = real if real.element_size() > 1 and real.is_floating_point() else real.float()
        value = wide.reshape(()).clone() if wide.numel() == 1 else norm(wide)
        return wide.numel(), value, checksum(wide) if is_parameter else None
    if isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind not in "OSUMm":
        array = widened(np.asarray(leaf)).ravel()
        wide = (np.abs(array) if array.dtype.kind == "c" else array).astype(np.float64)
        with np.errstate(all="ignore"):
            value = float(wide[0] if wide.size == 1 else np.linalg.norm(wide))
        return wide.size, value, float(zlib.crc32(wide.data)) if is_parameter else None
    return 0, None, None


def _is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))

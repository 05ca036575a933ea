"""Runs an edited copy of a TorchScript graph in place of the original, on the same module."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch

from ..compat.torch import printing as compat

#: From a function or a method to an edited copy of its graph.
Edit = Callable[[Any], Any]


def rebuilt(scripted: Any, edit: Edit, feature: str) -> Callable[..., Any] | None:
    """A callable like `scripted` that runs the edited graph. None if it is not TorchScript.

    `feature` is the public function that was called, for error messages.
    """
    if isinstance(scripted, Rebuilt):
        return scripted
    if isinstance(scripted, torch.jit.ScriptModule):
        return _module(scripted, edit, feature)
    if isinstance(scripted, torch.ScriptMethod):
        return Rebuilt(scripted, edit, feature, (scripted.owner,))
    is_function = isinstance(scripted, torch.jit.ScriptFunction)
    return Rebuilt(scripted, edit, feature) if is_function else None


def _module(module: Any, edit: Edit, feature: str) -> Any:
    """A second Python handle on the same compiled module, with its methods shadowed."""
    handle = object.__new__(type(module))
    vars(handle).update(vars(module))
    compiled = compat.compiled_module(module)
    for name, method in compat.methods_of(compiled, feature).items():
        if name == "forward" or not name.startswith("__"):
            vars(handle)[name] = Rebuilt(method, edit, feature, (compiled,))
    return handle


class Rebuilt:
    """Called like the original function or method, and has its attributes."""

    def __init__(self, original: Any, edit: Edit, feature: str, owner: tuple[Any, ...] = ()):
        self._original, self._owner, self._feature = original, owner, feature
        self._function = compat.function_from_graph(original.name, edit(original), feature)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*self._positional([*self._owner, *args], kwargs))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_original"), name)

    def __repr__(self) -> str:
        return f"{self._feature.removeprefix('tv.')}({self._original.name})"

    def _positional(self, args: list[Any], kwargs: dict[str, Any]) -> list[Any]:
        """A function made from a graph has lost its parameters' names and defaults."""
        name = self._original.name
        for parameter in self._original.schema.arguments[len(args) :]:
            if parameter.name in kwargs:
                args.append(kwargs.pop(parameter.name))
            elif parameter.has_default_value():
                args.append(deepcopy(parameter.default_value))
            else:
                raise TypeError(f"{name}() is missing its argument {parameter.name!r}")
        if kwargs:
            raise TypeError(f"{name}() got an unknown or repeated argument {next(iter(kwargs))!r}")
        return args

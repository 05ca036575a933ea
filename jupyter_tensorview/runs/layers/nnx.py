"""Finds the modules of flax's nnx that are running. Unlike linen's, they set no named scope."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from traceback import walk_stack
from typing import Any

from ...collections.leaves import Named
from ...graphs.model import Scope
from .model import Nesting, without_recursion


class NnxModules:
    """Reads the Python stack, so it sees no module inside a function that jax has traced."""

    def __init__(self) -> None:
        self._nnx: Any = sys.modules.get("flax.nnx")
        #: By id, each with the module, so that no other takes that id.
        self._paths: dict[int, tuple[str, object]] = {}
        self._first_class: type | None = None

    def running(self) -> Nesting:
        if self._nnx is None:
            return ()
        frames = (frame for frame, _ in walk_stack(sys._getframe()))
        calls = (f for f in frames if f.f_code.co_name == "__call__" and f.f_code.co_argcount)
        owners = (frame.f_locals.get(frame.f_code.co_varnames[0]) for frame in calls)
        modules = [each for each in owners if issubclass(type(each), self._nnx.Module)]
        scopes: list[Scope] = []
        for module in reversed(modules):
            if path := self._path_of(module, scopes[-1].path if scopes else ""):
                scopes.append(Scope(path, type(module).__name__))
        return without_recursion(tuple(scopes))

    def among(self, named: Sequence[Named]) -> list[Named]:
        return [pair for pair in named if self._nnx and issubclass(type(pair[1]), self._nnx.Module)]

    def add(self, model: object, name: str) -> None:
        """Names a model and all the modules inside it."""
        self._first_class = self._first_class or type(model)
        for path, node in self.among([*self._nnx.iter_graph(model)]):
            dotted = ".".join(map(str, (name, *path))).lstrip(".")
            self._paths.setdefault(id(node), (dotted, node))

    def _path_of(self, module: object, caller: str) -> str:
        """A transform runs a copy of the model. Any other stranger is named by its class."""
        if id(module) not in self._paths:
            is_the_model = not caller and self._first_class in (None, type(module))
            self.add(module, "" if is_the_model else f"{caller}.{type(module).__name__}")
        return self._paths[id(module)][0]

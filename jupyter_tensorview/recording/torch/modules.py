"""Gives modules their paths, and their weights their names."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from ...graphs.model import Scope
from ...runs.records import ExternalTensor
from ..calls import Named
from .memory import Memory


class Modules:
    """One model's paths are those of its `named_modules()`. Several go by variable name."""

    def __init__(self, memory: Memory, named: Sequence[Named]) -> None:
        self._memory = memory
        #: By identity. Holding each module keeps its identity from being reused.
        self._scopes: dict[int, tuple[Any, Scope]] = {}
        roots = _outermost([pair for pair in named if isinstance(pair[1], torch.nn.Module)])
        models = [module for name, module in roots if name == "self"]
        models = models or [module for _, module in roots if next(module.children(), None)]
        self._has_root = bool(models)
        for name, module in roots:
            self._adopt(module, "" if [module] == models else name)

    def __iter__(self) -> Iterator[Any]:
        return (module for module, _ in self._scopes.values())

    def scopes(self, running: Sequence[Any]) -> tuple[Scope, ...]:
        """Of the modules that are running, outermost first."""
        scopes: list[Scope] = []
        for module in running:
            if id(module) not in self._scopes:
                self._adopt(module, self._path_of_stranger(module, scopes))
            scope = self._scopes[id(module)][1]
            if scope.path and scope not in scopes[-1:]:
                scopes.append(scope)
        return tuple(scopes)

    def _path_of_stranger(self, module: Any, outer: Sequence[Scope]) -> str:
        if not self._has_root and not outer and next(module.children(), None):
            self._has_root = True
            return ""
        return f"{outer[-1].path}.{type(module).__name__}" if outer else type(module).__name__

    def _adopt(self, root: Any, prefix: str) -> None:
        for path, module in root.named_modules(prefix=prefix):
            if id(module) in self._scopes:
                continue
            # torch.compile wraps a module in another.
            path = ".".join(part for part in path.split(".") if part != "_orig_mod")
            kind = getattr(module, "original_name", None) or type(module).__name__
            self._scopes[id(module)] = module, Scope(path, str(kind))
            for role, name, tensor in _tensors_of(module):
                dotted = f"{path}.{name}".lstrip(".")
                self._memory.name(tensor, ExternalTensor(role, dotted, path, holder(tensor)))


def holder(tensor: Any) -> Callable[[], Any]:
    return lambda: tensor


def _tensors_of(module: Any) -> list[tuple[Any, str, Any]]:
    plain = [(name, v) for name, v in vars(module).items() if isinstance(v, torch.Tensor)]
    found = [("weight", name, t) for name, t in module.named_parameters(recurse=False)]
    found += [("buffer", name, t) for name, t in (*module.named_buffers(recurse=False), *plain)]
    return [entry for entry in found if not torch.nn.parameter.is_lazy(entry[2])]


def _outermost(named: Sequence[Named]) -> list[Named]:
    inner = {id(child) for _, module in named for child in [*module.modules()][1:]}
    unique = {id(module): (name, module) for name, module in reversed(named)}
    return [pair for key, pair in reversed(unique.items()) if key not in inner]

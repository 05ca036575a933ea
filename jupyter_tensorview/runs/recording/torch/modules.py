"""Gives modules their paths, and their weights and buffers their names."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count
from typing import Any

import torch

from ....collections.leaves import Named
from ....compat.torch import recording as compat
from ....graphs.model import Scope
from ...events import ExternalTensor, Role
from ...facts import ModuleFacts
from .aliases import AliasTracker


class ModulePaths:
    """The path of each module, as `named_modules()` gives it.

    If the call reaches several models, each path starts with its model's variable.
    """

    def __init__(self, aliases: AliasTracker, named: Sequence[Named]) -> None:
        self._aliases = aliases
        #: By identity. Holding each module keeps its identity from being reused.
        self._scopes: dict[int, tuple[Any, Scope]] = {}
        self._nestings: dict[tuple[int, ...], tuple[object, tuple[Scope, ...]]] = {}
        #: The packages that define the modules' classes and their base classes.
        self.packages: set[str] = set()
        roots = _outermost([pair for pair in named if isinstance(pair[1], torch.nn.Module)])
        models = [module for name, module in roots if name == "self"]
        models = models or [module for _, module in roots if _children(module)]
        self._has_root = bool(models)
        for name, module in roots:
            self._register(module, "" if [module] == models else name)
        #: One that is first met as it runs may have been made by the call.
        self._callers = [*self._scopes.values()]
        #: All that the call can reach, through objects and other functions too, outermost first.
        self.held: Sequence[Named] = ()

    def __iter__(self) -> Iterator[Any]:
        return (module for module, _ in self._scopes.values())

    def tensors(self) -> Iterator[Named]:
        """What the caller's modules hold now, under labels like ``buffer norm.running_var``."""
        for module, scope in self._callers:
            for role, name, tensor in _tensors_of(module):
                yield f"{role} {f'{scope.path}.{name}'.lstrip('.')}", tensor

    def paths(self) -> dict[int, str]:
        return {key: scope.path for key, (_, scope) in self._scopes.items()}

    def facts(self) -> dict[str, ModuleFacts]:
        """A compiled module stands in place of its wrapper, which has the same path."""
        sizes: dict[int, dict[int, int]] = {}
        return {
            scope.path: ModuleFacts(
                scope.kind, sum(_parameter_sizes(module, sizes).values()), module.training
            )
            for module, scope in self._scopes.values()
        }

    def scope_of(self, module: Any) -> Scope | None:
        """None for the model itself, for a wrapper of a compiled module, and for one not seen."""
        _, scope = self._scopes.get(id(module), (None, None))
        return scope if scope and scope.path and not compat.is_compiled_wrapper(module) else None

    def scopes(self, running: Sequence[Any]) -> tuple[Scope, ...]:
        """Of the modules that are running, outermost first."""
        key = tuple(map(id, running))
        if key not in self._nestings:
            # Holding the modules keeps their identities from being reused.
            self._nestings[key] = running, self._nested_scopes(running)
        return self._nestings[key][1]

    def _nested_scopes(self, running: Sequence[Any]) -> tuple[Scope, ...]:
        scopes: list[Scope] = []
        for module in running:
            if id(module) not in self._scopes:
                if scopes and not _parameter_sizes(module, {}):
                    continue  # an unregistered helper with no weights is part of its caller
                self._register(*self._model_of_unregistered(module, scopes))
            scope = self._scopes[id(module)][1]
            if scope.path and scope not in scopes[-1:]:
                scopes.append(scope)
        return tuple(scopes)

    def _model_of_unregistered(self, module: Any, outer: Sequence[Scope]) -> tuple[Any, str]:
        """The model that it is or is part of, and a path for that."""
        path = f"{outer[-1].path}.{type(module).__name__}" if outer else type(module).__name__
        if not outer:
            held = (pair for pair in self.held if id(pair[1]) not in self._scopes)
            owners = (p for p in held if any(m is module for _, m in _named_modules(p[1], "")))
            path, module = next(owners, (path, module))
            if not self._has_root and _children(module):
                self._has_root = True
                return module, ""
        # Two of one class that have no weights are as good as one.
        taken = set(self.paths().values()) if _parameter_sizes(module, {}) else set()
        numbered = chain([path], (f"{path}_{n}" for n in count(1)))
        return module, next(each for each in numbered if each not in taken)

    def _register(self, root: Any, prefix: str) -> None:
        for path, module in _named_modules(root, prefix):
            if id(module) in self._scopes:
                continue
            path = compat.without_compiled_wrappers(path)
            kind = getattr(module, "original_name", None) or type(module).__name__
            self._scopes[id(module)] = module, Scope(path, str(kind))
            self.packages.update(cls.__module__.partition(".")[0] for cls in type(module).__mro__)
            for role, name, tensor in _tensors_of(module):
                dotted = f"{path}.{name}".lstrip(".")
                self._aliases.register(
                    tensor, ExternalTensor(role, dotted, path, strong_ref(tensor))
                )


def strong_ref(tensor: Any) -> Callable[[], Any]:
    return lambda: tensor


def _tensors_of(module: Any) -> list[tuple[Role, str, Any]]:
    parameters, buffers, _ = compat.tables_of(module)
    plain = [(name, v) for name, v in vars(module).items() if isinstance(v, torch.Tensor)]
    found: list[tuple[Role, str, Any]]
    found = [("weight", name, t) for name, t in parameters.items() if t is not None]
    found += [("buffer", name, t) for name, t in (*buffers.items(), *plain) if t is not None]
    return [entry for entry in found if not torch.nn.parameter.is_lazy(entry[2])]


def _children(module: Any) -> list[Named]:
    """From its table, since an attribute may hide any of a module's methods."""
    return [pair for pair in compat.tables_of(module)[2].items() if pair[1] is not None]


def _named_modules(root: Any, prefix: str) -> Iterator[Named]:
    pending, seen = [(prefix, root)], set()
    while pending:
        path, module = pending.pop()
        if id(module) not in seen:
            seen.add(id(module))
            yield path, module
            start = f"{path}." if path else ""
            pending += [(start + name, child) for name, child in reversed(_children(module))]


def _parameter_sizes(module: Any, known: dict[int, dict[int, int]]) -> dict[int, int]:
    """By the id of each parameter in or under it. `known` has the results by module."""
    if id(module) not in known:
        own = (t for t in compat.tables_of(module)[0].values() if t is not None)
        sizes = {id(t): 0 if torch.nn.parameter.is_lazy(t) else t.numel() for t in own}
        known[id(module)] = sizes
        for _, child in _children(module):
            sizes.update(_parameter_sizes(child, known))
    return known[id(module)]


def _outermost(named: Sequence[Named]) -> list[Named]:
    inner = {id(child) for _, module in named for _, child in [*_named_modules(module, "")][1:]}
    unique = {id(module): (name, module) for name, module in reversed(named)}
    return [pair for key, pair in reversed(unique.items()) if key not in inner]

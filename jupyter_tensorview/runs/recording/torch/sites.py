"""Finds an op's module and source line on the Python stack, with no hook on any module."""

from __future__ import annotations

import inspect
import linecache
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FrameType, FunctionType
from typing import Any

import torch

from ....compat.torch import recording as compat
from ....frames import Author, author_of
from ....graphs.model import Location, Scope
from ....graphs.readers.fx.origins import origin_of
from ...events import CallSite
from .modules import ModulePaths

_LAYERS = os.path.dirname(torch.nn.modules.__file__) + os.sep
_OPTIMIZERS = os.path.dirname(torch.optim.__file__) + os.sep
_OVERRIDES = ("__torch_function__", "__torch_dispatch__")
#: The frames whose `self` is a module that is running. A `forward` may be called directly.
_CALLERS = (compat.MODULE_CALL, "forward")
#: The better a frame is as an op's source, the lower its rank.
_USERS, _GENERATED, _HELPER, _LAYER, _LIBRARY, _NEVER = range(6)


@lru_cache(maxsize=4096)
def _rank(file: str) -> int:
    author = author_of(file)
    if author is Author.FRAMEWORK:
        is_layer = file.startswith(_LAYERS)
        return _NEVER if file == f"{_LAYERS}module.py" else _LAYER if is_layer else _LIBRARY
    return {Author.GENERATED: _GENERATED, Author.PLUMBING: _NEVER}.get(author, _USERS)


def stack(frame: FrameType | None, base: FrameType | None) -> Iterator[FrameType]:
    while frame is not None and frame is not base:
        yield frame
        frame = frame.f_back


@dataclass(frozen=True, slots=True)
class NodeSite:
    """Where a graph's node came from. Its paths start at the module that holds the graph."""

    scope: tuple[Scope, ...]
    location: Location | None


@dataclass(slots=True)
class _StackSummary:
    """What some consecutive frames tell of the op that runs inside them."""

    #: The best source line among them and its rank, and the innermost that the user wrote.
    best: Location | None = None
    rank: int = _NEVER
    users: Location | None = None
    #: Innermost first.
    running: tuple[Any, ...] = ()
    position: int = 0
    node: NodeSite | None = None

    def inside(self, outer: _StackSummary) -> _StackSummary:
        best = self if self.rank <= outer.rank else outer
        users, position = self.users or outer.users, hash((self.position, outer.position))
        running = self.running + outer.running
        return _StackSummary(best.best, best.rank, users, running, position, self.node)


class SiteFinder:
    def __init__(self, modules: ModulePaths, function: Any) -> None:
        self._modules = modules
        self._own_packages = {str(getattr(function, "__module__", "")).partition(".")[0]}
        self._replacements = _replacements_of_torch_functions()
        #: By the id of a code object: the object, its rank, and whether the user wrote it.
        self._ranks: dict[int, tuple[CodeType, int, bool]] = {}
        #: Counts the calls of torch's functions, where a function mode sees them.
        self.function_calls = 0
        #: Equal for the ops of one such call, and for those of one step of an optimizer.
        self.call_id = 0
        self._locations: dict[tuple[str, int], Location] = {}
        self._nodes: dict[int, tuple[Any, list[Any]]] = {}
        #: Set by a TorchScript graph before each of its nodes.
        self.scripted: NodeSite | None = None
        #: Whether some op has run inside a function that the user has compiled.
        self.met_compiled = False
        #: By the id of a module call's frame: the frames around it, which stand still meanwhile.
        self._around: dict[int, _StackSummary | None] = {}

    def enter_module(self, frames: Iterable[FrameType]) -> None:
        calls = (frame for frame in frames if frame.f_code.co_name == compat.MODULE_CALL)
        self._around[id(next(calls, None))] = None

    def site(self, frames: Iterable[FrameType], lines: Mapping[FrameType, int] = {}) -> CallSite:
        """`frames` go from the innermost out. `lines` overrides their line numbers."""
        self.call_id = self.function_calls
        found = self._summary(iter(frames), lines)
        running, inner = list(found.running), self.scripted or found.node
        if inner is not None:
            # The nodes of a subgraph give their paths from the graph that holds it.
            while len(running) > 1 and all(
                isinstance(m, torch.fx.GraphModule) for m in running[:2]
            ):
                del running[0]
        scope = self._modules.scopes(running[::-1])
        location, caller = found.best, None if found.users is found.best else found.users
        position = hash((found.position, id(self.scripted), id(running[0]) if running else 0))
        if inner is None:
            return CallSite(scope, location, code_position=position, caller=caller)
        prefix = f"{scope[-1].path}." if scope else ""
        deeper = tuple(Scope(prefix + each.path, each.kind) for each in inner.scope)
        place = inner.location and self._location(inner.location.file, inner.location.line)
        location = place if place and place.text else inner.location or location
        return CallSite(scope + deeper, location, code_position=position)

    def _summary(
        self, frames: Iterator[FrameType], lines: Mapping[FrameType, int]
    ) -> _StackSummary:
        found, ranks, path = _StackSummary(), self._ranks, []
        outer = None
        for frame in frames:
            code = frame.f_code
            _, rank, is_users = ranks.get(id(code)) or self._rank_of(frame)
            if rank < found.rank:
                found.best, found.rank = self._line_of(frame, lines), rank
            if is_users and found.users is None:
                found.users = self._line_of(frame, lines)
            if rank != _NEVER:
                path.append((id(code), frame.f_lasti))
            if rank == _LIBRARY and found.rank and code.co_filename.startswith(_OPTIMIZERS):
                # Its loop over the weights is no loop of the user's.
                path, self.call_id = [], 0
            if rank == _LIBRARY and code.co_name in compat.COMPILED_CALL:
                self.met_compiled = self.met_compiled or compat.is_compiled_call(frame)
            elif code.co_name in _CALLERS:
                module = frame.f_locals.get("self")
                if isinstance(module, torch.nn.Module):
                    if not found.running and found.rank <= _GENERATED:
                        found.node = self._node(module, frame, lines)
                    found.running += (module,)
                if code.co_name == compat.MODULE_CALL and id(frame) in self._around and not lines:
                    outer = self._around[id(frame)] or self._summary(frames, lines)
                    self._around[id(frame)] = outer
                    break
        found.position = hash(tuple(path))
        return found if outer is None else found.inside(outer)

    def _line_of(self, frame: FrameType, lines: Mapping[FrameType, int]) -> Location:
        return self._location(frame.f_code.co_filename, lines.get(frame) or frame.f_lineno)

    def _rank_of(self, frame: FrameType) -> tuple[CodeType, int, bool]:
        """As `_rank`, but a library that only wraps torch's functions yields to its caller."""
        code = frame.f_code
        rank = _rank(code.co_filename)
        if rank == _USERS and (code in self._replacements or _passes_a_call_on(frame)):
            rank = _LIBRARY
        elif rank == _USERS and author_of(code.co_filename) is Author.LIBRARY:
            # The package that defines the model is the model's source. einops, say, is not.
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if code.co_name == "forward":
                self._own_packages.add(package)
            is_own = package in self._own_packages or package in self._modules.packages
            rank = _USERS if is_own else _HELPER
        is_users = rank == _USERS and author_of(code.co_filename) is Author.USER
        return self._ranks.setdefault(id(code), (code, rank, is_users))

    def _node(
        self, module: Any, frame: FrameType, lines: Mapping[FrameType, int]
    ) -> NodeSite | None:
        if _rank(frame.f_code.co_filename) != _GENERATED:
            return None
        position = compat.node_at(module, frame.f_code, lines.get(frame) or frame.f_lineno)
        if position is None:
            return None
        if id(module) not in self._nodes:
            self._nodes[id(module)] = module, list(module.graph.nodes)
        origin = origin_of(self._nodes[id(module)][1][position], ())
        return NodeSite(origin.scope, origin.location)

    def _location(self, file: str, line: int) -> Location:
        if (file, line) not in self._locations:
            text = linecache.getline(file, line).strip()
            # The name of generated code has a serial number, and may quote another file and line.
            name = "<fx>" if _rank(file) == _GENERATED else file
            self._locations[file, line] = Location(name, line, text.partition(";  ")[0])
        return self._locations[file, line]


def _replacements_of_torch_functions() -> set[CodeType]:
    """The code of the Python functions that now stand in torch's namespaces."""
    namespaces = torch, torch.nn.functional, torch.Tensor, torch.linalg, torch.special
    members = (member for namespace in namespaces for member in list(vars(namespace).values()))
    return {member.__code__ for member in members if type(member) is FunctionType}


def _passes_a_call_on(frame: FrameType) -> bool:
    """Whether the frame overrides torch's functions, or is a decorator's wrapper around one."""
    code = frame.f_code
    if code.co_name in _OVERRIDES:
        return True
    if not code.co_flags & inspect.CO_VARARGS or code.co_name == "forward":
        return False
    enclosed = (frame.f_locals.get(name) for name in code.co_freevars)
    return any(inspect.isroutine(each) and _is_from_torch(each) for each in enclosed)


def _is_from_torch(function: Any) -> bool:
    owner = getattr(function, "__objclass__", function)
    return str(getattr(owner, "__module__", "")).partition(".")[0] == "torch"

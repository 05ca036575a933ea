"""Reads an op's module and source line off the Python stack, which needs no hook on any module."""

from __future__ import annotations

import linecache
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from types import FrameType
from typing import Any

import torch

from ...adapters.torch.compat import recording as compat
from ...adapters.torch.fx.origins import origin_of
from ...graphs.model import Location, Scope
from ...runs.records import CallSite
from ..calls import is_plumbing
from .modules import Modules

_TORCH = os.path.dirname(torch.__file__) + os.sep
_LAYERS = os.path.join(_TORCH, "nn", "modules") + os.sep
#: The frames whose `self` is a module that is running. A `forward` may be called directly.
_CALLERS = ("_call_impl", "forward")
#: The better a frame is as an op's source, the lower its rank.
_USERS, _GENERATED, _LAYER, _LIBRARY, _NOBODYS = range(5)


@lru_cache(maxsize=4096)
def _rank(file: str) -> int:
    if file.startswith("<eval_with_key>"):
        return _GENERATED
    if is_plumbing(file) or file == f"{_LAYERS}module.py":
        return _NOBODYS
    return _LAYER if file.startswith(_LAYERS) else _LIBRARY if file.startswith(_TORCH) else _USERS


def is_users_file(file: str) -> bool:
    return _rank(file) == _USERS


def is_torchs(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_TORCH)


def stack(frame: FrameType | None, base: FrameType | None) -> Iterator[FrameType]:
    while frame is not None and frame is not base:
        yield frame
        frame = frame.f_back


@dataclass(frozen=True, slots=True)
class Inner:
    """Where a graph's node came from. Its paths start at the module that holds the graph."""

    scope: tuple[Scope, ...]
    location: Location | None


class Sites:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._locations: dict[tuple[str, int], Location] = {}
        self._nodes: dict[int, tuple[Any, list[Any]]] = {}
        #: Set by a TorchScript graph before each of its nodes.
        self.scripted: Inner | None = None

    def site(self, frames: Iterable[FrameType], lines: Mapping[FrameType, int] = {}) -> CallSite:
        """`frames` go from the innermost out. Those of a traceback have moved on from `lines`."""
        best, rank = None, _NOBODYS
        running: list[Any] = []
        inner = self.scripted
        for frame in frames:
            code = frame.f_code
            if rank and (found := _rank(code.co_filename)) < rank:
                best, rank = frame, found
            if code.co_name in _CALLERS:
                module = frame.f_locals.get("self")
                if isinstance(module, torch.nn.Module):
                    if inner is None and not running and rank <= _GENERATED:
                        inner = self._node(module, frame, lines)
                    running.append(module)
        if inner is not None:
            # The nodes of a subgraph give their paths from the graph that holds it.
            while len(running) > 1 and all(
                isinstance(m, torch.fx.GraphModule) for m in running[:2]
            ):
                del running[0]
        scope = self._modules.scopes(running[::-1])
        location = None
        if best is not None:
            location = self._location(best.f_code.co_filename, lines.get(best) or best.f_lineno)
        if inner is None:
            return CallSite(scope, location)
        prefix = f"{scope[-1].path}." if scope else ""
        deeper = tuple(Scope(prefix + each.path, each.kind) for each in inner.scope)
        place = inner.location and self._location(inner.location.file, inner.location.line)
        return CallSite(
            scope + deeper, place if place and place.text else inner.location or location
        )

    def _node(self, module: Any, frame: FrameType, lines: Mapping[FrameType, int]) -> Inner | None:
        if _rank(frame.f_code.co_filename) != _GENERATED:
            return None
        position = compat.node_at(module, lines.get(frame) or frame.f_lineno)
        if position is None:
            return None
        if id(module) not in self._nodes:
            self._nodes[id(module)] = module, list(module.graph.nodes)
        origin = origin_of(self._nodes[id(module)][1][position], ())
        return Inner(origin.scope, origin.location)

    def _location(self, file: str, line: int) -> Location:
        if (file, line) not in self._locations:
            text = linecache.getline(file, line).strip()
            # The name of generated code has a serial number, and may quote another file and line.
            name = "<fx>" if _rank(file) == _GENERATED else file
            self._locations[file, line] = Location(name, line, text.partition(";  ")[0])
        return self._locations[file, line]

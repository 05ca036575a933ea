"""Finds the module and line of TorchScript ops, which run with no Python frame of their own.

The real interpreter runs a copy of the graph, in which a marker goes before each op.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch

from ....compat.torch import script as compat
from ....frames import Author, author_of
from ....graphs.model import Location, Scope
from ....graphs.readers.script.values import location_from, nodes_in
from ....printing.operators import library
from ....printing.rebuild import rebuilt
from .sites import NodeSite, SiteFinder

_MARKER = "tensorview::script_mark"
_listener: ContextVar[Callable[[int], None] | None] = ContextVar("listener", default=None)


def _on_marker(number: int) -> None:
    if listener := _listener.get():
        listener(number)


library().define("script_mark(int number) -> ()", alias_analysis="CONSERVATIVE")
library().impl("script_mark", _on_marker, "CompositeImplicitAutograd")


class MarkedScript:
    """`function` is called like the original, or is None if that is not TorchScript."""

    def __init__(self, scripted: Any) -> None:
        self._places: list[NodeSite] = []
        self.function = rebuilt(scripted, self._graph, "tv.probe")

    @contextmanager
    def reporting_nodes(self, sites: SiteFinder) -> Iterator[None]:
        token = _listener.set(lambda number: setattr(sites, "scripted", self._places[number]))
        try:
            yield
            sites.scripted = None
        finally:
            _listener.reset(token)

    def _graph(self, original: Any) -> Any:
        owner = original.owner if isinstance(original, torch.ScriptMethod) else None
        graph = self._with_modules_inlined(original, owner, NodeSite((), None))
        compat.inline_calls(graph)
        current = NodeSite((), None)
        for node in [*nodes_in(graph)]:
            if node.kind() == _MARKER:
                current = self._places[node.input().toIValue()]
            elif not node.kind().startswith("prim::") or node.kind() in _ACTIVE:
                self._mark(graph, node, NodeSite(current.scope, _nearest(node, current.location)))
        return graph

    def _with_modules_inlined(self, method: Any, owner: Any, place: NodeSite) -> Any:
        """torch's own inlining forgets the containers in a module's path."""
        graph = method.graph.copy()
        path = place.scope[-1].path if place.scope else ""
        modules = {} if owner is None else {next(graph.inputs()).unique(): (owner, path)}
        for node in [*nodes_in(graph)]:
            receiver = next(node.inputs(), None)
            module, path = modules.get(receiver and receiver.unique(), (None, ""))
            if module is not None and node.kind() == "prim::GetAttr":
                if compat.is_child(module, node.s("name")):
                    child = module.getattr(node.s("name"))
                    modules[node.output().unique()] = child, f"{path}.{node.s('name')}".lstrip(".")
            elif node.kind() in ("prim::CallMethod", "prim::CallFunction"):
                entered = module is not None and module is not owner
                scope = (*place.scope, Scope(path, _class_name(module))) if entered else None
                inside = NodeSite(scope or place.scope, _nearest(node, place.location))
                self._mark(graph, node, inside)
                following = self._mark(graph, node, place)
                node.moveBefore(following)
                if module is not None:
                    callee = compat.compiled_method(module, node.s("name"))
                    _inline(graph, node, self._with_modules_inlined(callee, module, inside))
        return graph

    def _mark(self, graph: Any, before: Any, place: NodeSite) -> Any:
        graph.setInsertPoint(before)
        marker = graph.create(_MARKER, [graph.insertConstant(len(self._places))], 0)
        self._places.append(place)
        graph.insertNode(marker)
        graph.setInsertPoint(graph.block())
        return marker


#: The nodes of the language itself that run ops or raise.
_ACTIVE = ("prim::RaiseException", "prim::PythonOp", "prim::fork", "prim::CallMethod")


def _class_name(module: Any) -> str:
    return compat.module_type(module).name()


def _nearest(node: Any, caller: Location | None) -> Location | None:
    """The node's own line, unless that is inside torch and its caller's is known."""
    own = location_from(node.sourceRange())
    return own if own and author_of(own.file) <= Author.LIBRARY else caller or own


def _inline(graph: Any, call: Any, callee: Any) -> None:
    graph.setInsertPoint(call)
    results = graph.insertGraph(callee, list(call.inputs()))
    graph.setInsertPoint(graph.block())
    for old, new in zip(call.outputs(), results, strict=True):
        old.replaceAllUsesWith(new)
    call.destroy()

"""Makes a callable of each kind of torch graph."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch

from ....compat.torch import recording as compat
from ....compat.torch.script import function_from_graph
from ....graphs.readers.registry import is_graph
from .sites import SiteFinder


@dataclass(frozen=True)
class Runnable:
    function: Any
    dialect: str
    #: While it is entered, the function reports which of its nodes is running.
    reporting_nodes: Callable[[SiteFinder], AbstractContextManager[object]] = lambda _: (
        nullcontext()
    )
    title: str = ""
    #: The module of a TorchScript method, which names its weights.
    owner: Any = None


def runnable(obj: Any) -> Runnable:
    if not is_graph(obj):
        return Runnable(obj, "torch")
    if isinstance(obj, torch.export.ExportedProgram):
        return Runnable(obj.module(), "torch.export", title="ExportedProgram")
    if isinstance(obj, torch.fx.Graph):
        # A GraphModule takes its graph over, so it gets a copy.
        graph = deepcopy(obj)
        return Runnable(torch.fx.GraphModule(obj.owning_module or {}, graph), "torch.fx")
    if isinstance(obj, torch.fx.GraphModule):
        return Runnable(obj, "torch.fx")
    from .script import MarkedScript

    marked = MarkedScript(
        function_from_graph("graph", obj.copy()) if isinstance(obj, torch.Graph) else obj
    )
    name = getattr(obj, "original_name", None) or getattr(obj, "name", "graph")
    owner = compat.wrapped(obj.owner) if isinstance(obj, torch.ScriptMethod) else None
    return Runnable(marked.function, "TorchScript", marked.reporting_nodes, str(name), owner)

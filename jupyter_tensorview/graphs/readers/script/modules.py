"""The modules that a TorchScript graph's values are known to be."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ....compat.torch.script import child_names, compiled_method, method_names, module_type
from ...model import SELF, Expr, Path, Scope, Weight, path_of
from .values import is_traced, nodes_in, plain_name


@dataclass(frozen=True)
class CompiledModule:
    """A compiled module at `path`. In the method being printed, `self` is at `base`.

    The handle is None where a graph came without its module.
    """

    handle: Any
    path: Path = ()
    base: int = 0

    @property
    def expr(self) -> Expr:
        return (
            Weight(self.path[self.base :], None, None, "attribute")
            if self.path[self.base :]
            else SELF
        )

    @property
    def class_path(self) -> str:
        return plain_name(module_type(self.handle).qualified_name())

    @property
    def class_name(self) -> str:
        return self.class_path.rpartition(".")[2]

    @property
    def scope(self) -> Scope:
        return Scope(".".join(map(str, self.path[self.base :])), self.class_name)

    def child(self, name: str) -> CompiledModule:
        return CompiledModule(self.handle.getattr(name), self.path + path_of(name), self.base)

    def children(self) -> list[CompiledModule]:
        return [self.child(name) for name in child_names(self.handle)]

    def walk(self) -> Iterator[CompiledModule]:
        yield self
        for child in self.children():
            yield from child.walk()

    def graphs(self) -> Iterator[Any]:
        for module in self.walk():
            for name in method_names(module.handle):
                yield compiled_method(module.handle, name).graph

    def reads_better_inlined(self, graph: Any) -> bool:
        """A trace has a class for every instance, and torch's own layers are mostly one line."""
        if self.class_path.startswith("torch.nn.modules."):
            return not any(True for node in nodes_in(graph) for _ in node.blocks())
        return next(
            (traced for traced in map(is_traced, self.graphs()) if traced is not None), False
        )

"""The calls of modules, and the templates that stand for their functions until those are built."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..model import Apply, Node, Op, Scope, Type, Value, Weight
from .patterns import Pattern, common_type


@dataclass(frozen=True)
class Instance:
    """One call of a module. Its own submodules are calls already."""

    #: Ends with the module itself.
    scope: tuple[Scope, ...]
    nodes: Sequence[Node]
    span: range
    pattern: Pattern
    outputs: tuple[Value, ...]

    @cached_property
    def key(self) -> Hashable:
        numbers = {value: number for number, value in enumerate(self.pattern.defined)}
        return self.scope[-1].kind, self.pattern.key, *map(numbers.__getitem__, self.outputs)


@dataclass(eq=False)
class Template:
    """Stands for the function of some like modules until all of them are known."""

    name: str = ""
    instances: list[Instance] = field(default_factory=list)

    def common_types(self) -> dict[Value | Weight, Type | None]:
        """For each operand of the first instance, a type that holds in every instance."""
        columns = zip(*(instance.pattern.typed for instance in self.instances), strict=True)
        return {alike[0]: _with_each([each.type for each in alike]) for alike in columns}


def _with_each(types: Sequence[Type | None]) -> Type | None:
    common = common_type(types)
    if common is None or common is types[0]:
        return common
    return replace(common, by_call=tuple(types))


def template_of(node: Node) -> Template | None:
    """What a node calls, if it is the call of a module."""
    callee = node.expr.function if isinstance(node, Op) and type(node.expr) is Apply else None
    return callee if isinstance(callee, Template) else None

"""Takes nested arguments apart and puts nested results together, as a pytree spec describes."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ....compat.torch.graphs import dataclass_fields, spec_children
from ...build import method
from ...model import Apply, Expr, Global, Node, Op, Parameter, Subscript, Value
from ...names import BUILTINS
from ..torch_spelling.data import constant, to_expr
from .targets import reference


def _is_namedtuple(spec: Any) -> bool:
    return hasattr(spec.context, "_fields")


def read_signature(
    spec: Any, names: Sequence[str], leaves: Sequence[Value], nodes: list[Node]
) -> tuple[tuple[Parameter, ...], list[Value]]:
    """The parameters, and a value for each leaf. The ops that unpack them are added to `nodes`."""
    parts, keywords = spec_children(spec), []
    # Export describes `(args, kwargs)`; tracing with concrete arguments, the arguments alone.
    if [part.type for part in parts] == [tuple, dict] and _names_keywords(parts, names):
        keywords = list(parts[1].context)
        parts = [*spec_children(parts[0]), *spec_children(parts[1])]
    positional = len(parts) - len(keywords)
    names = [*(names[:positional] or (f"arg{n}" for n in range(positional))), *keywords]
    remaining = iter(leaves)
    parameters, values = [], []
    for name, part in zip(names, parts, strict=True):
        if part.is_leaf():
            whole = Value(name, next(remaining).type)
            values.append(whole)
        else:
            whole = Value(name)
            values += _unpack(whole, part, remaining, nodes)
        parameters.append(Parameter(whole))
    return tuple(parameters), values


def _names_keywords(parts: Sequence[Any], names: Sequence[str]) -> bool:
    return not names or {*names[len(spec_children(parts[0])) :]} == {*parts[1].context}


def _unpack(whole: Value, spec: Any, leaves: Iterator[Value], nodes: list[Node]) -> list[Value]:
    if spec.is_leaf():
        return [whole]
    if not spec.num_leaves:
        return []
    if spec.type not in (tuple, list, dict) and not _is_namedtuple(spec):
        values = list(islice(leaves, spec.num_leaves))
        nodes.append(Op(tuple(values), method(constant(spec), "flatten_up_to", whole), unpack=True))
        return values
    values = []
    items: list[Value] = []
    later: list[Node] = []
    for child in spec_children(spec):
        items.append(next(leaves) if child.is_leaf() else Value(f"{whole.hint}_{len(items)}"))
        values += _unpack(items[-1], child, leaves, later)
    if spec.type is dict:
        keys = map(to_expr, spec.context)
        nodes += [Op((v,), Subscript(whole, key)) for v, key in zip(items, keys, strict=True)]
    else:
        nodes.append(Op(tuple(items), whole, unpack=True))
    nodes += later
    return values


def nested(spec: Any, leaves: Iterator[Expr]) -> Expr:
    """The expression that builds a result: `Output(logits=x)`, `{"a": (x, y)}`."""
    imported: dict[str, type] = {}

    def build(spec: Any) -> Expr:
        if spec.is_leaf():
            return next(leaves)
        fields = dataclass_fields(spec)
        if not (fields or spec.type in (tuple, list, dict, OrderedDict) or _is_namedtuple(spec)):
            return method(constant(spec), "unflatten", list(islice(leaves, spec.num_leaves)))
        items = [build(child) for child in spec_children(spec)]
        if fields:
            keywords = dict(zip(fields[0], items, strict=True)) | dict.fromkeys(fields[1])
            return Apply(_class(spec.type, imported), (), keywords)
        if _is_namedtuple(spec):
            return Apply(_class(spec.context, imported), tuple(items))
        if spec.type in (tuple, list):
            return spec.type(items)
        table = dict(zip(map(to_expr, spec.context), items, strict=True))
        return table if spec.type is dict else Apply(_class(OrderedDict, imported), (table,))

    return build(spec)


def _class(cls: type, imported: dict[str, type]) -> Expr:
    """By its bare name, if it can be imported and nothing else in the program has that name."""
    name, dotted = cls.__name__, reference(cls)
    free = name not in BUILTINS and name[0].isupper() and not name.isupper()
    if (
        type(dotted) is Global
        and dotted.name == f"{cls.__module__}.{name}"
        and free
        and imported.setdefault(name, cls) is cls
    ):
        return Global(name, f"from {cls.__module__} import {name}")
    return dotted

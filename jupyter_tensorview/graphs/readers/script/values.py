"""The types, names and source locations of TorchScript's values."""

from __future__ import annotations

import linecache
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ....compat.torch.graphs import without_torch_function
from ... import model
from ...model import Expr, Global, Location, Operator, Subscript, Type
from ..stacks import Place, place_in
from ..torch_spelling.data import NUMBER, dtype_name, torch_name
from .stored_data import constant_data

#: torch searches a script's whole text for each node's line, so a larger graph goes without.
MOST_LOCATED = 4000

_SCALARS = {
    "BoolType": model.BOOL,
    "IntType": model.INT,
    "FloatType": model.FLOAT,
    "StringType": model.STR,
    "NumberType": NUMBER,
    "ComplexType": NUMBER,
}
_CONTAINERS = {"ListType": "list", "DictType": "dict", "TupleType": "tuple"}
_TRACED_FRAME = re.compile(r"^(.+)\((\d+)\): ", re.MULTILINE)
_SCRIPTED_FRAME = re.compile(r'File "(.*)", line (\d+)')
_MARKED_LINE = re.compile(r"^\s*(.*)\n.*<--- HERE", re.MULTILINE)


def type_from(type: Any) -> Type:
    if type.kind() in _SCALARS:
        return _SCALARS[type.kind()]
    if type.kind() != "TensorType":
        return Type(re.sub(r"__torch__\.(\w+\.)*", "", type.annotation_str))
    dtype, sizes = type.dtype(), type.varyingSizes()
    if dtype is None:
        return Type("Tensor")
    return Type(
        dtype_name(dtype), None if sizes is None else tuple(sizes), str(type.device() or "")
    )


def annotation_of(type: Any) -> Expr | None:
    kind = type.kind()
    if kind == "TensorType":
        return torch_name("Tensor")
    if kind in ("BoolType", "IntType", "FloatType", "StringType", "ComplexType"):
        return Global(type.annotation_str)
    parts = tuple(map(annotation_of, type.containedTypes()))
    if not parts or None in parts:
        return None
    if kind == "OptionalType":
        return Operator("|", (parts[0], None))
    if kind in _CONTAINERS:
        return Subscript(Global(_CONTAINERS[kind]), parts if len(parts) > 1 else parts[0])
    return None


def name_of(value: Any) -> str:
    """The source's name for a value, without the number that SSA added. It may be empty."""
    name = re.sub(r"\.\d+$", "", value.debugName())
    return "" if name.isdecimal() else name


def plain_name(qualified: str) -> str:
    """``__torch__.torch.nn.functional.___torch_mangle_3.relu`` is ``torch.nn.functional.relu``."""
    return re.sub(r"___torch_mangle_\d+\.", "", qualified).removeprefix("__torch__.")


def property_of(method: str) -> tuple[str, str] | None:
    """``("size", "getter")`` for ``__size_getter``, which is how a property is compiled."""
    found = re.fullmatch(r"__(.+)_([gs]etter)", method)
    return (found[1], found[2]) if found else None


def nodes_in(block: Any) -> Iterator[Any]:
    for node in block.nodes():
        yield node
        for inner in node.blocks():
            yield from nodes_in(inner)


def users_of(value: Any) -> list[Any]:
    return [use.user for use in value.uses()]


def is_traced(graph: Any) -> bool | None:
    """Whether a graph came from tracing, or None if it has no operator to tell by."""
    nodes = (node for node in graph.nodes() if node.kind().startswith("aten::"))
    return next((bool(_TRACED_FRAME.match(node.sourceRange())) for node in nodes), None)


@lru_cache(maxsize=1024)
def location_from(source_range: str) -> Location | None:
    if _TRACED_FRAME.match(source_range):
        return _traced_place(source_range)[0]
    place, text = _SCRIPTED_FRAME.search(source_range), _MARKED_LINE.search(source_range)
    return place and Location(place[1], int(place[2]), text[1] if text else "")


@lru_cache(maxsize=1024)
def traced_stack(source_range: str) -> tuple[Location, ...]:
    """The user's frames of a traced op. A trace has no text, so that is read from the files."""
    stack = _traced_place(source_range)[1]
    return tuple(replace(f, text=linecache.getline(f.file, f.line).strip()) for f in stack)


def _traced_place(source_range: str) -> Place:
    frames = _TRACED_FRAME.findall(source_range.partition("Serialized ")[0])
    return place_in([Location(file, int(line)) for file, line in reversed(frames)])


def literal(value: Any) -> Any:
    """A constant's data, or `NotImplemented` for a value that is computed."""
    constant = value.node().kind() == "prim::Constant" and value.type().kind() != "FunctionType"
    with without_torch_function():
        return constant_data(value) if constant else NotImplemented

"""Reads the description of a saved run. A file is untrusted data, so every part is checked."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, get_args

import numpy as np

from ...graphs.model import Location, Scope
from ...tensors.source import Array
from ..events import NON_FINITE, CallSite, OpKind, Role, Use
from .model import KeptOp, KeptRun, KeptValue, Placement
from .saving import VERSION, Json

_MOST_AXES = 32
_FRAMEWORKS = ("torch", "jax", "numpy")

Item = TypeVar("Item")


class InvalidRun(ValueError):
    """The description of a saved run is damaged, or from a later release."""


def read_run(description: str, read_blocks: Callable[[Sequence[str]], Sequence[Array]]) -> KeptRun:
    """`read_blocks` gives the named tensors of the file, flat. Unknown properties are ignored."""
    try:
        data = json.loads(description)
        version = _typed(data["version"], int)
        if not 1 <= version <= VERSION:
            raise InvalidRun(
                f"it is a saved run of version {version}, and this release reads up to {VERSION}: "
                "upgrade jupyter_tensorview"
            )
        run = _run(data, read_blocks(_all(data["blocks"], str)))
        _check_dataflow(run)
    except InvalidRun:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InvalidRun(f"the description of its run is damaged: {problem:.200}") from None
    return run


def _run(data: Json, blocks: Sequence[Array]) -> KeptRun:
    values = [_value(each, len(blocks)) for each in _all(data["values"], dict)]
    sites = [_site(each) for each in _all(data["sites"], dict)]
    count = len(values)
    wide = {
        v.contents.block
        for v in values
        if v.dtype == "complex128" and isinstance(v.contents, Placement)
    }

    def named(pairs: Any) -> list[tuple[str, int]]:
        return [(_typed(name, str), _below(value, count)) for name, value in _all(pairs, list)]

    return KeptRun(
        _typed(data["title"], str),
        _typed(data["dialect"], str),
        _among(data["framework"], _FRAMEWORKS),
        values,
        [_op(each, sites, count) for each in _all(data["ops"], dict)],
        [block.view(np.complex128) if n in wide else block for n, block in enumerate(blocks)],
        named(data["arguments"]),
        named(data["outputs"]),
        named(data["gradients"]),
        named(data["changes"]),
        {
            _typed(path, str): [_below(value, count) for value in _typed(calls, list)]
            for path, calls in _all(data["modules"], list)
        },
        None if data["error"] is None else _pair(data["error"]),
        _typed(data["ends_in_failure"], bool),
    )


def _value(data: Json, block_count: int) -> KeptValue:
    shape = _all(data["shape"], int)
    if len(shape) > _MOST_AXES or min(shape, default=0) < 0 or max(shape, default=0) >= 2**48:
        raise ValueError(f"{shape} is no shape")
    contents: Placement | str
    if "missing" in data:
        contents = _typed(data["missing"], str)
    else:
        strides = tuple(_below(stride, 2**48) for stride in _typed(data["strides"], list))
        contents = Placement(
            _below(data["block"], block_count), _below(data["offset"], 2**48), strides
        )
    role = _among(data["role"], get_args(Role)) if "role" in data else None
    name, dtype = _typed(data["name"], str), _typed(data["dtype"], str)
    return KeptValue(name, dtype, shape, contents, role, _typed(data.get("module", ""), str))


def _site(data: Json) -> CallSite:
    location = None
    if data["source"] is not None:
        file, line, text = _typed(data["source"], list)
        location = Location(_typed(file, str), _typed(line, int), _typed(text, str))
    scope = tuple(Scope(*_pair(each)) for each in _typed(data["modules"], list))
    return CallSite(scope, location, _typed(data["gradient_of"], str))


def _op(data: Json, sites: Sequence[CallSite], value_count: int) -> KeptOp:
    inputs, node = _all(data["inputs"], list), data["autograd_node"]
    code = _typed(data["code"], list)
    return KeptOp(
        _typed(data["name"], str),
        _among(data["kind"], get_args(OpKind)),
        sites[_below(data["site"], len(sites))],
        tuple(piece if isinstance(piece, str) else _below(piece, len(inputs)) for piece in code),
        tuple(_below(value, value_count) for value, _, _ in inputs),
        tuple(_below(value, value_count) for value in _typed(data["outputs"], list)),
        tuple((_typed(position, int), _among(use, get_args(Use))) for _, position, use in inputs),
        frozenset(_among(each, NON_FINITE) for each in _typed(data["literals"], list)),
        _typed(data["has_scratch"], bool),
        None if node is None else _typed(node, int),
    )


def _check_dataflow(run: KeptRun) -> None:
    """Each value lies within its block, and is computed at most once, before anything reads it."""
    for number, value in enumerate(run.values):
        if isinstance(place := value.contents, Placement):
            block = run.blocks[place.block]
            spans = zip(value.shape, place.strides, strict=True)
            last = place.offset + sum((length - 1) * stride for length, stride in spans)
            if value.size and last >= block.size:
                raise ValueError(f"value {number} does not lie within its block")
            if (value.dtype == "bfloat16") > (block.dtype == np.uint16):
                raise ValueError(f"value {number} does not have the dtype of its block")
            run.stored(number)
    known = {number for number, value in enumerate(run.values) if value.role}
    for index, op in enumerate(run.ops):
        is_new = known.isdisjoint(op.outputs) and len(set(op.outputs)) == len(op.outputs)
        has_source = op.kind == "compute" or (op.inputs and op.outputs)
        if not (known.issuperset(op.inputs) and is_new and has_source):
            raise ValueError(f"op {index} reads a value before it exists, or computes one again")
        known.update(op.outputs)
    if len(known) < len(run.values):
        raise ValueError("a value comes neither from an op nor from outside the run")


def _typed(data: Any, cls: type[Item]) -> Item:
    if type(data) is not cls:
        raise TypeError(f"expected {cls.__name__}, found {data!r:.60}")
    return data


def _all(data: Any, cls: type[Item]) -> tuple[Item, ...]:
    return tuple(_typed(item, cls) for item in _typed(data, list))


def _pair(data: Any) -> tuple[str, str]:
    first, second = _all(data, str)
    return first, second


def _below(data: Any, limit: int) -> int:
    if not 0 <= _typed(data, int) < limit:
        raise ValueError(f"{data} is out of range")
    return int(data)


def _among(data: Any, choices: Iterable[Any]) -> Any:
    if data not in choices:
        raise ValueError(f"{data!r:.60} is not one of {', '.join(choices)}")
    return data

"""Reads the description of a saved run. A file is untrusted data, so every part is checked."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, get_args

import numpy as np

from ...graphs.model import Location, Scope
from ...tensors.source import Array
from ..events import NON_FINITE, CallSite, OpKind, Role, Use
from ..facts import CompiledCall, ModuleFacts, Precision
from ..layers.flops.formulas import from_shapes
from ..results import DEEPEST, KeptContainer, KeptItem, KeptTensor, NotKept
from .model import KeptModuleCall, KeptOp, KeptRun, KeptValue, Placement
from .saving import VERSION, Json

_MOST_AXES = 32
_NOT_PLAIN = (KeptTensor, KeptContainer, NotKept)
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
        run = _with_results(run, data) if "result" in data else _with_tensors_as_result(run)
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

    named = partial(_named_values, count=count)
    return KeptRun(
        _typed(data["title"], str),
        _typed(data["dialect"], str),
        _among(data["framework"], _FRAMEWORKS),
        values,
        [_op(each, sites, values) for each in _all(data["ops"], dict)],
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
        [_module_call(each, count) for each in _all(data.get("module_calls", []), dict)],
    )


def _named_values(pairs: Any, count: int) -> list[tuple[str, int]]:
    return [(_typed(name, str), _below(value, count)) for name, value in _all(pairs, list)]


def _with_results(run: KeptRun, data: Json) -> KeptRun:
    changed = [(_typed(p, str), _item(x, 0)) for p, x in _all(data["changed_values"], list)]
    plain = [(path, x) for path, x in changed if not isinstance(x, _NOT_PLAIN)]
    precision = _typed(data["precision"], dict)
    formats = (_typed(precision[name], str) for name in ("autocast", "matmul", "convolution"))
    return replace(
        run,
        result=_item(data["result"], len(run.values)),
        changed_values=plain,
        unwatched=_all(data["unwatched"], str),
        module_facts={
            _typed(path, str): ModuleFacts(_typed(kind, str), _count(size), _typed(training, bool))
            for path, kind, size, training in _all(data["module_facts"], list)
        },
        precision=Precision(_all(precision["devices"], str), *formats),
        compiled=None if data["compiled"] is None else _compiled(_typed(data["compiled"], dict)),
        sees_ops=_typed(data["sees_ops"], bool),
        seconds=_seconds(data["seconds"]),
    )


def _with_tensors_as_result(run: KeptRun) -> KeptRun:
    """Release 0.1 kept the tensors and floats of an output, each under its path."""
    items = tuple((_key_in(path), KeptTensor(value)) for path, value in run.outputs)
    is_single = [path for path, _ in run.outputs] == [""]
    result = items[0][1] if is_single else KeptContainer("tuple", items) if items else None
    return replace(run, result=result, is_whole=False)


def _key_in(path: str) -> str | int:
    """
    >>> _key_in("[1]"), _key_in(".logits"), _key_in("['loss']"), _key_in("[1][0]")
    (1, 'logits', 'loss', '[1][0]')
    """
    step = re.fullmatch(r"\[(\d{1,9})\]|\.(\w+)|\['(\w+)'\]", path)
    return path if step is None else int(step[1]) if step[1] else step[2] or step[3]


def _item(data: Any, value_count: int, depth: int = 0) -> KeptItem:
    if data is None or type(data) in (bool, int, str):
        plain: KeptItem = data
        return plain
    if "value" in _typed(data, dict):
        return KeptTensor(_below(data["value"], value_count))
    if "float" in data:
        return float(_typed(data["float"], str))
    if "complex" in data:
        return complex(_typed(data["complex"], str))
    if "missing" in data:
        return NotKept(_typed(data["class"], str), _typed(data["missing"], str))
    if depth >= DEEPEST:
        raise ValueError("the result is nested too deeply")
    items = tuple(
        (key if type(key) is int else _typed(key, str), _item(inner, value_count, depth + 1))
        for key, inner in _all(data["items"], list)
    )
    return KeptContainer(_typed(data["class"], str), items, _typed(data["is_object"], bool))


def _compiled(data: Json) -> CompiledCall:
    return CompiledCall(
        _typed(data["compiler"], str),
        _typed(data["differs"], bool),
        float(_typed(data["error"], str)),
        _typed(data["is_random"], bool),
        _typed(data["why_not_run"], str),
    )


def _module_call(data: Json, value_count: int) -> KeptModuleCall:
    *parents, scope = _scopes(data["modules"])
    outputs = tuple(_named_values(data["outputs"], value_count))
    stop, seconds = _count(data["stop"]), _seconds(data["seconds"])
    return KeptModuleCall(scope, tuple(parents), stop, outputs, seconds)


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
    location, caller = _line(data["source"]), _line(data.get("caller"))
    forward = _typed(data["gradient_of"], str)
    return CallSite(_scopes(data["modules"]), location, forward, caller=caller)


def _scopes(data: Any) -> tuple[Scope, ...]:
    return tuple(Scope(*_pair(each)) for each in _typed(data, list))


def _line(data: Any) -> Location | None:
    if data is None:
        return None
    file, line, text = _typed(data, list)
    return Location(_typed(file, str), _typed(line, int), _typed(text, str))


def _op(data: Json, sites: Sequence[CallSite], values: Sequence[KeptValue]) -> KeptOp:
    name, code = _typed(data["name"], str), _typed(data["code"], list)
    inputs, node = _all(data["inputs"], list), data["autograd_node"]
    read = tuple(_below(value, len(values)) for value, _, _ in inputs)
    made = tuple(_below(value, len(values)) for value in _typed(data["outputs"], list))
    shapes = ([values[number].shape for number in numbers] for numbers in (read, made))
    flops = data["flops"] if "flops" in data else from_shapes(name, *shapes)
    pieces = tuple(each if isinstance(each, str) else _below(each, len(inputs)) for each in code)
    return KeptOp(
        name,
        _among(data["kind"], get_args(OpKind)),
        sites[_below(data["site"], len(sites))],
        lambda: pieces,
        read,
        made,
        tuple((_typed(position, int), _among(use, get_args(Use))) for _, position, use in inputs),
        frozenset(_among(each, NON_FINITE) for each in _typed(data["literals"], list)),
        _typed(data["has_scratch"], bool),
        None if node is None else _typed(node, int),
        _seconds(data.get("seconds", 0.0)),
        None if flops is None else _count(flops),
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
    made_by = {value: index for index, op in enumerate(run.ops) for value in op.outputs}
    for call in run.module_calls:
        if any(made_by.get(value, -1) >= call.stop for _, value in call.outputs):
            raise ValueError(f"module {call.scope.path!r:.60} returns a value before it exists")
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


def _count(data: Any) -> int:
    return _below(data, 2**96)


def _seconds(data: Any) -> float:
    if not math.isfinite(_typed(data, float)):
        raise ValueError(f"{data} is no time")
    return float(data)


def _among(data: Any, choices: Iterable[Any]) -> Any:
    if data not in choices:
        raise ValueError(f"{data!r:.60} is not one of {', '.join(choices)}")
    return data

"""Writes a run as one safetensors file, and reads its description back. See docs/record.md.

The format is permanent: a later release must read every version. A file is untrusted data.
"""

from __future__ import annotations

import json
import os
import secrets
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np

from ...graphs.model import Location, Scope
from ...tensors.source import Array
from ..events import NON_FINITE, CallSite, OpKind, Role, Use
from .keys import keys_of
from .model import KeptOp, KeptRun, KeptValue, Placement

METADATA_KEY = "tensorview.run"
VERSION = 1

_MOST_AXES = 32
_FRAMEWORKS = ("torch", "jax", "numpy")

Json = dict[str, Any]
Item = TypeVar("Item")


class InvalidRun(ValueError):
    """The description of a saved run is damaged, or from a later release."""


def save_run(run: KeptRun, path: Path) -> None:
    """Replaces `path` in one step, so that a reader never sees half a file."""
    tensors = _tensor_entries(run)
    description = json.dumps(_describe(run, list(tensors)), separators=(",", ":"))
    # The widest dtypes go first, which keeps every tensor aligned without gaps.
    order = sorted(zip(tensors.values(), run.blocks, strict=True), key=lambda p: -p[1].itemsize)
    offset = 0
    for entry, block in order:
        entry["data_offsets"] = [offset, offset + block.nbytes]
        offset += block.nbytes
    header = json.dumps({"__metadata__": {METADATA_KEY: description}, **tensors}).encode()
    header += b" " * (-len(header) % 8)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            file.write(len(header).to_bytes(8, "little") + header)
            for _, block in order:
                file.write(
                    block.astype(block.dtype.newbyteorder("<"), copy=False).view(np.uint8).data
                )
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def _tensor_entries(run: KeptRun) -> dict[str, Json]:
    """One for each block, under the key of its first value to make sense to other tools."""
    keys = {value: key for key, values in reversed(keys_of(run).items()) for value in values}
    owners = {
        value.contents.block: number
        for number, value in reversed([*enumerate(run.values)])
        if isinstance(value.contents, Placement)
    }
    entries: dict[str, Json] = {}
    for position, block in enumerate(run.blocks):
        number = owners[position]
        value, stored = run.values[number], run.stored(number)
        code = "BF16" if value.dtype == "bfloat16" else _dtype_code(block.dtype)
        is_row_major = stored.flags.c_contiguous and stored.size == block.size
        shape = list(value.shape) if is_row_major else [block.size]
        if block.dtype == np.complex128:  # safetensors has no such dtype
            code, shape = "F64", [2 * block.size]
        name = ascii(keys.get(number, ""))[1:-1]
        while not name or name in entries or name == "__metadata__":
            name += f"#{position}"
        entries[name] = {"dtype": code, "shape": shape}
    return entries


def _dtype_code(dtype: np.dtype[Any]) -> str:
    return "BOOL" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}"


def _describe(run: KeptRun, blocks: Sequence[str]) -> Json:
    sites = {site: n for n, site in enumerate(dict.fromkeys(op.site for op in run.ops))}
    return {
        "version": VERSION,
        "title": run.title,
        "dialect": run.dialect,
        "framework": run.framework,
        "blocks": blocks,
        "values": [_describe_value(value) for value in run.values],
        "sites": [_describe_site(site) for site in sites],
        "ops": [_describe_op(op, sites[op.site]) for op in run.ops],
        "arguments": run.arguments,
        "outputs": run.outputs,
        "gradients": run.gradients,
        "changes": run.changes,
        "modules": list(run.modules.items()),
        "error": run.error,
        "ends_in_failure": run.ends_in_failure,
    }


def _describe_value(value: KeptValue) -> Json:
    place = value.contents
    where: Json = (
        {"missing": place}
        if isinstance(place, str)
        else {"block": place.block, "offset": place.offset, "strides": place.strides}
    )
    outside = {"role": value.role, "module": value.module} if value.role else {}
    return {"name": value.name, "dtype": value.dtype, "shape": value.shape, **where, **outside}


def _describe_site(site: CallSite) -> Json:
    place = site.location
    return {
        "modules": [(scope.path, scope.kind) for scope in site.scope],
        "source": place and (place.file, place.line, place.text),
        "gradient_of": site.forward,
    }


def _describe_op(op: KeptOp, site: int) -> Json:
    return {
        "name": op.name,
        "kind": op.kind,
        "site": site,
        "code": op.code,
        "inputs": [(value, *use) for value, use in zip(op.inputs, op.uses, strict=True)],
        "outputs": op.outputs,
        "literals": sorted(op.literals),
        "has_scratch": op.has_scratch,
        "autograd_node": op.autograd_node,
    }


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

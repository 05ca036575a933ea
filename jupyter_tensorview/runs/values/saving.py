"""Writes a run as one safetensors file. docs/record.md describes the format.

The format is permanent: a later release must read every version.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

import numpy as np

from ...document.saving import FileKind, replacing
from ...graphs.model import Location
from ..events import CallSite
from ..results import KeptContainer, KeptItem, KeptTensor, NotKept
from .keys import keys_of
from .model import KeptModuleCall, KeptOp, KeptRun, KeptValue, Placement
from .unread import without_unread

METADATA_KEY = "tensorview.run"
VERSION = 1
#: Times are written to a tenth of a microsecond.
_TIME_DIGITS = 7

#: Those of the source files that a message quotes, as TorchScript's do.
_FOLDERS = re.compile(r"""(?<![\w.])(?:[A-Za-z]:)?(?:[/\\][^/\\\s"']+)+[/\\](?=[^/\\\s]+\.py\b)""")

Json = dict[str, Any]


def save_run(run: KeptRun, path: Path) -> None:
    """Replaces `path` in one step, so that a reader never sees half a file."""
    run = without_unread(run)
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
    with replacing(path, _SAVED_RUN) as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for _, block in order:
            file.write(block.astype(block.dtype.newbyteorder("<"), copy=False).view(np.uint8).data)


def _is_saved_run(path: Path) -> bool:
    """Our files begin with the length of the header, and then its metadata."""
    with path.open("rb") as file:
        return METADATA_KEY.encode() in file.read(64)


_SAVED_RUN = FileKind("a saved run", _is_saved_run)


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
        "error": run.error and (run.error[0], _FOLDERS.sub("", run.error[1])),
        "ends_in_failure": run.ends_in_failure,
        "module_calls": [_describe_module_call(call) for call in run.module_calls],
        **(_describe_results(run) if run.is_whole else {}),
    }


def _describe_results(run: KeptRun) -> Json:
    return {
        "result": _describe_item(run.result),
        "changed_values": [(path, _describe_item(value)) for path, value in run.changed_values],
        "unwatched": run.unwatched,
        "module_facts": [(path, *astuple(facts)) for path, facts in run.module_facts.items()],
        "precision": asdict(run.precision),
        "compiled": run.compiled and {**asdict(run.compiled), "error": repr(run.compiled.error)},
        "sees_ops": run.sees_ops,
        "seconds": run.seconds,
    }


def _describe_item(item: KeptItem) -> object:
    """A float is written as text, since JSON has no NaN."""
    match item:
        case KeptTensor():
            return {"value": item.value}
        case KeptContainer():
            items = [(key, _describe_item(inner)) for key, inner in item.items]
            return {"class": item.kind, "items": items, "is_object": item.is_object}
        case NotKept():
            return {"class": item.kind, "missing": item.reason}
        case float() | complex():
            return {type(item).__name__: repr(item)}
    return item


def _describe_module_call(call: KeptModuleCall) -> Json:
    return {
        "modules": [(scope.path, scope.kind) for scope in (*call.parents, call.scope)],
        "stop": call.stop,
        "outputs": call.outputs,
        "seconds": round(call.seconds, _TIME_DIGITS),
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
    return {
        "modules": [(scope.path, scope.kind) for scope in site.scope],
        "source": _describe_line(site.location),
        "caller": _describe_line(site.caller),
        "gradient_of": site.forward,
    }


def _describe_line(place: Location | None) -> tuple[str, int, str] | None:
    """Without its folder, which would tell of the machine and its user."""
    return (place.shortened().file, place.line, place.text) if place else None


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
        "seconds": round(op.seconds, _TIME_DIGITS),
        "flops": op.flops,
    }

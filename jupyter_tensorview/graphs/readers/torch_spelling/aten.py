"""Tensor operators as a person writes them: `a + b`, `x[:, 1:]`, `x.view(2, 3)`, `F.linear(…)`.

Each spelling returns None where it would not be exact, and `torch.ops` is the last resort.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from inspect import isfunction
from types import BuiltinFunctionType
from typing import Any

import torch

from ...build import method
from ...model import Apply, Attribute, Expr, Operator, Subscript
from .data import is_number, symbols, torch_name, words
from .layers import spell_layer
from .schemas import Schema, is_default, schema_of

Given = Mapping[str, Expr]

_OPERATORS = symbols(
    "div /, floor_divide //, remainder %, pow **, matmul @, rsub -, bitwise_not ~, bitwise_and &, "
    "bitwise_or |, bitwise_xor ^, __and__ &, __or__ |, __xor__ ^, __lshift__ <<, __rshift__ >>"
)
#: These exist as functions too, but are usually written as methods.
_METHODS = words(
    "abs all amax amin any argmax argmin chunk clamp clone cumsum detach flatten flip masked_fill "
    "max mean min narrow numel permute prod reshape split squeeze std sum t transpose unbind "
    "unflatten unsqueeze var"
)
_SPREAD_SIZES = frozenset({"view", "reshape", "permute", "expand", "repeat"})
#: Python's function or method of this name is not this operator's binding.
_UNBOUND = words(
    "data istft norm range random stft size.int stride.int set_ copy resize slice select_copy "
    "lstm gru rnn_tanh rnn_relu nonzero_numpy item is_leaf output_nr retains_grad "
    "bernoulli.Tensor"
)
_SUBMODULES = ("linalg", "fft", "special")


def spell_overload(op: Any, args: Sequence[Expr], keywords: Given) -> Expr:
    """A call of an `OpOverload`, whose arguments are expressions already."""
    schema = schema_of(op)
    return spell(schema, bind(schema, args, keywords))


def bind(schema: Schema, args: Sequence[Expr], keywords: Given) -> dict[str, Expr]:
    return {**{a.name: value for a, value in zip(schema.arguments, args, strict=False)}, **keywords}


def spell(schema: Schema, given: Given) -> Expr:
    writes_out = any(argument.keyword_only and argument.written for argument in schema.arguments)
    if schema.namespace == "aten" and not writes_out:
        for spelling in (_SPECIAL.get(schema.name, _operator), spell_layer, _public):
            expr = spelling(schema, given)
            if expr is not None:
                return expr
    return schema.exact_call(given)


def _changed(schema: Schema, given: Given) -> dict[str, Expr]:
    """The arguments that differ from their defaults."""
    return {
        argument.name: given[argument.name]
        for argument in schema.arguments
        if argument.name in given and not is_default(given[argument.name], argument.default)
    }


def _operator(schema: Schema, given: Given) -> Expr | None:
    if schema.name not in _OPERATORS or not schema.dispatched:
        return None
    operands = {**given}
    if operands.get("rounding_mode") is None:
        operands.pop("rounding_mode", None)
    operands = _changed(schema, operands)
    names = [argument.name for argument in schema.arguments[:2]]
    first = operands.get("self")
    # `2 / x` would run as `x.reciprocal() * 2`, which rounds twice.
    reflected = is_number(first) or schema.arguments[0].type != "Tensor"
    if list(operands) != names or (reflected and schema.overload != "Scalar"):
        return None
    ordered = tuple(operands.values())
    return Operator(_OPERATORS[schema.name], ordered[::-1] if schema.name == "rsub" else ordered)


def _public(schema: Schema, given: Given) -> Expr | None:
    name = schema.name
    unbound = name in _UNBOUND or f"{name}.{schema.overload}" in _UNBOUND
    if not schema.dispatched or name.startswith("_") or unbound:
        return None
    function = _function(name)
    first = schema.arguments[0] if schema.arguments else None
    receiver = given["self"] if first and (first.name, first.type) == ("self", "Tensor") else None
    if is_number(receiver) and name not in _OPERATORS:
        return None
    is_method = receiver is not None and not is_number(receiver)
    is_method = is_method and _has_method(name)
    if is_method and (name in _METHODS or name.endswith("_") or function is None):
        call = schema.call(Attribute(receiver, name), _tidied(given, factory=False), skip=1)
        sizes = call.args[0] if name in _SPREAD_SIZES and len(call.args) == 1 else None
        return replace(call, args=tuple(sizes)) if type(sizes) is list and sizes else call
    if function is None:
        return None
    call = schema.call(function, _tidied(given, factory="self" not in given))
    return None if "self" in call.keywords else call


def _has_method(name: str) -> bool:
    """Most methods written in Python have signatures of their own."""
    found = getattr(torch.Tensor, name, None)
    return callable(found) and (not isfunction(found) or name in ("split", "unflatten"))


def _function(name: str) -> Expr | None:
    prefix, _, rest = name.partition("_")
    owner, path = (getattr(torch, prefix), f"{prefix}.") if prefix in _SUBMODULES else (torch, "")
    name = rest if path else name
    # A function written in Python has a signature of its own.
    return torch_name(path + name) if type(vars(owner).get(name)) is BuiltinFunctionType else None


def _tidied(given: Given, factory: bool) -> Given:
    """Without the tensor options that tracing spells out, and with a device as its name."""
    tidied = {**given}
    if tidied.get("pin_memory") is False:
        del tidied["pin_memory"]
    if factory and tidied.get("layout") == torch_name("strided"):
        del tidied["layout"]
    device = tidied.get("device")
    if type(device) is Apply and device.function == torch_name("device") and len(device.args) == 1:
        tidied["device"] = device.args[0]
    return tidied


def along(tensor: Expr, dim: Expr, index: Expr) -> Expr | None:
    if type(dim) is not int:
        return None
    everything = (slice(None),) * (dim if dim >= 0 else -dim - 1)
    key = (*everything, index) if dim >= 0 else (..., index, *everything)
    return Subscript(tensor, key if len(key) > 1 else index)


def slice_of(given: Given) -> slice:
    start, end, step = (given.get(name) for name in ("start", "end", "step"))
    return slice(
        None if is_default(start, 0) else start,
        None if is_default(end, sys.maxsize) else end,
        None if is_default(step, 1) else step,
    )


def _index(schema: Schema, given: Given) -> Expr | None:
    indices = given.get("indices")
    if type(indices) is not list or not indices:
        return None
    # Python indexing turns a zero-dimensional index into a view, where the operator copies.
    if any(getattr(getattr(index, "type", None), "shape", None) == () for index in indices):
        return None
    key = tuple(slice(None) if index is None else index for index in indices)
    return Subscript(given["self"], key if len(key) > 1 else key[0])


def _index_put(schema: Schema, given: Given) -> Expr | None:
    indices = given.get("indices")
    plain = type(indices) is list and not any(index is None for index in indices)
    return None if plain else schema.exact_call(given)


def _to(schema: Schema, given: Given) -> Expr | None:
    options = _changed(schema, _tidied(given, factory=True))
    tensor = options.pop("self")
    if options.keys() & {"layout", "pin_memory"} or is_number(tensor):
        return schema.exact_call(given)
    args = [options.pop(name, None) for name in ("other", "device", "dtype")]
    copy = {"copy": True} if schema.name == "_to_copy" else {}
    return method(tensor, "to", *(arg for arg in args if arg is not None), **options, **copy)


def _einsum(schema: Schema, given: Given) -> Expr | None:
    tensors = given.get("tensors")
    if type(tensors) is not list or given.get("path") is not None or "equation" not in given:
        return None
    return Apply(torch_name("einsum"), (given["equation"], *tensors))


def _broadcast(schema: Schema, given: Given) -> Expr | None:
    tensors = given["tensors"]
    return Apply(torch_name(schema.name), tuple(tensors)) if type(tensors) is list else None


def _asks(name: str) -> Callable[[Schema, Given], Expr | None]:
    return lambda _, given: method(given["self"], name, *list(given.values())[1:])


def _attribute(name: str) -> Callable[[Schema, Given], Expr | None]:
    return lambda _, given: Attribute(given["self"], name)


_SPECIAL: Mapping[str, Callable[[Schema, Given], Expr | None]] = {
    "slice": lambda _, given: along(given["self"], given.get("dim", 0), slice_of(given)),
    "select": lambda _, given: along(given["self"], given["dim"], given["index"]),
    "index": _index,
    "index_put": _index_put,
    "index_put_": _index_put,
    "to": _to,
    "_to_copy": _to,
    "einsum": _einsum,
    "broadcast_tensors": _broadcast,
    "alias": lambda _, given: Subscript(given["self"], ...),
    "lift_fresh_copy": _asks("clone"),
    "_local_scalar_dense": _asks("item"),
    "item": _asks("item"),
    "numpy_T": _attribute("T"),
    "matrix_H": _attribute("H"),
    **{name: _attribute(name) for name in ("mT", "mH", "real", "imag")},
    **{name: _asks(name) for name in ("size", "stride", "numel", "dim", "storage_offset")},
    **{f"sym_{name}": _asks(name) for name in ("size", "stride", "numel", "storage_offset")},
}

"""What a front end needs from an operator's schema, read once for each operator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch

from ....compat.torch.graphs import has_kernel, native_schema, parse_native_schema
from ...model import Apply, Attribute, Expr, Unavailable
from ...names import is_name
from .data import to_expr, torch_name, words

_REQUIRED = object()
#: These write running statistics, which their schemas do not declare, when the named flag is set.
_HIDDEN_WRITES = {
    "batch_norm": "training",
    "_batch_norm_impl_index": "training",
    "cudnn_batch_norm": "training",
    "miopen_batch_norm": "training",
    "native_batch_norm": "training",
    "instance_norm": "use_input_stats",
}
_DROPOUTS = words("dropout feature_dropout alpha_dropout feature_alpha_dropout")
#: A result is named after its operator, or after this part of a long operator's name.
_HINTS = {"convolution": "conv", "lift_fresh": "constant", "_local_scalar": "item"} | {
    part: part for part in words("attention batch_norm layer_norm group_norm dropout broadcast")
}
#: torch's enumerations, in the order of the codes that stand for them in schemas and TorchScript.
ENUMERATIONS: Mapping[str, tuple[str, ...]] = {
    "Layout": words(
        "strided sparse_coo sparse_csr _mkldnn sparse_csc sparse_bsr sparse_bsc jagged"
    ),
    "MemoryFormat": words("contiguous_format preserve_format channels_last channels_last_3d"),
    "ScalarType": words(
        "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool "
        "qint8 quint8 qint32 bfloat16 quint4x2 quint2x4 bits1x8 bits2x4 bits4x2 bits8 bits16 "
        "float8_e5m2 float8_e4m3fn float8_e5m2fnuz float8_e4m3fnuz uint16 uint32 uint64"
    ),
}


@dataclass(frozen=True)
class Argument:
    name: str
    #: As the schema has it, without `Optional`: "Tensor", "List[int]", "ScalarType".
    type: str
    default: Expr
    keyword_only: bool
    written: bool
    #: Whether a result may share its memory.
    aliased: bool

    @property
    def required(self) -> bool:
        return self.default is _REQUIRED

    def may_omit(self, value: Expr) -> bool:
        # Where a loss's schema says "mean", its binding in `torch` falls back on "none".
        return self.name != "reduction" and is_default(value, self.default)


@dataclass(frozen=True)
class Schema:
    namespace: str
    name: str
    overload: str
    arguments: tuple[Argument, ...]
    #: A name for each result.
    returns: tuple[str, ...]
    #: Whether it is a tensor operator, as opposed to one of TorchScript's own builtins.
    dispatched: bool
    random: bool

    def has_effect(self, given: Mapping[str, Expr]) -> bool:
        flag = _HIDDEN_WRITES.get(self.name)
        return (
            self.random
            or not self.returns
            or self.namespace not in ("aten", "prim", "prims")
            or any(argument.written for argument in self.arguments)
            or (flag is not None and given.get(flag) is not False)
        )

    def is_idle_dropout(self, given: Mapping[str, Expr]) -> bool:
        """Outside training, a dropout returns the very tensor that it was given."""
        dropout = self.namespace == "aten" and self.name.rstrip("_") in _DROPOUTS
        return dropout and given.get("train") is False

    def call(self, function: Expr, given: Mapping[str, Expr], skip: int = 0) -> Apply:
        """A call without the defaults, and with keywords wherever they help the reader."""
        args: list[Expr] = []
        keywords: dict[str, Expr] = {}
        in_order = True
        # A parameter named like a Python keyword (`from`) is passed by position.
        unnameable = [
            index
            for index, argument in enumerate(self.arguments)
            if not is_name(argument.name) and argument.name in given
        ]
        for index, argument in list(enumerate(self.arguments))[skip:]:
            value = given.get(argument.name, argument.default)
            if unnameable and index <= unnameable[-1] and not argument.keyword_only:
                args.append(value)
            elif value is _REQUIRED or argument.may_omit(value):
                in_order = False
            elif in_order and not argument.keyword_only and _reads_well_unnamed(argument, index):
                args.append(value)
            else:
                in_order, keywords[argument.name] = False, value
        return Apply(function, tuple(args), keywords)

    def exact_call(self, given: Mapping[str, Expr]) -> Apply:
        """Through `torch.ops`, which runs this very overload."""
        if _overload(self.namespace, self.name, self.overload) is None:
            return self.call(Unavailable(f"{self.namespace}::{self.name}"), given)
        function: Expr = torch_name("ops")
        for step in (self.namespace, self.name, self.overload):
            function = Attribute(function, step) if step else function
        return self.call(function if self.overload else Attribute(function, "default"), given)


def _reads_well_unnamed(argument: Argument, index: int) -> bool:
    if argument.required:
        return argument.type != "MemoryFormat" and (argument.type != "bool" or index < 2)
    return "Tensor" in argument.type and argument.name in ("weight", "bias")


def is_default(value: Expr, default: Expr) -> bool:
    if type(value) is list and type(default) is list:
        return len(value) == len(default) and all(map(is_default, value, default))
    if type(value) in (int, float) and type(default) in (int, float):
        return repr(float(value)) == repr(float(default)) and value == default
    return type(value) is type(default) and value == default


def _overload(namespace: str, name: str, overload: str) -> Any:
    packet = getattr(getattr(torch.ops, namespace, None), name, None)
    return getattr(packet, overload or "default", None)


@lru_cache(maxsize=4096)
def schema_of(op: Any) -> Schema:
    """The schema of an `OpOverload`."""
    return _read(native_schema(op))


@lru_cache(maxsize=4096)
def parse_schema(text: str) -> Schema:
    return _read(parse_native_schema(text))


def _read(schema: Any) -> Schema:
    namespace, _, name = schema.name.partition("::")
    overload = schema.overload_name
    dispatched = has_kernel(f"{schema.name}.{overload}".rstrip("."))
    tags = getattr(_overload(namespace, name, overload), "tags", ()) if dispatched else ()
    hint = next((short for part, short in _HINTS.items() if part in name), name)
    hint = hint.strip("_").removeprefix("sym_").lower()
    return Schema(
        namespace,
        name,
        overload,
        tuple(map(_argument, schema.arguments)),
        tuple(result.name or hint for result in schema.returns),
        dispatched,
        torch.Tag.nondeterministic_seeded in tags,
    )


def _argument(argument: Any) -> Argument:
    real = argument.real_type
    real = real.getElementType() if real.kind() == "OptionalType" else real
    kind = real.kind().removesuffix("Type")
    type = kind if kind in ENUMERATIONS else str(real)
    default = to_expr(argument.default_value) if argument.has_default_value() else _REQUIRED
    written = argument.alias_info is not None and argument.alias_info.is_write
    aliased = argument.alias_info is not None
    return Argument(
        argument.name, type, named(default, type), argument.kwarg_only, written, aliased
    )


def named(code: Expr, enumeration: str) -> Expr:
    """``torch.float32`` for 6, if the type is an enumeration and the code is a literal."""
    names = ENUMERATIONS.get(enumeration, ())
    return torch_name(names[code]) if type(code) is int and code in range(len(names)) else code

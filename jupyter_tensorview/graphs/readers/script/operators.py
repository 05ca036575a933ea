"""Spells the nodes that have a schema, and bridges the places where TorchScript's types differ.

A dtype is an integer in TorchScript, and a list is often a tuple in Python. Where all of a value's
users can take Python's form, it is kept; elsewhere it is converted.
"""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Any

import torch

from ...build import builtin, method
from ...model import Apply, Expr, Global, Helper, Unavailable
from ..torch_spelling import aten
from ..torch_spelling.schemas import ENUMERATIONS, Schema, is_default, named, parse_schema
from .builtins import Builtin, spell_builtin
from .values import literal, users_of

_GETTERS = {
    "prim::dtype": "ScalarType",
    "aten::promote_types": "ScalarType",
    "aten::result_type": "ScalarType",
    "prim::layout": "Layout",
}
SCALAR_ARITHMETIC = ("add", "sub", "mul", "div")
_COMPARISONS = ("aten::eq", "aten::ne")
_READS_SEQUENCE = ("prim::ListUnpack", "aten::__getitem__", "aten::len")
_TABLES = {"ScalarType": "DTYPES", "Layout": "LAYOUTS", "MemoryFormat": "MEMORY_FORMATS"}


def _table(enumeration: str) -> Helper:
    members = ", ".join(f"torch.{member}" for member in ENUMERATIONS[enumeration])
    rows = textwrap.fill(members, 88, initial_indent="    ", subsequent_indent="    ")
    name = _TABLES[enumeration]
    return Helper(name, f"{name} = (\n{rows}\n)", (Global("torch", "import torch"),))


_DECODE = Helper(
    "decode",
    '''
    def decode(code, table):
        """TorchScript keeps dtypes, layouts and memory formats as integers."""
        return table[code] if isinstance(code, int) else code
    ''',
)


def schema_of(node: Any) -> Schema | None:
    text = node.schema()
    return None if text == "(no schema)" else parse_schema(text)


def is_tensor_op(node: Any) -> bool:
    schema = schema_of(node)
    return schema is not None and schema.dispatched


def is_written(container: Any) -> bool:
    """Whether something writes to this list or dict, or to one that it holds."""
    if container.type().kind() not in ("ListType", "DictType"):
        return False
    for user in (use.user for use in container.uses() if use.offset == 0):
        schema = schema_of(user)
        if schema and schema.arguments and schema.arguments[0].written:
            return True
        if user.kind() == "aten::__getitem__" and is_written(user.output()):
            return True
    return False


def is_only_an_operand(tensor: Any) -> bool:
    """Whether neither this tensor nor a view of it is written to, stored or returned."""
    for use in tensor.uses():
        schema = schema_of(use.user)
        argument = schema.arguments[use.offset] if schema and schema.dispatched else None
        if argument is None or argument.written:
            return False
        if argument.aliased and not all(map(is_only_an_operand, use.user.outputs())):
            return False
    return True


def scalar_operand(node: Any, schema: Schema) -> Expr | None:
    """The executor runs `x * tensor(0.5)` as `x * 0.5`, which may give another dtype."""
    if schema.name not in SCALAR_ARITHMETIC or schema.overload != "Tensor":
        return None
    data = literal(node.inputsAt(1))
    is_scalar = isinstance(data, torch.Tensor) and data.shape == () and not data.is_meta
    return data.item() if is_scalar else None


def decoded(value: Any, expr: Expr, enumeration: str) -> Expr:
    """The dtype, layout or memory format that a value stands for."""
    if enumeration not in ENUMERATIONS or expr is None or _stays_decoded(value):
        return expr
    return (
        named(expr, enumeration)
        if type(expr) is int
        else Apply(_DECODE, (expr, _table(enumeration)))
    )


def _stays_decoded(value: Any) -> bool:
    """Whether this is `x.dtype`, and is only passed as a dtype or compared with a known one."""
    enumeration = _GETTERS.get(value.node().kind())
    return enumeration is not None and all(_takes(use, enumeration) for use in value.uses())


def _takes(use: Any, enumeration: str) -> bool:
    if use.user.kind() in _COMPARISONS:
        other = use.user.inputsAt(1 - use.offset)
        if _GETTERS.get(other.node().kind()) == enumeration:
            return len(other.uses()) == len(use.user.inputsAt(use.offset).uses()) == 1
        return type(literal(other)) is int
    return _is_passed_as(use, enumeration)


def _is_passed_as(use: Any, enumeration: str) -> bool:
    schema = schema_of(use.user)
    arguments = schema.arguments[use.offset :] if schema else ()
    return bool(arguments) and arguments[0].type == enumeration


def _is_dtype_parameter(value: Any) -> bool:
    """A parameter annotated `torch.dtype` is an `int` in the graph, so only its uses can tell."""
    if value.node().kind() != "prim::Param" or value.type().kind() != "IntType":
        return False
    compared = (v for u in users_of(value) if u.kind() in _COMPARISONS for v in u.inputs())
    return any(_GETTERS.get(other.node().kind()) == "ScalarType" for other in compared) or any(
        _is_passed_as(use, "ScalarType") for use in value.uses()
    )


def spell_operator(node: Any, schema: Schema, args: Sequence[Expr]) -> tuple[Expr, bool]:
    """The expression, and whether it has an effect."""
    inputs = list(node.inputs())
    types = [argument.type for argument in schema.arguments]
    if node.kind() in _COMPARISONS:
        native = next((_GETTERS[v.node().kind()] for v in inputs if _stays_decoded(v)), "")
        native = "ScalarType" if any(map(_is_dtype_parameter, inputs)) else native
        types[:2] = [native, native]
    args = [*map(decoded, inputs, args, types), *args[len(types) :]]
    given = aten.bind(schema, args, {})
    on_tensor = bool(inputs) and inputs[0].type().kind() == "TensorType"
    expr = None if schema.dispatched else spell_builtin(_builtin(schema, inputs, args))
    if expr is None and _writes_container(schema):
        expr = Apply(Unavailable(node.kind(), "it writes to a container"), tuple(args))
    elif expr is None and len(args) > len(schema.arguments):
        expr = Apply(Unavailable(node.kind(), "Python cannot pass its arguments"), tuple(args))
    elif expr is None:
        expr = (
            aten.spell(schema, given)
            if schema.dispatched or on_tensor
            else schema.exact_call(given)
        )
    return _converted(node, schema, expr), schema.has_effect(given) or schema.name == "wait"


def _writes_container(schema: Schema) -> bool:
    """`torch.ops` would write to a copy."""
    return not schema.dispatched and any(a.written and "[" in a.type for a in schema.arguments)


def _builtin(schema: Schema, inputs: Sequence[Any], args: Sequence[Expr]) -> Builtin:
    plain = list(args[: len(schema.arguments)])
    while plain and is_default(plain[-1], schema.arguments[len(plain) - 1].default):
        plain.pop()
    types = [value.type().annotation_str for value in inputs]
    return Builtin(schema.name, args, types, plain, bool(inputs) and _has_items(inputs[0]))


def _has_items(value: Any) -> bool:
    if value.node().kind() != "prim::ListConstruct":
        return type(literal(value)) is list and bool(literal(value)) and not is_written(value)
    return value.node().inputsSize() > 0 and len(value.uses()) == 1


def _converted(node: Any, schema: Schema, expr: Expr) -> Expr:
    if node.outputsSize() != 1:
        return expr
    output = node.output()
    if node.kind() in _GETTERS and not _stays_decoded(output):
        return method(_table(_GETTERS[node.kind()]), "index", expr)
    from_tensor = schema.dispatched or (schema.arguments and schema.arguments[0].type == "Tensor")
    if from_tensor and output.type().kind() == "ListType" and not is_only_read(output):
        return builtin("list", expr)
    return expr


def is_only_read(sequence: Any) -> bool:
    """Whether nothing could tell this list from a tuple, or from a copy of it."""
    return all(user.kind() in _READS_SEQUENCE or is_tensor_op(user) for user in users_of(sequence))

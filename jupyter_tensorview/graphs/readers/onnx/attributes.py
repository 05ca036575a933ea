"""Spells a node's attributes as keyword arguments, leaving out those that say nothing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from ....tensors.readers.onnx import dtype_of
from ....tensors.readers.scalars import python_number
from ...build import call, public
from ...model import Constant, Expr, Type
from .operands import spell_dtype
from .tensors import constant

_LONGEST_LIST = 32
#: Attributes that hold the code of an element type.
_ELEMENT_TYPES = ("to", "dtype", "output_dtype", "output_datatype")
#: The specification gives these defaults in prose, as one value for each axis.
_FILLERS = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}
_WINDOWED = ("Conv", "ConvTranspose", "ConvInteger", "QLinearConv", "AveragePool", "MaxPool")


def spell_attributes(node: Any, schema: Any, parameters: Mapping[str, Expr]) -> dict[str, Expr]:
    """`parameters` are the attributes of the enclosing function, to which a node may refer."""
    keywords = {}
    for attribute in node.attribute:
        if attribute.ref_attr_name:
            keywords[attribute.name] = parameters.get(attribute.ref_attr_name)
        elif schema is None or not _is_default(attribute, schema):
            keywords[attribute.name] = spell_attribute(attribute)
    return keywords


def _is_default(attribute: Any, schema: Any) -> bool:
    if attribute.name in _FILLERS and schema.name in _WINDOWED:
        return all(item == _FILLERS[attribute.name] for item in attribute.ints)
    declared = schema.attributes.get(attribute.name)
    if declared is None or declared.default_value.type != attribute.type:
        return False
    value_of = onnx.helper.get_attribute_value
    # Without onnxruntime, an omitted attribute would get the default of the newest opset.
    newest = onnx.defs.get_schema(schema.name, schema.domain).attributes.get(
        attribute.name, declared
    )
    defaults = (declared.default_value, newest.default_value)
    return all(repr(value_of(attribute)) == repr(value_of(d)) for d in defaults if d.type)


def spell_attribute(attribute: Any) -> Expr:
    value = onnx.helper.get_attribute_value(attribute)
    if attribute.name in _ELEMENT_TYPES and type(value) is int and dtype_of(value) is not None:
        return public(f"onnx.TensorProto.{onnx.TensorProto.DataType.Name(value)}")
    if not isinstance(value, list):
        return _item(value)
    if len(value) > _LONGEST_LIST:
        return Constant(lambda: value, Type("list", (len(value),)))
    return [_item(item) for item in value]


def _item(value: Any) -> Expr:
    if isinstance(value, float):
        return python_number(np.float32(value))
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        return text if text.encode() == value else value
    if isinstance(value, onnx.TensorProto):
        return _tensor(value)
    if value is None or isinstance(value, int):
        return value
    return Constant(lambda: value, Type(type(value).__name__))


def _tensor(tensor: Any) -> Expr:
    stored = constant("", tensor, None)
    if stored.rank == 0 and stored.plain is not None:
        return call("np.array", stored.plain, spell_dtype(np.dtype(stored.dtype)))
    if list(tensor.dims) == [1] and type(stored.expr) is Constant and stored.expr.read:
        array = stored.expr.read()
        if array.dtype.kind in "biuf":
            return call("np.array", [python_number(array[0])], spell_dtype(array.dtype))
    return stored.expr

"""The inputs of a node, and the forms in which printed code may write each of them."""

from __future__ import annotations

import inspect
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import onnx

from ....tensors.readers.onnx import dtype_of
from ....tensors.readers.scalars import python_number
from ...build import call, public
from ...model import Apply, Expr, Helper, Type
from . import runtime


@cache
def support(name: str) -> Helper:
    """A definition from `runtime`."""
    source = inspect.getsource(getattr(runtime, name))
    return Helper(
        name, source, tuple(map(public, re.findall(r"\b(?:contextlib|np|onnx)\.\w+", source)))
    )


def spell_dtype(dtype: np.dtype[Any]) -> Expr:
    if dtype.type.__module__ == "ml_dtypes":
        return public(f"ml_dtypes.{dtype.name}")
    return public({"object": "object", "bool": "np.bool_"}.get(dtype.name, f"np.{dtype.name}"))


def shape_of(proto: Any) -> tuple[int | str | None, ...] | None:
    if proto is None or not proto.tensor_type.HasField("shape"):
        return None
    sizes = proto.tensor_type.shape.dim
    return tuple(d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in sizes)


def type_of(proto: Any) -> Type | None:
    match None if proto is None else proto.WhichOneof("value"):
        case "tensor_type":
            dtype = dtype_of(proto.tensor_type.elem_type)
            name = "tensor" if dtype is None else "string" if dtype.kind == "O" else dtype.name
            return Type(name, shape_of(proto))
        case "sequence_type":
            item = type_of(proto.sequence_type.elem_type)
            return Type(f"list[{item.name}]" if item else "list")
        case "optional_type":
            item = type_of(proto.optional_type.elem_type)
            return item and Type(f"optional {item.name}", item.shape)
        case None:
            return None
        case other:
            return Type(other.removesuffix("_type"))


@dataclass(frozen=True, slots=True, eq=False)
class OnnxOperand:
    """`expr` is a numpy array or scalar of the right dtype, a list of them, or None."""

    expr: Expr
    #: A TypeProto, where one is declared or could be inferred.
    type: Any = None
    #: The same value in plain Python: a number, a tuple of int64, a counter or a test.
    plain: Expr | None = None
    #: The TensorProto of a value that is written out in the code.
    tensor: Any = None

    @property
    def dtype(self) -> np.dtype[Any] | None:
        return None if self.type is None else dtype_of(self.type.tensor_type.elem_type)

    @property
    def rank(self) -> int | None:
        shape = shape_of(self.type)
        return None if shape is None else len(shape)

    @property
    def array(self) -> Expr:
        """For an item of a sequence: numpy's operators turn a 0-d array into a scalar."""
        return call("np.asarray", self.expr) if self.rank == 0 else self.expr

    @property
    def argument(self) -> Expr:
        """The shortest form that `Opset` reads as this tensor."""
        return self.plain if self.plain is not None and self.dtype == np.int64 else self.expr

    @property
    def number(self) -> Expr | None:
        return self.plain if self.rank == 0 else None

    @property
    def truth(self) -> Expr:
        return self.expr if self.number is None else self.number

    @property
    def index(self) -> Expr:
        """What `range` and a list accept. A tensor of one element may have any rank."""
        if self.plain is not None:
            return self.plain[0] if type(self.plain) is tuple and self.plain else self.plain
        return self.expr if self.rank == 0 else call("np.squeeze", self.expr)


OMITTED = OnnxOperand(None)


def written_out(tensor: Any) -> OnnxOperand:
    """A scalar or a short vector, as an expression."""
    array = onnx.numpy_helper.to_array(tensor)
    proto = onnx.helper.make_tensor_type_proto(tensor.data_type, array.shape)
    if array.ndim:
        numbers = [python_number(item) for item in array]
        return OnnxOperand(
            call("np.array", numbers, spell_dtype(array.dtype)), proto, (*numbers,), tensor
        )
    number = python_number(array[()])
    expr: Expr = Apply(spell_dtype(array.dtype), (number,))
    return OnnxOperand(
        public(f"np.{number}_") if type(number) is bool else expr, proto, number, tensor
    )

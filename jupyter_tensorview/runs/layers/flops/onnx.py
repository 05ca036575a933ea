"""The FLOPs of an ONNX node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from ....graphs.model import Apply, Op, Operator
from ....graphs.walk import subexpressions
from . import formulas
from .formulas import Shape


def count_flops(op: Op, operands: Mapping[Any, Any], results: Sequence[Any]) -> int | None:
    """`operands` gives the array of each value, weight and constant in the op's expression."""
    name, expr = op.origin.op, op.expr
    if not (formulas.is_heavy(name.rpartition(".")[2]) and isinstance(expr, Apply | Operator)):
        return 0
    parts, attributes = (
        (expr.args, expr.keywords) if isinstance(expr, Apply) else (expr.operands, {})
    )
    arrays = {id(operand): array for operand, array in operands.items()}
    shapes = [
        next((np.shape(arrays[id(x)]) for x in subexpressions([part]) if id(x) in arrays), ())
        for part in parts
    ]
    result = np.shape(results[0])
    match name.removeprefix("com.microsoft."):
        case "MatMul" | "MatMulInteger" | "QLinearMatMul" | "MatMulNBits" | "DynamicQuantizeMatMul":
            return formulas.product(shapes[0], result)
        case "Gemm" | "FusedGemm":
            return 2 * prod(shapes[0]) * result[1]
        case "Conv" | "ConvInteger" | "FusedConv":
            return formulas.convolution(shapes[1], result)
        case "QLinearConv":
            return formulas.convolution(shapes[3], result)
        case "ConvTranspose":
            return formulas.convolution(shapes[1], shapes[0])
        case "LSTM" | "GRU" | "RNN":
            return formulas.projections(shapes[0], shapes[1:3])
        case "Einsum" if isinstance(attributes.get("equation"), str):
            return formulas.einsum(attributes["equation"], shapes, result)
    return _attention(shapes, result) if name == "Attention" else None


def _attention(shapes: Sequence[Shape], result: Shape) -> int:
    """Its inputs are the query, the key, the value, a mask, and the keys of earlier calls."""
    query, key, _, _, past = [*shapes, (), ()][:5]
    return 2 * (key[-2] + (past[-2] if past else 0)) * (prod(query) + prod(result))

"""Operators that Python or numpy writes directly, with the same meaning. The rest go to `Opset`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx

from ....tensors.readers.onnx import dtype_of
from ...build import call
from ...model import Apply, Attribute, Expr, Operator, Subscript
from .operands import OnnxOperand, spell_dtype

Rule = Callable[[Sequence[OnnxOperand], Mapping[str, Expr]], Expr | None]

_SYMBOLS = {
    "Add": "+", "Sub": "-", "Mul": "*", "And": "&", "Or": "|", "Xor": "^",
    "BitwiseAnd": "&", "BitwiseOr": "|", "BitwiseXor": "^",
    "Equal": "==", "Less": "<", "LessOrEqual": "<=", "Greater": ">", "GreaterOrEqual": ">=",
}  # fmt: skip
_FLOATS = ("float16", "float32", "float64")


def spell_directly(
    op: str, inputs: Sequence[OnnxOperand], keywords: Mapping[str, Expr]
) -> Expr | None:
    counts, rule = _RULES.get(op, ((), None))
    if rule is None or (counts and len(inputs) not in counts):
        return None
    return rule(inputs, keywords)


def _binary(
    symbol: str, inputs: Sequence[OnnxOperand], keywords: Mapping[str, Expr]
) -> Expr | None:
    if keywords:  # before opset 7, broadcasting followed attributes of its own
        return None
    left, right = inputs
    if _takes_on_dtype(right, left):
        return Operator(symbol, (left.expr, right.number))
    return Operator(
        symbol, (left.number if _takes_on_dtype(left, right) else left.expr, right.expr)
    )


def _takes_on_dtype(operand: OnnxOperand, beside: OnnxOperand) -> bool:
    """Before numpy 2, a Python number made a 0-d array as wide as itself."""
    if operand.number is None or operand.dtype is None or operand.dtype.kind not in "biuf":
        return False
    return bool(beside.rank) or operand.dtype.name in ("bool", "int64", "float64")


def _floating(
    symbol: str, inputs: Sequence[OnnxOperand], keywords: Mapping[str, Expr]
) -> Expr | None:
    """Integers divide towards zero, and numpy multiplies bfloat16 matrices into float32."""
    known = any(str(operand.dtype) in _FLOATS for operand in inputs)
    return _binary(symbol, inputs, keywords) if known else None


def _unary(symbol: str, inputs: Sequence[OnnxOperand], keywords: Mapping[str, Expr]) -> Expr:
    return Operator(symbol, (inputs[0].expr,))


def _cast(inputs: Sequence[OnnxOperand], keywords: Mapping[str, Expr]) -> Expr | None:
    name = getattr(keywords.get("to"), "name", "").removeprefix("onnx.TensorProto.")
    source, target = inputs[0].dtype, dtype_of(getattr(onnx.TensorProto, name, 0))
    if source is None or target is None or not (_is_standard(source) and _is_standard(target)):
        return None
    if inputs[0].number is not None and source.kind == "i" and target.name in _FLOATS[1:]:
        return Apply(spell_dtype(target), (inputs[0].number,))
    return Apply(Attribute(inputs[0].expr, "astype"), (spell_dtype(target),))


def _is_standard(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biuf" and dtype.type.__module__ == "numpy"


def _insert(inputs: Sequence[OnnxOperand], keywords: Mapping[str, Expr]) -> Expr:
    sequence, item = inputs[0].expr, [inputs[1].array]
    if len(inputs) == 2:
        return Operator("+", (sequence, item))
    at = inputs[2].index
    before, after = Subscript(sequence, slice(None, at)), Subscript(sequence, slice(at, None))
    return Operator("+", (Operator("+", (before, item)), after))


#: For each operator, the numbers of inputs that its rule takes (any, if empty), and the rule.
_RULES: dict[str, tuple[tuple[int, ...], Rule | None]] = {
    **{op: ((2,), partial(_binary, symbol)) for op, symbol in _SYMBOLS.items()},
    "Div": ((2,), partial(_floating, "/")),
    "MatMul": ((2,), partial(_floating, "@")),
    "Neg": ((1,), partial(_unary, "-")),
    "Not": ((1,), partial(_unary, "~")),
    "BitwiseNot": ((1,), partial(_unary, "~")),
    "Cast": ((1,), _cast),
    "SequenceEmpty": ((0,), lambda inputs, _: []),
    "SequenceConstruct": ((), lambda inputs, _: [operand.array for operand in inputs]),
    "SequenceInsert": ((2, 3), _insert),
    "SequenceAt": ((2,), lambda inputs, _: Subscript(inputs[0].expr, inputs[1].index)),
    "SequenceErase": ((1,), lambda inputs, _: Subscript(inputs[0].expr, slice(None, -1))),
    "SequenceLength": ((1,), lambda inputs, _: call("np.int64", call("len", inputs[0].expr))),
}

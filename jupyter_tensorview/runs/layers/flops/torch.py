"""The FLOPs of a torch operator."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from math import prod
from typing import Any

from ....compat.torch.flops import registered_formula
from . import formulas
from .formulas import Shape

#: It takes an op's positional arguments, and its result.
_Formula = Callable[[Sequence[Any], Any], int | None]

#: An op of any other namespace is a library's own, and may hold any amount of work.
_KNOWN_NAMESPACES = ("aten", "prims", "quantized", "c10d", "_c10d_functional", "c10d_functional")


def count_flops(
    func: Any, args: Sequence[Any], kwargs: Mapping[str, Any], result: Any
) -> int | None:
    ours, is_heavy = _formula_of(func)
    theirs = registered_formula(func)
    try:
        if ours:
            return ours(args, result)
        if theirs:
            return int(theirs(*args, **kwargs, out_val=result))
    except (AssertionError, AttributeError, IndexError, RuntimeError, TypeError, ValueError):
        return None  # a formula was given what it is not for, such as a nested tensor
    return None if is_heavy else 0


@lru_cache(maxsize=4096)
def _formula_of(func: Any) -> tuple[_Formula | None, bool]:
    """Our formula for the op if there is one, and whether the op is heavy."""
    name = func.name().rpartition("::")[2].partition(".")[0].strip("_")
    formula = _FORMULAS.get(name) if func.namespace in ("aten", "quantized") else None
    return formula, func.namespace not in _KNOWN_NAMESPACES or formulas.is_heavy(name)


def _product(left: int) -> _Formula:
    """By the size of the result, since a nested tensor has no shape."""
    return lambda args, result: formulas.product([args[left].size(-1)], [result.numel()])


def _grouped_product(args: Sequence[Any], result: Any) -> int:
    """Of a mixture of experts. Where both are matrices, the groups share out the summed axis."""
    groups = len(result) if args[0].ndim == args[1].ndim == 2 else 1
    return formulas.product(args[0].shape, result.shape) // groups


def _attention(args: Sequence[Any], result: Any) -> int:
    output = result[0] if isinstance(result, tuple) else result
    return formulas.attention(args[0].shape, args[1].shape, output.shape)


def _attention_backward(args: Sequence[Any], result: Any) -> int:
    """Four products for the gradients, and the scores once more, since they were not kept."""
    output, query, key = (each.shape for each in args[:3])
    return 2 * formulas.attention(query, key, output) + 2 * prod(query) * key[-2]


def _convolution_backward(args: Sequence[Any], result: Any) -> int:
    """torch's formula counts a grouped weight's gradient as if it were dense: `groups` times."""
    gradient, given, weight, is_transposed, wanted = *args[:3], args[7], args[10]
    dense_side = given if is_transposed else gradient
    return formulas.convolution(weight.shape, dense_side.shape) * sum(wanted[:2])


def _sequences(batch: Any) -> list[Shape]:
    """The shape of a batch or, if its sequences differ in length, that of each."""
    return [each.shape for each in batch.unbind()] if batch.is_nested else [batch.shape]


def _attention_layer(*weights: int) -> _Formula:
    """A whole layer of self-attention in one kernel, with its matrices at these positions."""

    def formula(args: Sequence[Any], result: Any) -> int:
        matrices = [args[position].shape for position in weights]
        return sum(
            formulas.projections(tokens, matrices) + formulas.attention(tokens, tokens, tokens)
            for tokens in _sequences(args[0])
        )

    return formula


def _recurrent(args: Sequence[Any], result: Any) -> int:
    weights = [arg for arg in args[:4] if isinstance(arg, list | tuple)][-1]
    return formulas.projections(args[0].shape, [weight.shape for weight in weights])


def _cell(first_weight: int, times: int = 1) -> _Formula:
    """A recurrent layer whose two matrices follow each other among the arguments."""
    return lambda args, result: (
        times
        * formulas.projections(
            args[0].shape, [weight.shape for weight in args[first_weight : first_weight + 2]]
        )
    )


def _for_each(names: str, formula: _Formula) -> dict[str, _Formula]:
    return dict.fromkeys(names.split(), formula)


#: For what torch does not count. That includes the ops that stay whole under inference mode.
_FORMULAS: dict[str, _Formula] = {
    **_for_each("matmul linalg_matmul mv dot vdot inner int_mm weight_int8pack_mm", _product(0)),
    **_for_each("linear linear_relu linear_dynamic linear_relu_dynamic", _product(0)),
    **_for_each("grouped_mm scaled_grouped_mm", _grouped_product),
    **_for_each("addmm addmv baddbmm addmm_activation", _product(1)),
    "addbmm": lambda args, result: len(args[1]) * formulas.product(args[1].shape, result.shape),
    "einsum": lambda args, result: formulas.einsum(
        args[0], [each.shape for each in args[1]], result.shape
    ),
    "tensordot": lambda args, result: (
        2 * prod(result.shape) * prod(args[0].shape[axis] for axis in args[2])
    ),
    **_for_each(
        "conv1d conv2d conv3d mkldnn_convolution",
        lambda args, result: formulas.convolution(args[1].shape, result.shape),
    ),
    **_for_each(
        "conv_transpose1d conv_transpose2d conv_transpose3d",
        lambda args, result: formulas.convolution(args[1].shape, args[0].shape),
    ),
    "convolution_backward": _convolution_backward,
    **_for_each(
        "scaled_dot_product_attention scaled_dot_product_flash_attention_for_cpu "
        "scaled_dot_product_attention_math scaled_dot_product_attention_math_for_mps "
        "scaled_dot_product_fused_attention_overrideable",
        _attention,
    ),
    "scaled_dot_product_flash_attention_for_cpu_backward": _attention_backward,
    "native_multi_head_attention": _attention_layer(5, 7),
    "transformer_encoder_layer_fwd": _attention_layer(3, 5, 14, 16),
    **_for_each("lstm gru rnn_tanh rnn_relu cudnn_rnn", _recurrent),
    **_for_each("lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", _cell(2)),
    "mkldnn_rnn_layer": _cell(1),
    "mkldnn_rnn_layer_backward": _cell(1, times=2),
}

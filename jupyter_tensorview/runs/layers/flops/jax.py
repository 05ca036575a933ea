"""The FLOPs of a jax primitive, with those of any jaxpr that it holds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from .formulas import Shape, is_heavy

#: These run their body once. Of a `while` or a `shard_map`, the shapes do not say how often.
_CALLS = (
    "jit",
    "pjit",
    "closed_call",
    "remat2",
    "checkpoint",
    "custom_jvp_call",
    "custom_vjp_call",
)


def count_flops(
    name: str, inputs: Sequence[Any], outputs: Sequence[Any], params: Mapping[str, Any]
) -> int | None:
    """`name` is the primitive's, and its inputs and outputs are arrays or abstract values."""
    if name == "dot_general":
        (summed, _), _ = params["dimension_numbers"]
        # `outer`, and a product element by element, are written as this primitive too.
        return 2 * outputs[0].size * prod(inputs[0].shape[n] for n in summed) if summed else 0
    if name == "conv_general_dilated":
        return _convolution(inputs[0].shape, inputs[1].shape, outputs[0].shape, params)
    given = (each for value in params.values() for each in _items(value))
    bodies = [getattr(each, "jaxpr", each) for each in given]
    counts = [_count_jaxpr(body) for body in bodies if hasattr(body, "eqns")]
    if all(count == 0 for count in counts):
        return None if is_heavy(name) else 0
    if counts[0] is not None and name in (*_CALLS, "scan"):
        return counts[0] * params.get("length", 1)
    return None


def _items(value: object) -> Sequence[object]:
    return value if isinstance(value, list | tuple) else [value]


def _count_jaxpr(jaxpr: Any) -> int | None:
    total = 0
    for equation in jaxpr.eqns:
        inputs, outputs = ([v.aval for v in each] for each in (equation.invars, equation.outvars))
        count = count_flops(equation.primitive.name, inputs, outputs, equation.params)
        if count is None:
            return None
        total += count
    return total


def _convolution(image: Shape, kernel: Shape, result: Shape, params: Mapping[str, Any]) -> int:
    """The zeros that a transposed convolution puts between and around its inputs do not count."""
    # Each has its batch or output axis first, then its features, and then its spatial axes.
    image, kernel, result = (
        [shape[axis] for axis in order]
        for shape, order in zip((image, kernel, result), params["dimension_numbers"], strict=True)
    )
    spatial = zip(image[2:], kernel[2:], result[2:], params["lhs_dilation"], strict=True)
    taps = prod(i * min(k, r) if dilation > 1 else k * min(i, r) for i, k, r, dilation in spatial)
    return 2 * result[0] * result[1] * kernel[1] * taps

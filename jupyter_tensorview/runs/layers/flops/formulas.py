"""The formulas that the frameworks share, over shapes alone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from math import prod

Shape = Sequence[int]

_HEAVY = re.compile(
    r"(^|_)(v?dot|mv|addmv|qr|lu|eigh?|eigvalsh?|solve|i?[rh]?fft[2n]?|dft|i?stft|lstm|gru|rnn)(_|$)"
    r"|mm(_|$)|mat_?mul|(?<!quantize)linear(?!\dd)|conv(?!ert)|attention|attn|transformer|einsum"
    r"|tensordot|cdist|svd|cholesky|lstsq|^p?inverse|linalg_(inv|pinv|det|slogdet|matrix_exp)"
    r"|matrix_power|moe|pallas|triton|ffi_call"
)


@lru_cache(maxsize=4096)
def is_heavy(op: str) -> bool:
    """Whether the op's name says that its cost grows faster than the size of its operands.

    >>> [is_heavy(op) for op in ("addmm", "MatMul", "svd", "upsample_bilinear2d", "weight_norm")]
    [True, True, True, False, False]
    """
    return bool(_HEAVY.search(op.lower()))


def from_shapes(op: str, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int | None:
    """For a saved op that has no count. Its name and shapes are enough for torch's products.

    >>> from_shapes("addmm", [(5,), (2, 3), (3, 5)], [(2, 5)])
    60
    """
    if op in ("mm", "addmm", "bmm", "baddbmm") and outputs and len(inputs) > 1 and inputs[-2]:
        return product(inputs[-2], outputs[0])
    return None if is_heavy(op) else 0


def product(left: Shape, result: Shape) -> int:
    """A matrix product that sums over the last axis of `left`."""
    return 2 * prod(result) * left[-1]


def convolution(weight: Shape, dense_side: Shape) -> int:
    """`dense_side` is the output, or for a transposed convolution the input."""
    return 2 * prod(dense_side) * prod(weight[1:])


def attention(query: Shape, key: Shape, value: Shape) -> int:
    """The scores, and the weighted sum. Positions are on the last axis but one."""
    return 2 * prod(query[:-1]) * key[-2] * (query[-1] + value[-1])


def projections(tokens: Shape, weights: Sequence[Shape]) -> int:
    """Each vector of `tokens` passes once through each matrix, as in a recurrent layer."""
    return 2 * prod(tokens[:-1]) * sum(prod(weight) for weight in weights if len(weight) > 1)


def einsum(equation: str, operands: Sequence[Shape], result: Shape) -> int | None:
    """None for more than two operands, whose cost depends on the order of the products.

    >>> einsum("...ij,...jk->...ik", [(5, 2, 3), (5, 3, 4)], (5, 2, 4))
    240
    """
    if len(operands) != 2:
        return 0 if len(operands) < 2 else None
    given, arrow, kept = equation.replace(" ", "").partition("->")
    first, second = given.split(",")
    leading, _, trailing = first.partition("...")
    lengths = dict(zip(leading, operands[0], strict=False))
    lengths.update(zip(trailing[::-1], operands[0][::-1], strict=False))
    summed = [n for axis, n in lengths.items() if axis in second and not (arrow and axis in kept)]
    return 2 * prod(result) * prod(summed) if summed else 0

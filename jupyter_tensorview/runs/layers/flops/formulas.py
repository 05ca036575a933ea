"""The formulas that the frameworks share, over shapes alone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from math import prod

Shape = Sequence[int]

_HEAVY = re.compile(
    r"(^|_)(v?dot|mv|addmv|qr|lu|eigh?|eigvalsh?|solve|i?[rh]?fft[2n]?|dft|i?stft|lstm|gru|rnn|cov"
    r"|(s?log)?det)(_(?!i?fftshift|r?fftfreq)|$)"
    r"|mm(_|$)|mat_?mul|(?<!quantize)linear(?!\dd)|conv(?!ert)|attention|attn|transformer|einsum"
    r"|tensordot|[cp]dist|svd|cholesky|lstsq|^p?inverse|corrcoef|nuclear|schur|hessenberg|geq[rp]"
    r"|or[gm]qr|householder|linalg_(?!vector_norm|norm|matrix_norm|cross|vecdot|diagonal|check)"
    r"|matrix_(power|exp)|moe|pallas|triton|ffi_call"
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


def attention(query: Shape, key: Shape, result: Shape) -> int:
    """The scores, and the weighted sum. Positions are on the last axis but one."""
    return 2 * prod(result[:-1]) * key[-2] * (query[-1] + result[-1])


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
    left, right = map(_lengths, given.split(","), operands)
    shared = (axis for axis in left.keys() & right if axis[0] not in (kept if arrow else "."))
    # An axis that broadcasts is summed on one side alone, before any product.
    summed = prod(min(left[axis], right[axis]) for axis in shared)
    return 2 * prod(result) * summed if summed > 1 else 0


def _lengths(letters: str, shape: Shape) -> dict[str, int]:
    """The axes of an ellipsis are ``.1``, ``.2`` and so on, from the last."""
    leading, _, trailing = letters.partition("...")
    unnamed = (f".{n}" for n in range(len(shape) - len(leading + trailing), 0, -1))
    return dict(zip([*leading, *unnamed, *trailing], shape, strict=True))

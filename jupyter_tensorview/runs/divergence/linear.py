"""Reads a matmul with a weight as ``output = input @ matrix + bias``, in any framework."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...tensors.source import Array
from ..op_families import CONTRACTIONS
from .dataflow import Dataflow, Node
from .distance import spread_positions, unmasked

#: Enough for an error to within a few percent, at the cost of a very small matmul.
_SAMPLED_ROWS = 24


@dataclass(frozen=True)
class LinearLayer:
    input: Node
    #: The form in which the op reads its input.
    input_form: int
    weight: Node
    #: With one row for each input feature, however the weight is stored.
    matrix: Array

    def rows(self, values: Array, width: int) -> Array:
        """A sample of the rows of the input or the output, or of an array laid out like them."""
        rows = values.reshape(-1, width)
        return unmasked(rows[spread_positions(len(rows), _SAMPLED_ROWS)]).astype(np.float32)


def linear_layer(node: Node, node_of: dict[int, Node]) -> LinearLayer | None:
    run, op = node.run, node.op
    if op is None or node.kind != "matmul" or not node.kept_forms:
        return None
    forms = [v for v in op.inputs if v in node_of[v].kept_forms and node_of[v].rounding]
    matrices = [v for v in forms if len(run.values[v].shape) == 2 and node_of[v].origin.op is None]
    if not matrices or "complex" in node.value.dtype:
        return None
    weight, width = matrices[-1], node.value.shape[-1] if node.value.shape else 1
    count = node_of[weight].size // width
    inputs = [v for v in forms if v != weight and run.values[v].shape[-1:] == (count,)]
    inputs = [v for v in inputs if run.values[v].size * width == node.size * count]
    stored = run.array(weight)
    options = [matrix for matrix in (stored, stored.T) if matrix.shape == (count, width)]
    if not inputs or not options:
        return None
    layers = [
        LinearLayer(node_of[inputs[-1]], inputs[-1], node_of[weight].origin, m) for m in options
    ]
    return layers[0] if len(layers) == 1 else min(layers, key=lambda each: _misfit(each, node))


def weight_of(node: Node) -> Node | None:
    """The matrix or the kernel of a matmul or a convolution."""
    outside = [each.origin for each in node.inputs if each.origin.op is None]
    weights = [each for each in outside if len(each.value.shape) > 1]
    return weights[-1] if weights and node.kind in ("matmul", "conv") else None


def with_bias(node: Node, flow: Dataflow) -> Node:
    """The last of the ops after a node that only add a bias or multiply by a gain."""
    while len(flow.readers[node]) == 1:
        (reader,) = flow.readers[node]
        others = [each.origin for each in reader.inputs if each is not node]
        is_affine = all(each.op is None and each.size < node.size for each in others)
        if not (others and is_affine and reader.kind in ("add", "product")):
            break
        node = reader
    return node


def is_folded(first: Node, second: Node) -> bool:
    """Whether a batch norm follows one layer, and the other may hold it in its weight and bias."""
    plain = second if first.feeds_batch_norm else first
    has_bias = plain.kind in CONTRACTIONS and len(plain.inputs) > 2
    return has_bias and first.feeds_batch_norm != second.feeds_batch_norm


def without_bias(node: Node) -> Node:
    """For the sum of a matmul or a convolution and its bias, the first of those. Else the node."""
    node = node.producer
    computed = [each for each in node.inputs if each.origin.op]
    is_biased = node.kind == "add" and len(computed) == 1 and computed[0].kind in CONTRACTIONS
    return computed[0] if is_biased else node


def _misfit(layer: LinearLayer, node: Node) -> float:
    """A square weight may be read either way round, and only the numbers tell which."""
    count, width = layer.matrix.shape
    product = layer.rows(node.run.array(layer.input_form), count) @ layer.matrix
    return float(np.linalg.norm(layer.rows(node.run.array(node.forms[0]), width) - product))

"""Ranks modules by the error that they add, for a model whose every layer differs a little."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .alignment import Alignment, is_equal
from .dataflow import Node
from .linear import linear_layer
from .matching import MOST_ERROR, Match, closest_match
from .search import Judgement

_QUANTIZED = ("int8", "int4", "float8")
#: A layer has added an error if that is this many times the rounding of its dtype.
_ROUNDINGS, _LEAST_ERROR = 4, 1e-5


@dataclass(frozen=True)
class ModuleError:
    module: str
    #: Relative to its result, and beyond what its input explains.
    added: float
    #: Of its result.
    error: float


def rank_modules(alignment: Alignment, judgement: Judgement) -> list[ModuleError]:
    """Worst first. Empty unless a run is quantized or several layers with weights add an error."""
    by_expected = {match.expected: match for match in judgement.matches.values()}
    modules: dict[str, ModuleError] = {}
    altered_layers = 0
    for node in alignment.actual.nodes:
        match = judgement.matches.get(node)
        if not (match and node.op and match.expected.op and node.rounding):
            continue
        if match.error >= MOST_ERROR or node.op.site.forward:
            continue
        added = _added_by_linear_layer(match, alignment, by_expected)
        has_altered_weights = added is not None or _has_altered_kernel(match)
        if added is None:
            gain = 1.0 if has_altered_weights else 2.0
            added = math.sqrt(
                max(match.error**2 - (gain * judgement.least_explained(match)) ** 2, 0)
            )
        if added > max(_ROUNDINGS * max(node.rounding, match.expected.rounding), _LEAST_ERROR):
            altered_layers += has_altered_weights
            module = node.op.site.module or match.expected.op.site.module or node.op.name
            before = modules[module].added if module in modules else 0.0
            modules[module] = ModuleError(module, math.hypot(before, added), match.error)
    if altered_layers < 2 and not (len(modules) > 1 and _is_quantized(alignment)):
        return []
    return sorted(modules.values(), key=lambda each: -each.added)


def _added_by_linear_layer(
    match: Match, alignment: Alignment, by_expected: dict[Node, Match]
) -> float | None:
    """Exact, on a sample of rows: the error that is left once the input's is multiplied through."""
    layer = linear_layer(match.expected, alignment.expected.node_of)
    given = layer and by_expected.get(layer.input)
    if not (layer and given):
        return None
    run, (count, width) = match.expected.run, layer.matrix.shape
    sides = []
    for each, form, length in (
        (given, layer.input_form, count),
        (match, match.expected.forms[0], width),
    ):
        theirs = each.theirs.array()
        if theirs.size != each.expected.size:
            return None
        rows = layer.rows(theirs, length)
        if not np.array_equal(rows, layer.rows(run.array(form), length)):
            return None
        sides.append((layer.rows(each.ours.array(), length) - rows, rows))
    (input_error, _), (output_error, output) = sides
    size = float(np.linalg.norm(output))
    return float(np.linalg.norm(output_error - input_error @ layer.matrix)) / size if size else None


def _has_altered_kernel(match: Match) -> bool:
    if match.expected.kind != "conv" or match.actual.kind != "conv":
        return False
    kernels = closest_match(match.actual.inputs[1], match.expected.inputs[1:2])
    return kernels is not None and not is_equal(kernels)


def _is_quantized(alignment: Alignment) -> bool:
    runs = alignment.actual.run, alignment.expected.run
    dtypes = {
        value.dtype for run in runs for value in run.values if value.role in ("weight", "buffer")
    }
    names = {op.name.lower() for run in runs for op in run.ops}
    return any(
        part in word
        for word in dtypes | names
        for part in (*_QUANTIZED, "quantiz", "dynamic_linear", "linear_dynamic")
    )

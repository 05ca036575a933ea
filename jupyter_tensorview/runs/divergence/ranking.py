"""Ranks modules by the error that they add, for a model whose every layer differs a little."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .alignment import Alignment
from .arrangements import permuted, squeezed
from .dataflow import Node, ancestors, nearest_ancestors
from .linear import linear_layer, weight_of, without_bias
from .matching import MOST_ERROR, Match, closest_match, is_equal, match_in_order
from .search import DivergenceSearch

#: Parts of the names of ops and dtypes.
_QUANTIZED = ("int8", "int4", "float8", "quant", "round", "linear_dynamic")
#: A layer has added an error if that is this many times the rounding of its dtype.
_ROUNDINGS, _LEAST_ERROR = 4, 1e-5
#: Two sums of the same squares in another order differ by less than this.
_SAME_SUM = 1e-3


@dataclass(frozen=True)
class ModuleError:
    module: str
    #: Relative to its result, and beyond what its input explains.
    added: float
    #: Of what the module returns, or else of its last value that has a counterpart.
    error: float


def rank_modules(alignment: Alignment, search: DivergenceSearch) -> list[ModuleError]:
    """Worst first. Empty unless at least two add an error.

    Only layers with weights and quantizers count. A norm or a softmax may amplify an error that
    it is given, but there is nothing in it to put right.
    """
    modules: dict[str, ModuleError] = {}
    matches = search.matches
    for node in alignment.actual.nodes:
        match = matches.get(node)
        if not (match and node.op and match.expected.op and node.rounding):
            continue
        if match.error >= MOST_ERROR or node.op.site.forward:
            continue
        if _is_unaltered(match, matches):
            continue
        added = _added_by_linear_layer(match, alignment, matches)
        if added is None and _is_altered(match, matches):
            added = math.sqrt(max(match.error**2 - search.least_explained(match) ** 2, 0))
        rounding = _ROUNDINGS * max(node.rounding, match.expected.rounding)
        if added and added > max(rounding, _LEAST_ERROR):
            module = node.op.site.module or match.expected.op.site.module or node.op.name
            before = modules[module].added if module in modules else 0.0
            returned = _returned_by(module, alignment, search.matches) or match
            modules[module] = ModuleError(module, math.hypot(before, added), returned.error)
    return sorted(modules.values(), key=lambda each: -each.added) if len(modules) > 1 else []


def _returned_by(module: str, alignment: Alignment, matches: Mapping[Node, Match]) -> Match | None:
    flow = alignment.actual
    last = flow.run.modules.get(module, ())[-1:]
    return next((matches.get(flow.node_of[value]) for value in last if value in flow.node_of), None)


def _added_by_linear_layer(
    match: Match, alignment: Alignment, matches: Mapping[Node, Match]
) -> float | None:
    """Exact, on a sample of rows: the error that is left once the input's is multiplied through."""
    # One run may add the bias in an op of its own.
    is_apart = (match.actual.kind, match.expected.kind) == ("matmul", "add")
    product = without_bias(match.expected) if is_apart else match.expected
    layer = linear_layer(product, alignment.expected.node_of)
    if layer is None or product.size != match.expected.size:
        return None
    inputs = (matches[node] for node in nearest_ancestors(match.actual, matches))
    given = next((each for each in inputs if each.expected is layer.input), None)
    if given is None:
        return None
    run, (count, width) = match.expected.run, layer.matrix.shape
    sides = []
    for found, form, length in (
        (given, layer.input_form, count),
        (match, match.expected.forms[0], width),
    ):
        each = _in_form(found, form)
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


def _in_form(match: Match, form: int) -> Match:
    """The same match in the order of an expected form, if it was found between split heads."""
    if match.actual.size != match.expected.size or form not in match.expected.kept_forms:
        return match
    plain = match_in_order(match.actual, match.actual.kept_forms[0], match.expected, form)
    return plain if math.isclose(plain.error, match.error, rel_tol=_SAME_SUM) else match


def _is_altered(match: Match, matches: Mapping[Node, Match]) -> bool:
    """Whether a quantizer, or a weight that differs, lies between it and the last matches."""
    stretch = ancestors([match.actual], matches.__contains__) - matches.keys()
    has_quantizer = any(map(_is_quantized, (*stretch, match.actual, match.expected)))
    ours, theirs = _table_of(match.actual), _table_of(match.expected)
    if has_quantizer or not (ours and theirs):
        return has_quantizer
    weights = closest_match(ours, [theirs])
    return weights is not None and not is_equal(weights)


def _is_unaltered(match: Match, matches: Mapping[Node, Match]) -> bool:
    """Whether one op reads matched values and, by a sample, equal weights. That is quick to see."""
    ours, theirs = match.actual, match.expected
    is_alike = (ours.family, len(ours.inputs)) == (theirs.family, len(theirs.inputs))
    if not is_alike or _is_quantized(ours):
        return False
    return all(
        not _is_quantized(a) and (_have_equal_samples(a, e) if a.is_weight else a in matches)
        for a, e in zip(ours.inputs, theirs.inputs, strict=True)
    )


def _have_equal_samples(actual: Node, expected: Node) -> bool:
    are_kept = actual.kept_forms and expected.kept_forms
    if not are_kept or actual.value.shape != expected.value.shape:
        return False
    sampler = permuted(squeezed(actual.value.shape))
    ours, theirs = (sampler.sample(node.run, node.forms[0]) for node in (actual, expected))
    return np.array_equal(ours, theirs)


def _table_of(node: Node) -> Node | None:
    """The kernel of a convolution, or the table of an embedding."""
    if node.kind == "select" and node.inputs and node.inputs[0].is_weight:
        return node.inputs[0].origin
    return weight_of(node)


def _is_quantized(node: Node) -> bool:
    name = node.op.name.lower() if node.op else ""
    return any(word in name or word in node.value.dtype for word in _QUANTIZED)

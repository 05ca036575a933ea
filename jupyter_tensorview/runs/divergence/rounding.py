"""Estimates the error that each value owes to rounding and to the errors of its own inputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from ..op_families import ErrorKind
from .dataflow import Node
from .distance import rounding_of

#: Kernels accumulate in float32, even for narrower inputs.
_ACCUMULATOR = rounding_of("float32")
#: How far an op that is not in the table, such as a cube, or a linear solver may amplify an error.
_UNKNOWN_GAIN, _SOLVER_GAIN = 3.0, 100.0
#: Magnitudes overstate the gain where a few channels are huge, so only this much is believed...
_MOST_GAIN = 3.0
#: ...unless the result is this many times smaller still, which means that its terms cancel.
_CANCELLATION = 10.0
#: Each estimate errs on the high side, so over many ops they would multiply to explain anything.
_MOST_UNMEASURED_GAIN = 1000.0
#: A norm's own steps, the variance and its root, add half again to the error of its input.
_NORM_GAIN = 1.5
#: Libraries approximate a function to within this many roundings, and attention chains two such.
_APPROXIMATION = 2
#: An op that is not in the table is taken to sum at least this many terms.
_FEWEST_UNKNOWN_TERMS = 64
#: Masked scores have at least this many times the magnitude of the highest of them.
_MASK_RATIO = 10.0
#: A gradient is cast, accumulated and clipped in no more ops than this.
_MOST_STEPS_AFTER_A_SUM = 8

#: The inputs that are floats, each with its error.
_Inputs = Sequence[tuple[Node, float]]


def explained_errors(nodes: Sequence[Node], measured: Mapping[Node, float]) -> list[float]:
    """For each node, the error that its inputs explain. `measured` errors replace estimates."""
    explained: list[float] = []
    # For each node, the error that it passes on, and the greatest that was measured just before.
    passed_on, known = dict(measured), dict(measured)
    for node in nodes:
        read = map(_before_mask, node.inputs) if node.kind == "exp" else node.inputs
        inputs = [(each, passed_on[each]) for each in read]
        explained.append(min(_explained(node, inputs), 1.0) if node.is_live else 0.0)
        if node not in measured:
            known[node] = max([node.rounding, *(known[each] for each in node.inputs)])
            passed_on[node] = min(explained[-1], _MOST_UNMEASURED_GAIN * known[node])
    return explained


def _before_mask(node: Node) -> Node:
    """The scores to which a finite mask such as -1e4 was applied, or else the node itself.

    The mask makes them huge, but an exponential turns those elements and their errors into 0.
    """
    limit, scores = node.magnitude / _MASK_RATIO, node
    if limit < 1 or not node.kept_forms or abs(node.run.array(node.kept_forms[0]).max()) > limit:
        return node
    while scores.magnitude > limit and scores.kind in ("add", "select", "move", "product"):
        floats = [n for n in scores.inputs if n.rounding and n.kept_forms and n.size == node.size]
        if not floats:
            break
        scores = max(floats, key=lambda each: (each.depth, -each.magnitude))
    return scores if scores.magnitude <= limit else node


def _explained(node: Node, inputs: _Inputs) -> float:
    floats = [(each, error) for each, error in inputs if each.rounding]
    flipped = max((error for each, error in inputs if not each.rounding), default=0.0)
    if flipped and not node.rounding and node.kind == "other":
        return 1.0  # One other choice can move every index, as in a sort of the tokens by expert.
    if not floats:
        return max(flipped, node.rounding)
    rule = _RULES[node.kind] if node.rounding else _step
    return math.hypot(rule(node, floats), flipped, node.rounding)


def _largest(node: Node, inputs: _Inputs) -> float:
    return max(error for _, error in inputs)


def _product(node: Node, inputs: _Inputs) -> float:
    return math.hypot(*(error for _, error in inputs))


def _shrinkage(node: Node, magnitude: float) -> float:
    """How many times smaller than `magnitude` the node is. An absolute error grows by this."""
    return magnitude / node.magnitude if node.magnitude else math.inf if magnitude else 1.0


def _add(node: Node, inputs: _Inputs) -> float:
    return math.hypot(*(e * _shrinkage(node, each.magnitude) for each, e in inputs if e))


def _believed(gain: float) -> float:
    return max(1.0, min(gain, _MOST_GAIN), gain / _CANCELLATION)


def _lipschitz(node: Node, inputs: _Inputs) -> float:
    return max(e and e * _believed(_shrinkage(node, each.magnitude)) for each, e in inputs)


def _reduction(node: Node, inputs: _Inputs) -> float:
    terms, error = inputs[0]
    gain = max(_shrinkage(node, _random_sum(node, terms)), 1.0)
    return gain * math.hypot(error, _accumulated(node, terms.size / max(node.size, 1)))


def _random_sum(node: Node, terms: Node) -> float:
    """The magnitude that a sum or a mean would have if the signs of its terms were random."""
    root = math.sqrt(max(terms.size / max(node.size, 1), 1.0))
    return terms.magnitude * (1 / root if node.kind == "mean" else root)


def _is_kernel_sum(node: Node) -> bool:
    """Whether it is the gradient of a bias or a gain, which a gradient kernel sums on the side."""
    is_backward = node.op is not None and bool(node.op.site.forward)
    return is_backward and node.kind == "other" and len(node.value.shape) == 1


def size_of_terms(node: Node, steps: int = _MOST_STEPS_AFTER_A_SUM) -> float:
    """For a sum, even if it was scaled or added to, the magnitude that its rounding goes by."""
    floats = [each for each in node.inputs if each.rounding]
    if floats and (node.kind in ("sum", "mean") or _is_kernel_sum(node)):
        return _random_sum(node, floats[0])
    if not steps or node.kind not in ("move", "slice", "add", "product"):
        return 0.0
    sizes = [(each, size_of_terms(each, steps - 1)) for each in floats if each.size >= node.size]
    greatest = max((size for _, size in sizes), default=0.0)
    if node.kind in ("move", "slice") or not node.magnitude:
        return greatest
    gain = max((size / each.magnitude for each, size in sizes if each.magnitude), default=0.0)
    return gain * node.magnitude if node.kind == "product" else min(gain * node.magnitude, greatest)


def _accumulated(node: Node, count: float) -> float:
    """Each addition rounds a partial sum, which on average is half of the whole."""
    return min(node.rounding, _ACCUMULATOR) * math.sqrt(count) / 2


def _approximated(node: Node) -> float:
    return _APPROXIMATION * min(node.rounding, _ACCUMULATOR)


def _contraction(node: Node, inputs: _Inputs) -> float:
    factors = [pair for pair in inputs if len(pair[0].value.shape) > 1][-2:]
    if len(factors) < 2:
        factors = [inputs[0], inputs[-1]]
    (first, _), (second, _) = factors
    count = _contracted_length(node, first, second)
    gain = _believed(_shrinkage(node, first.magnitude * second.magnitude * math.sqrt(count)))
    # A device that multiplies float32 in fewer bits may cut both factors off without rounding.
    cut = 0.0 if node.computed_in == node.value.dtype else node.cast_error
    error = math.hypot(_product(node, factors), _accumulated(node, count), cut)
    return math.hypot(gain * error, _add(node, [pair for pair in inputs if pair not in factors]))


def _contracted_length(node: Node, first: Node, second: Node) -> float:
    """How many products each element sums. Shapes tell, since ops give it in many ways."""
    if node.kind == "conv":
        shared = set(second.value.shape) & set(node.value.shape)
        return second.size / max(shared, default=1)
    most = math.sqrt(first.size * second.size / max(node.size, 1))
    lengths = [
        {n for f in each.forms for n in each.run.values[f].shape} for each in (first, second)
    ]
    return max((n for n in lengths[0] & lengths[1] if n <= round(most)), default=most)


def _attention(node: Node, inputs: _Inputs) -> float:
    """An absolute error in the scores is a relative one in the probabilities."""
    scores = math.prod(each.magnitude for each, _ in inputs[:2])
    mixing = _lipschitz(node, inputs[2:3] or inputs)
    return math.hypot(
        max(scores, 1.0) * _product(node, inputs[:2]), mixing, 2 * _approximated(node)
    )


def _exp(node: Node, inputs: _Inputs) -> float:
    return max(math.hypot(e, each.rounding) * max(each.magnitude, 1.0) for each, e in inputs)


def _log(node: Node, inputs: _Inputs) -> float:
    return _largest(node, inputs) * max(_shrinkage(node, 1.0), 1.0)


def _activation(node: Node, inputs: _Inputs) -> float:
    return math.hypot(_lipschitz(node, inputs), _approximated(node))


def _step(node: Node, inputs: _Inputs) -> float:
    """A share of about `error` of the elements lands on the other side of a threshold."""
    return math.sqrt(_largest(node, inputs))


def _norm(node: Node, inputs: _Inputs) -> float:
    return math.hypot(_NORM_GAIN * _product(node, inputs), _approximated(node))


def _unknown(node: Node, inputs: _Inputs) -> float:
    count = max(each.size for each, _ in inputs) / max(node.size, 1)
    error = _UNKNOWN_GAIN * math.hypot(
        _product(node, inputs), _accumulated(node, max(count, _FEWEST_UNKNOWN_TERMS))
    )
    return max(error, _reduction(node, inputs)) if _is_kernel_sum(node) else error


_RULES: dict[ErrorKind, Callable[[Node, _Inputs], float]] = {
    "move": _largest,
    "slice": _lipschitz,
    "select": _lipschitz,
    "add": _add,
    "sum": _reduction,
    "mean": _reduction,
    "matmul": _contraction,
    "conv": _contraction,
    "attention": _attention,
    "exp": _exp,
    "log": _log,
    "activation": _activation,
    "step": _step,
    "product": _product,
    "norm": _norm,
    "solve": lambda node, inputs: _SOLVER_GAIN * _unknown(node, inputs),
    "other": _unknown,
}


def least_error_passed_on(node: Node, source: Node, error: float) -> float:
    """A low estimate of the error in `node` that an error in one of its inputs must cause."""
    share = min(node.size / max(source.size, 1), 1.0)
    if node.kind in ("add", "select", "slice", "move"):
        return error * min(_shrinkage(node, source.magnitude), 1.0) * share
    return error * math.sqrt(share)

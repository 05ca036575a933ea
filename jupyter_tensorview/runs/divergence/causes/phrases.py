"""The sentences that say why two values differ. Each is computed from what it names."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from ....document.words import format_shape, shortened
from ....tensors.dtypes import eps_of
from ...layers.places import format_layer, short_label
from ...values.model import KeptOp
from ..blame import Blame
from ..closeness import ceiling_of, flaw_text, format_percent, judge_closeness
from ..dataflow import Node, ancestors
from ..matching import Match, closest_match
from .cause import Cause

#: What fits in a sentence.
_MOST_NAMES, _MOST_OPS, _LONGEST_CALL = 3, 10, 120
_SIDES = ("actual", "expected")


def listed(names: Sequence[str]) -> str:
    """
    >>> listed(["a", "b"]), listed(["a", "b", "c", "d", "e"])
    ('a and b', 'a, b, c and 2 more')
    """
    if len(names) > _MOST_NAMES:
        names = [*names[:_MOST_NAMES], f"{len(names) - _MOST_NAMES:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def difference_text(match: Match) -> str:
    """Words that follow the name of the actual value: ``is 57% off``."""
    shapes = match.ours.shape, match.theirs.shape
    ours, theirs = match.ours.array(), match.theirs.array()
    if ours.size != theirs.size:
        return f"has shape {format_shape(shapes[0])}, against {format_shape(shapes[1])}"
    shape = ours.shape if match.ours.arrangement else shapes[0]
    ours, theirs = ours.reshape(shape), theirs.reshape(shape)
    ceiling = max(ceiling_of(node.coarsest) for node in (match.actual, match.expected))
    closeness = judge_closeness(ours, theirs, ceiling, is_gradient=match.actual.is_gradient)
    if closeness.index is None and math.isfinite(match.error):
        return f"is {format_percent(match.error)} off"
    return flaw_text(closeness, ours, theirs)


def argument_text(actual: Node, expected: Node) -> str:
    match = closest_match(actual, [expected]) if actual.size == expected.size else None
    shapes = (format_shape(node.value.shape) for node in (actual, expected))
    difference = difference_text(match) if match else "has shape {}, against {}".format(*shapes)
    return f"{_outside_name(actual)} {difference}"


def cause_sentences(
    blame: Blame, matches: Mapping[Node, Match], key_of: Callable[[Node], str]
) -> Iterator[str]:
    """`key_of` gives the key of a node of the expected run."""
    said = [*_mode_sentences(blame, matches)]
    yield from said
    if blame.cause:
        yield _cause_text(blame.cause, key_of)
    elif not said:
        yield from _op_sentences(blame)


def _mode_sentences(blame: Blame, matches: Mapping[Node, Match]) -> Iterator[str]:
    """Of dropout and of batch norms, which act by a module's mode."""
    ours = {node for node in matches if node is not blame.pair.actual}
    settled = ours, {matches[node].expected for node in ours}
    unsettled = [
        {*span, *ancestors(span, each.__contains__)} - each
        for span, each in zip(blame.spans, settled, strict=True)
    ]
    drawn = [[n for n in side if n.family in ("random", "dropout")] for side in unsettled]
    norms = [n for span in blame.spans for n in span if n.family == "batch_norm"]
    facts = [side.run.module_facts for side in (blame.pair.actual, blame.pair.expected)]
    for path in sorted({node.module for node in (*drawn[0], *drawn[1], *norms)}):
        modes = ["train" if each[path].training else "eval" for each in facts if path in each]
        if len(set(modes)) > 1:
            layer = format_layer(short_label(path), facts[0][path].kind)
            yield (
                f"The mode differs: {layer} is in {modes[0]} mode in the actual run, "
                f"and in {modes[1]} mode in the expected one."
            )
            break
    if sides := [side for side, nodes in zip(_SIDES, drawn, strict=True) if nodes]:
        who = "Both runs draw" if len(sides) > 1 else f"The {sides[0]} run draws"
        yield (
            f"{who} random numbers here, as dropout does in train mode. "
            "Call eval() on both models, or set one seed before each call."
        )


def _op_sentences(blame: Blame) -> Iterator[str]:
    ours, theirs = blame.actual_op, blame.expected_op
    if not (ours and theirs and all(blame.spans)):
        return
    node, calls = blame.pair.actual, (_call(ours), _call(theirs))
    if blame.spans[0][0].kind == blame.spans[1][0].kind == "conv":
        yield "Compare the padding, stride and dilation: {} against {}.".format(*calls)
    elif max(map(len, blame.spans)) > 1:
        names = map(_op_names, blame.spans)
        yield "The ops since the last values that agree: {} against {}.".format(*names)
    elif calls[0] != calls[1]:
        yield "The calls differ: {} against {}.".format(*calls)
    elif node.family in ("sin", "cos") and eps_of(node.coarsest) > eps_of("float32"):
        yield f"{node.coarsest} cannot hold large positions. Compute the angles in float32."
    elif not node.rounding and node.inputs and node.inputs[0].rounding:
        yield "Where two values are nearly tied, rounding can tip such a choice over."


def _call(op: KeptOp) -> str:
    """With an ellipsis for each tensor."""
    pieces = ("…" if isinstance(piece, int) else piece for piece in op.code)
    return shortened("".join(pieces), _LONGEST_CALL)


def _op_names(span: Sequence[Node]) -> str:
    names = [short_label(node.op.name) for node in span if node.op]
    if len(names) > _MOST_OPS:
        names[_MOST_OPS - 1 : -1] = ["…"]
    return ", ".join(names)


def _outside_name(node: Node) -> str:
    """``weight fc.weight``, or "" for a computed value."""
    return short_label(f"{node.value.role} {node.value.name}".strip()) if node.value.role else ""


def _cause_text(cause: Cause, key_of: Callable[[Node], str]) -> str:
    actual, expected = (_outside_name(node) for node in (cause.match.actual, cause.match.expected))
    ours = f"Its {actual or 'input'}"
    theirs = "the expected one" if actual == expected else f"the expected {expected or 'input'}"
    wanted = expected or format_layer(key_of(cause.match.expected))
    held = (_outside_name(cause.holds) or format_layer(key_of(cause.holds))) if cause.holds else ""
    match cause.kind:
        case "transposed":
            return f"{ours} is transposed: it holds the values of {theirs} with axes exchanged."
        case "early" if cause.holds:
            step = format_layer(short_label(cause.holds.module)) if cause.holds.module else held
            return f"The order differs: it comes before {step}, but after it in the expected run."
        case "miswired" | "swapped" if cause.kind == "miswired" or held == actual:
            return f"It reads the value of {held}, where the expected op reads {wanted}."
        case "shifted":
            return (
                "Its inputs match different positions of the other run, as after a wrong offset "
                "in a cache, or after padding on the left with no position ids."
            )
        case "swapped":
            return f"{ours} is swapped: it holds the values of the expected {held}."
        case "reordered" if not actual:
            return "The values are right but in a different order, as after a wrong reshape."
        case "reordered":
            return f"{ours} holds the values of {theirs} in a different order."
    return f"{ours} differs from {theirs}: it {difference_text(cause.match)}."

"""The headline of a comparison of two runs, and the facts about its results."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from ...comparison.verdict import Verdict
from ...document.line import Line, Span
from ...document.words import format_count, shortened
from ...frames import Author, author_of
from ...tensors.dtypes import eps_of
from ..layers.places import format_layer, format_place, short_label
from ..values.model import KeptOp, KeptRun
from .blame import Blame, greatest_input_error, input_matches
from .causes.phrases import argument_text, cause_sentences, difference_text, listed
from .closeness import AcceptedError, ceiling_of, format_percent
from .dataflow import Node, ancestors
from .judge import JudgedResults, ResultVerdict
from .matching import Match
from .results import ResultRole
from .verdict import RunFindings

#: Of a sentence that quotes the user's values or an exception.
_LONGEST_REASON = 200
_SIDES = ("actual", "expected")
_NOUNS: dict[ResultRole, str] = {
    "output": "outputs",
    "gradient": "gradients",
    "change": "changed tensors",
}
_LABELS: dict[ResultRole, str] = {
    "output": "The outputs differ",
    "gradient": "The gradients differ",
    "change": "The runs leave different state",
}
#: What a result that only one run has usually comes from.
_LONE_HINTS = {
    "weight": "Look for a missing optimizer.step(), or a weight that the optimizer was not given.",
    "buffer": "Look for a layer that is in train mode in one run only.",
    "gradient": "Look for a detach(), a no_grad() or a frozen weight.",
    "change": "Look for a missing write. To leave a cache out, copy it inside the call.",
}


def brief(text: str) -> str:
    return shortened(text, _LONGEST_REASON)


def headline(findings: RunFindings) -> Line:
    blame, leading = findings.blame, leading_result(findings.judged)
    result = brief(f"{leading.name} {leading.reason}") if leading else ""
    match findings.conclusion:
        case "agree":
            return Span(
                "The runs agree", "strong"
            ), f": {_agreement(findings.judged, findings.search.accepted)}."
        case "incomplete":
            return Span("Incomplete", "inf"), f": {result}."
        case "diverge" if blame:
            return _divergence(blame, findings.search.matches)
        case "amplified" if blame and blame.actual_op:
            given = greatest_input_error(blame.pair.actual, findings.search.matches)
            text = f"its input is {format_percent(given)} off, and its output"
            subject = Span(_capitalised(_op_in_layer(blame.actual_op)), "nan")
            return subject, f" amplifies rounding: {text} {difference_text(blame.pair)}."
        case "inputs" if findings.arguments:
            return _alarm("The inputs differ", argument_text(*findings.arguments))
        case "weights":
            return _alarm("The weights differ", _surplus_text(findings))
        case "compiled":
            return _alarm("Compilation makes the difference", result)
        case "unaligned":
            return _alarm("Nothing aligns", "the runs share no weight, and no layer's result")
        case "raised":
            return _alarm("A run raised", "no value was found to differ before that")
    if _is_drift(findings) and leading:
        return _alarm(_LABELS[leading.role], f"rounding errors grow with no jump, until {result}")
    return _alarm(_LABELS[leading.role if leading else "output"], result)


def _alarm(label: str, text: str) -> Line:
    return Span(label, "nan"), f": {text}."


def leading_result(judged: JudgedResults) -> ResultVerdict | None:
    """The first that differs or was not compared, or else the output with the greatest error."""
    failed = judged.having(Verdict.MISMATCH) or judged.having(Verdict.INCOMPLETE)
    outputs = [item for item in judged.items if item.role == "output"]
    return failed[0] if failed else max(outputs, key=_error, default=None)


def _error(item: ResultVerdict) -> float:
    return 0.0 if item.is_noise else item.error or 0.0


def greatest_error(judged: JudgedResults, role: ResultRole) -> float | None:
    """Of the results in which numbers were compared. Sums that cancel count only if all do."""
    items = [item for item in judged.items if item.role == role and item.error is not None]
    telling = [item for item in items if not item.is_noise] or items
    return max((item.error or 0.0 for item in telling), default=None)


def _agreement(judged: JudgedResults, accepted: AcceptedError) -> str:
    """``the outputs are 0.6% apart, as bfloat16 explains``"""
    items = judged.having(Verdict.MATCH)
    errors: dict[ResultRole, float] = {}
    for item in items:
        errors[item.role] = max(errors.get(item.role, 0.0), _error(item))
    inexact = [item for item in items if item.error]
    if not inexact:
        return f"the {listed([_NOUNS[role] for role in errors])} are identical"
    noisy = {item.role for item in inexact if item.is_noise}
    parts = [
        f"the {_NOUNS[role]} are "
        + (f"{format_percent(e)} apart" if e else "near zero" if role in noisy else "identical")
        for role, e in errors.items()
    ]
    if accepted != AcceptedError() and any(_error(i) > ceiling_of(i.dtype) for i in inexact):
        return f"{listed(parts)}, within the tolerance"
    dtype = max((item.dtype for item in inexact), key=eps_of)
    return f"{listed(parts)}, as {dtype} explains"


def _is_drift(findings: RunFindings) -> bool:
    """Whether the leading result is too far off, although each op's inputs explain its error."""
    leading = leading_result(findings.judged)
    node = leading.node if leading else None
    match = findings.alignment.results.get(node) if node and node.op else None
    if not (match and leading and leading.closeness is not None) or findings.blame:
        return False
    is_explained = ceiling_of(leading.dtype) < match.error <= findings.search.allowed(match)
    return leading.closeness.flaw == "beyond" and is_explained


def _divergence(blame: Blame, matches: Mapping[Node, Match]) -> Line:
    (span, other), op, pair = blame.spans, blame.actual_op, blame.pair
    assert op is not None
    difference = difference_text(pair)
    if not span and blame.expected_op:
        step = _op_in_layer(blame.expected_op)
        value = "output" if blame.ops[0] == pair.actual.producer.op_index else "input"
        text = f"without {step}, the {value} of {_op_in_layer(op)} {difference}"
        return _alarm("The actual run lacks a step", text)
    first, last = span[0].op, span[-1].op
    layer = _ops_of_layer(pair, span) if op is first or op is last else []
    ops = layer or (span if op is first else span[-1:] if op is last else ())
    # An operand in the wrong order or place has a counterpart, and is not the same for all that.
    if blame.cause and blame.cause.kind in ("reordered", "miswired", "shifted", "early"):
        ops = ()
    is_write = pair.actual.is_statistic or (
        last and last.kind == "update" and pair.actual.is_weight
    )
    made = "what it writes in place" if is_write else "its output"
    text = _errors_text(ops, matches, "its input", f"{made} {difference}")
    if layer:
        name = format_layer(short_label(op.site.module), op.site.scope[-1].kind)
        return Span(_capitalised(name), "nan"), f" is the first to differ: {text}."
    if op is first and last and _op_in_layer(op) != _op_in_layer(last):
        is_one_layer = op.site.scope and op.site.module == last.site.module
        start = op_name(op) if is_one_layer else _op_in_layer(op)
        text = _errors_text(ops, matches, "what goes in", f"what comes out {difference}")
        return Span("The runs part", "nan"), f" between {start} and {_op_in_layer(last)}: {text}."
    verb = "is the first to differ" if other else "has no counterpart in the expected run"
    return Span(_capitalised(_op_in_layer(op)), "nan"), f" {verb}: {text}."


def _capitalised(subject: str) -> str:
    """Only our own words: a name in the user's code keeps its case."""
    return subject[0].upper() + subject[1:] if subject.startswith(("layer ", "the ")) else subject


def _ops_of_layer(pair: Match, span: Sequence[Node]) -> list[Node]:
    """If the value is what a module with no children returns: that module's ops that lead to it."""
    node, path = pair.actual, span[0].module
    modules = node.run.modules
    if set(node.forms).isdisjoint(modules.get(path, ())):
        return []
    if any(each.module != path for each in span) or any(p.startswith(f"{path}.") for p in modules):
        return []
    inside = ancestors([node], lambda each: each.module != path)
    return [each for each in (node, *inside) if each.op and each.module == path]


def _errors_text(ops: Sequence[Node], matches: Mapping[Node, Match], given: str, made: str) -> str:
    """It speaks of the inputs only if each of them has a counterpart."""
    inputs = input_matches(ops, matches)
    if not inputs:
        return made
    error = max(match.error for match in inputs)
    agreement = f"is {format_percent(error)} off" if error else "is the same"
    if any(match.actual.size != match.expected.size for match in inputs):
        agreement += " in the part that both runs have"
    return f"{given} {agreement}, and {made}"


def op_name(op: KeptOp) -> str:
    return short_label(f"the gradient of {op.site.forward}" if op.site.forward else op.name)


def _op_in_layer(op: KeptOp) -> str:
    """``softmax in h.3.attn (Attention)``, or outside any layer ``softmax at model.py:12``."""
    site = op.site
    if site.scope:
        return f"{op_name(op)} in {format_layer(short_label(site.module), site.scope[-1].kind)}"
    is_inside = site.location and author_of(site.location.file) >= Author.FRAMEWORK
    return format_place(replace(site, location=None) if is_inside else site, op_name(op))


def _surplus_text(findings: RunFindings) -> str:
    is_ours = findings.surplus[0].run is findings.alignment.actual.run
    side, other = _SIDES if is_ours else _SIDES[::-1]
    names = listed([short_label(node.value.name) for node in findings.surplus])
    count = format_count(len(findings.surplus), "weight")
    return f"the {side} run computes with {count} that the {other} run lacks: {names}"


def explanations(findings: RunFindings, key_of: Callable[[Node], str]) -> Iterator[str]:
    """The sentences under the headline. `key_of` gives the key of a node of the expected run."""
    runs = findings.alignment.actual.run, findings.alignment.expected.run
    conclusion, leading = findings.conclusion, leading_result(findings.judged)
    if findings.blame and findings.blame.actual_op:
        yield from cause_sentences(findings.blame, findings.search.matches, key_of)
    if findings.surplus and conclusion != "weights":
        yield f"{_capitalised(_surplus_text(findings))}."
    if conclusion == "unaligned":
        yield "No op is to blame. Check that both have loaded the same weights."
    if conclusion == "inputs":
        yield "No op is to blame. Record both runs on the same input."
    if conclusion == "results" and leading and leading.role != "output":
        outputs = [item for item in findings.judged.items if item.role == "output"]
        if all(item.verdict for item in outputs):
            yield "The outputs agree."
        if leading.pair is None:
            kind = leading.name.partition(" ")[0]
            yield _LONE_HINTS[kind if kind in _LONE_HINTS else leading.role]
    if conclusion == "incomplete":
        yield from _incomplete_sentences(findings.judged)
    for side, run in zip(_SIDES, runs, strict=True):
        yield from _run_sentences(side, run, findings)
    if unseen := [side for side, run in zip(_SIDES, runs, strict=True) if not run.sees_ops]:
        whose = "either run" if len(unseen) > 1 else f"the {unseen[0]} run"
        yield f"No op of {whose} could be seen, so the runs were judged by their results alone."
    if not findings.judged.having(Verdict.MISMATCH):
        yield from _caveats(findings)


def _incomplete_sentences(judged: JudgedResults) -> Iterator[str]:
    agreed = [short_label(item.name) for item in judged.having(Verdict.MATCH)]
    if agreed:
        yield f"What both have agrees: {listed(agreed)}."
    outputs = [item for item in judged.having(Verdict.INCOMPLETE) if item.role == "output"]
    if any(item.pair is None or item.pair.arrangements for item in outputs):
        example = "lambda x: model(x).logits[:, -1:]"
        yield f"For a verdict, record calls that return the same part, such as {example}."


def _run_sentences(side: str, run: KeptRun, findings: RunFindings) -> Iterator[str]:
    if run.error:
        yield f"The {side} run raised {brief(': '.join(run.error))}"
    is_blamed = findings.conclusion == "compiled"
    if run.compiled and (run.compiled.differs or (is_blamed and run.compiled.error)):
        random = ", or it draws other random numbers" if run.compiled.is_random else ""
        yield (
            f"{run.compiled.compiler} changes the results of the {side} run{random}. "
            "tv.check.compiled(function, *args) finds the op."
        )


def _caveats(findings: RunFindings) -> Iterator[str]:
    """What a match does not say."""
    items = findings.judged.having(Verdict.MATCH)
    if remarks := [f"{short_label(item.name)} {item.reason}" for item in items if item.reason]:
        yield f"The layouts differ: {listed(remarks)}."
    if findings.verdict is Verdict.MISMATCH:
        return
    dtypes = [item.dtype for item in items if item.error]
    dtype = max(dtypes, key=eps_of, default="")
    if eps_of(dtype) > eps_of("float32"):
        how = "with tf32 turned off" if dtype == "tf32" else "in float32"
        yield f"{dtype} could hide a small fault, such as a wrong eps. To find one, run both {how}."


def closing_facts(findings: RunFindings, matches: Mapping[Node, Match]) -> Iterator[str]:
    """How far off the results are, and how much of the runs was compared."""
    judged, flows = findings.judged, (findings.alignment.actual, findings.alignment.expected)
    failed = [item for item in judged.items if not item.verdict]
    if findings.conclusion not in ("agree", "incomplete", "results", "compiled", "raised"):
        if len(failed) == 1:
            yield brief(f"{failed[0].name} {failed[0].reason}")
        for role, noun in _NOUNS.items():
            error = greatest_error(judged, role)
            is_said = len(failed) == 1 and failed[0].role == role
            if error and math.isfinite(error) and not is_said:
                named = [item.name for item in judged.items if item.role == role]
                subject = (
                    f"the {noun} are up to" if len(named) > 1 else f"{short_label(named[0])} is"
                )
                yield f"{subject} {format_percent(error)} off"
    if noise := [short_label(item.name) for item in judged.items if item.is_noise]:
        yield f"judged against their terms, which cancel: {listed(noise)}"
    computed = [[node for node in flow.nodes if _is_computed(node)] for flow in flows]
    if all(computed) and findings.conclusion != "unaligned":
        aligned = sum(node in matches for node in computed[0])
        yield f"{aligned:,} of {format_count(len(computed[0]), 'value')} aligned"
    unkept = [n for side in computed for n in side if isinstance(n.value.contents, str)]
    if count := sum(node.kind != "move" and bool(node.inputs) for node in unkept):
        yield f"{format_count(count, 'value')} could not be kept or compared"
    if unwatched := [*dict.fromkeys(path for flow in flows for path in flow.run.unwatched)]:
        yield f"too large to check for changes: {listed([*map(short_label, unwatched)])}"
    if not all(flow.run.is_whole for flow in flows):
        yield "a run that was saved by release 0.1 holds no Python values"


def _is_computed(node: Node) -> bool:
    return bool(node.op and node.is_live and node.rounding and not node.is_weight)

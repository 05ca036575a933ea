"""The sentences of a probe's display, and the words for a value."""

from __future__ import annotations

import math
from dataclasses import replace

from ....document.words import format_count
from ....tensors.display.statistics import format_mean, format_range, format_statistic
from ....tensors.scan.statistics import Statistics
from ...facts import CompiledCall
from ...layers.places import format_place, short_label
from ...measure import NotRead
from ..snapshot import ProbeFinding, RunSnapshot
from .reasons import reason_for

_DIGITS = 3
_NOUNS = {"nan": "NaN", "inf": "inf"}


def calm_headline(snapshot: RunSnapshot) -> str:
    """The verdict on a run in which nothing did harm."""
    if not snapshot.program.op_count:
        return "No op of torch or jax ran"
    among = " among the values that could be read" if snapshot.unread else ""
    if not snapshot.findings:
        return f"No NaN or inf{among}"
    if all(finding.is_mask for finding in snapshot.findings):
        return f"No NaN, and no inf but a mask{among}"
    return f"No NaN or inf{among} reaches the output"


def compiled_sentence(compiled: CompiledCall | None) -> str:
    """How the results of compiled code stand to the ops that are shown, unless they agree."""
    if compiled and compiled.why_not_run:
        return f"These are not the results of {compiled.compiler}: {compiled.why_not_run}."
    if not (compiled and compiled.differs):
        return ""
    size = f" by {100 * compiled.error:.3g}%" if 0 < compiled.error < math.inf else ""
    said = f"The results of {compiled.compiler} differ{size} from those computed op by op"
    if compiled.is_random:
        return f"{said}. The call draws random numbers, which compiled code may draw differently."
    return f"{said}: compilation makes the difference. tv.check.compiled finds where."


def label(finding: ProbeFinding) -> str:
    """``First NaN``, ``Mask``, ``RuntimeError``."""
    if finding.error:
        return finding.error[0]
    if finding.is_mask:
        return "Mask"
    which = "Harmless" if finding.harmless else "Later" if finding.later else "First"
    return f"{which} {_NOUNS[finding.origin.kind]}"


def culprit(finding: ProbeFinding) -> str:
    """``rsqrt in layers.1.norm (Norm), called at model.py:61``"""
    site, op = finding.origin.site, short_label(finding.origin.op)
    if finding.origin.how in ("brought", "unrecorded") and " " in op:
        verb = "read" if finding.origin.how == "brought" else "seen"
        line = format_place(replace(site, scope=())).removeprefix("called ")
        return f"{op}, {verb} {line}" if line else op
    place = format_place(site, f"the gradient of {op}" if site.forward else op or "raised")
    if not finding.iteration:
        return place
    number, total = finding.iteration
    return f"{place}, iteration {number:,}" + ("" if finding.error else f" of {total:,}")


def explanation(finding: ProbeFinding) -> str:
    """What follows the title, after a semicolon. It may be empty."""
    origin = finding.origin
    if origin.kind == "error":
        mixed = len({given.device for given in finding.inputs if given.device}) > 1
        inputs = ", ".join(
            f"{given.name} {given.type}"
            + (f" on {given.device}" if mixed and given.device else "")
            + (f" from {given.source}" if given.source else "")
            for given in finding.inputs
        )
        return inputs and f"its input{'s are' if len(finding.inputs) > 1 else ' is'} {inputs}"
    if finding.is_mask:
        return "it looks deliberate, and does not reach the output"
    if origin.benign == "mask":
        return "it looks like a deliberate mask"
    if origin.how == "brought" and origin.op.startswith(("empty", "new_empty", "resize")):
        return "memory is read before it is written"
    cause = finding.cause
    source = cause and cause.origin.benign != "mask" and f"; the inf comes from {culprit(cause)}"
    return reason_for(finding) + (source or "")


def consequence(finding: ProbeFinding, snapshot: RunSnapshot) -> str:
    """A sentence on what became of it; for an error, its message."""
    if finding.error:
        return finding.error[1]
    if finding.is_mask:
        return ""
    reaches, left_in = finding.origin.reaches, finding.origin.left_in
    effects = [f"It reaches {short_label(reaches)}."] if reaches else []
    if left_in:
        others = f" and {format_count(len(left_in) - 1, 'other tensor')}" if left_in[1:] else ""
        effects.append(f"It is left in {short_label(left_in[0])}{others}.")
    return " ".join(effects) or _indirect_effect(finding, snapshot)


def _indirect_effect(finding: ProbeFinding, snapshot: RunSnapshot) -> str:
    spoils, absorber = short_label(finding.origin.spoils), finding.origin.absorbed_by
    if finding.became_nan:
        return "The NaN above is made from it."
    if spoils and absorber:
        place = format_place(replace(absorber.site, scope=()), short_label(absorber.op))
        return f"Then {place} makes a finite value of it, which goes into {spoils}."
    if spoils:
        return f"It goes into {spoils}."
    if any(other.error for other in snapshot.findings):
        return "It came before the exception."
    if finding.harmless or snapshot.program.results:
        return "It does not reach the output."
    return "The call returns no tensor, so where it ends up is not known."


def range_text(statistics: Statistics) -> str:
    low, high = statistics.min, statistics.max
    if isinstance(statistics, NotRead):
        return statistics.reason
    if low is None or high is None:
        return "" if statistics.size else "empty"
    if low == high:
        every = statistics.size > 1 and not statistics.has_nonfinite
        return f"all {format_statistic(low, 4)}" if every else format_statistic(low, 4)
    return " … ".join(format_range(low, high, _DIGITS))


def spread_text(statistics: Statistics) -> str:
    """Empty for a large weight, of which only the range is taken."""
    mean, std = statistics.mean, statistics.std
    if mean is None or std is None or math.isnan(std) or statistics.min == statistics.max:
        return ""
    spread = format_statistic(std, _DIGITS) if math.isfinite(std) else str(std)
    return f"{format_mean(mean, std, _DIGITS)} ± {spread}"


def non_finite_text(statistics: Statistics) -> str:
    """``3 NaN, 1 -inf``"""
    found = {
        "NaN": statistics.nan,
        "+inf": statistics.positive_inf,
        "-inf": statistics.negative_inf,
    }
    return ", ".join(f"{each.count:,} {name}" for name, each in found.items() if each.count)


def statistics_text(statistics: Statistics) -> str:
    """The range, the mean ± the standard deviation, and the counts of NaN and inf."""
    parts = range_text(statistics), spread_text(statistics), non_finite_text(statistics)
    return ", ".join(filter(None, parts))

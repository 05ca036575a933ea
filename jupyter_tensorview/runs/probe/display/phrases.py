"""The words that the text, the HTML and the payload of a probe share."""

from __future__ import annotations

import math

from ....document.words import format_count, printable
from ....graphs.model import Location
from ....graphs.snapshot import Statement
from ....tensors.display.statistics import format_mean, format_statistic, telling_digits
from ....tensors.scan.statistics import Statistics
from ...measure import NotRead
from ..snapshot import Finding, RunSnapshot
from .reasons import reason_for

_DIGITS = 3
_NOUNS = {"nan": "NaN", "inf": "inf"}


def headline(snapshot: RunSnapshot) -> str:
    """One sentence on the whole run."""
    if not snapshot.is_calm:
        first = snapshot.findings[0]
        return "; ".join(filter(None, [title(first), explanation(first)]))
    if not _op_count(snapshot):
        return "No op of torch or jax ran"
    among = " among the values that could be read" if snapshot.unread else ""
    kinds = {finding.kind for finding in snapshot.findings}
    if kinds == {"mask"}:
        return f"No NaN, and no inf but a mask{among}"
    return f"No NaN or inf{among} reaches the output" if kinds else f"No NaN or inf{among}"


def _op_count(snapshot: RunSnapshot) -> int:
    return snapshot.graph.facts.op_count if snapshot.graph.facts else 0


def label(finding: Finding) -> str:
    """``First NaN``, ``Mask``, ``RuntimeError``."""
    if finding.error:
        return finding.error[0]
    if finding.kind == "mask":
        return "Mask"
    which = "Harmless" if finding.harmless else "Later" if finding.later else "First"
    return f"{which} {_NOUNS[finding.kind]}"


def culprit(finding: Finding) -> str:
    """``rsqrt in layers.1.norm, model.py:61``"""
    place = place_of(finding.location)
    if finding.how in ("brought", "unrecorded") and " " in finding.op:
        verb = "read" if finding.how == "brought" else "seen"
        return ", ".join(filter(None, [finding.op, place and f"{verb} at {place}"]))
    what = f"the gradient of {finding.op}" if finding.backward else finding.op or "raised"
    where = [f"{what} in {finding.module}", place] if finding.module else [_at(what, place)]
    if finding.iteration:
        number, total = finding.iteration
        where.append(f"iteration {number:,}" + f" of {total:,}" * (not finding.error))
    return ", ".join(filter(None, where))


def _at(what: str, place: str) -> str:
    return f"{what} at {place}" if place else what


def title(finding: Finding) -> str:
    return f"{label(finding)}: {culprit(finding)}"


def explanation(finding: Finding) -> str:
    """What follows the title, after a semicolon. It may be empty."""
    if finding.kind == "error":
        mixed = len({given.device for given in finding.inputs if given.device}) > 1
        inputs = ", ".join(
            f"{given.name} {given.type}" + f" on {given.device}" * (mixed and bool(given.device))
            for given in finding.inputs
        )
        return inputs and f"its input{'s are' if len(finding.inputs) > 1 else ' is'} {inputs}"
    if finding.kind == "mask":
        return "it looks deliberate, and does not reach the output"
    if finding.deliberate:
        return "it looks like a deliberate mask"
    if finding.how == "brought" and finding.op.startswith(("empty", "new_empty", "resize")):
        return "memory is read before it is written"
    cause = finding.cause
    source = cause and not cause.deliberate and f"; the inf comes from {culprit(cause)}"
    return reason_for(finding) + (source or "")


def consequence(finding: Finding, snapshot: RunSnapshot) -> str:
    """A sentence on what became of it; for an error, its message."""
    if finding.error:
        return finding.error[1]
    if finding.kind == "mask":
        return ""
    effects = [f"It reaches {finding.reaches}."] if finding.reaches else []
    if finding.left_in:
        name, count = finding.left_in
        others = f" and {format_count(count - 1, 'other tensor')}" * (count > 1)
        effects.append(f"It is left in {name}{others}.")
    return " ".join(effects) or _indirect_effect(finding, snapshot)


def _indirect_effect(finding: Finding, snapshot: RunSnapshot) -> str:
    if finding.became_nan:
        return "The NaN above is made from it."
    if finding.spoils and finding.absorbed_by:
        op, location = finding.absorbed_by
        absorber = _at(op, place_of(location))
        return f"Then {absorber} makes a finite value of it, which goes into {finding.spoils}."
    if finding.spoils:
        return f"It goes into {finding.spoils}."
    if any(other.error for other in snapshot.findings):
        return "It came before the exception."
    facts = snapshot.graph.facts
    if finding.harmless or (facts and facts.output_count):
        return "It does not reach the output."
    return "The call returns no tensor, so where it ends up is not known."


def place_of(location: Location | None) -> str:
    return printable(str(location)) if location else ""


def range_text(statistics: Statistics) -> str:
    low, high = statistics.min, statistics.max
    if isinstance(statistics, NotRead):
        return statistics.reason
    if low is None or high is None:
        return "" if statistics.size else "empty"
    if low == high:
        every = statistics.size > 1 and not statistics.has_nonfinite
        return f"{'all ' * every}{format_statistic(low, 4)}"
    digits = telling_digits(low, high, _DIGITS)
    return f"{_number(low, digits)} … {_number(high, digits)}"


def spread_text(statistics: Statistics) -> str:
    """Empty for a large weight, of which only the range is taken."""
    mean, std = statistics.mean, statistics.std
    if mean is None or std is None or math.isnan(std) or statistics.min == statistics.max:
        return ""
    return f"{format_mean(mean, std, _DIGITS)} ± {_number(std, _DIGITS)}"


def _number(value: float, digits: int) -> str:
    return format_statistic(value, digits) if math.isfinite(value) else str(value)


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


def gap_text(snapshot: RunSnapshot, number: int) -> str:
    """``… 9,000 ops left out: 4,500 mul, 4,500 add``"""
    statement: Statement = snapshot.graph.statements[number]
    ops = dict(snapshot.gaps).get(number, ())
    listed = [f"{times:,} {op}" for op, times in ops]
    listed += ["…"] * (sum(times for _, times in ops) < statement.omitted)
    return f"… {format_count(statement.omitted, 'op')} left out: {', '.join(listed)}"


def fact_phrases(snapshot: RunSnapshot) -> list[str]:
    facts = snapshot.graph.facts
    assert facts is not None
    both = ["forward and backward"] * any(bar.backward for bar in snapshot.strip)
    return [facts.title, facts.dialect, format_count(facts.op_count, "op"), *both]


def closing_notes(snapshot: RunSnapshot) -> list[str]:
    notes = []
    if snapshot.graph.omitted:
        notes.append(
            f"{format_count(snapshot.graph.omitted, 'op')} not shown, but all were checked"
        )
    if snapshot.unread:
        notes.append(f"{format_count(snapshot.unread, 'value')} could not be read or checked")
    if snapshot.returns_garbage:
        notes.append("the output holds memory that was never written")
    return notes

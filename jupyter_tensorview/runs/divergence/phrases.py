"""The sentences of a comparison of two runs."""

from __future__ import annotations

import math

from ...document.line import Line, Span
from ...document.words import format_count, printable
from .annotated_program import LABEL, format_error
from .snapshot import OperandFault, OpPlace, RunComparisonSnapshot

_SIDES = ("actual", "expected")


def headline(snapshot: RunComparisonSnapshot) -> Line:
    ours, theirs = snapshot.titles
    fault, worst = snapshot.fault, format_error(snapshot.output_error or 0.0)
    match snapshot.conclusion:
        case "agree":
            within = "within the tolerance" if snapshot.has_tolerance else "to rounding"
            are_telling = ours != theirs and ours.isidentifier() and theirs.isidentifier()
            names = (ours, theirs) if are_telling else ("The actual run", "the expected one")
            return (Span(f"{names[0]} agrees {within} with {names[1]}.", "strong"),)
        case "inputs":
            assert fault is not None
            return _alarm("The inputs differ", _fault_text(fault))
        case "unaligned":
            return _alarm("Nothing aligns", "the runs have no computed value in common")
        case "drift":
            return _alarm("The outputs differ", f"rounding errors grow to {worst} with no jump")
        case "unpaired":
            return _alarm("The outputs differ", "their shapes do not correspond")
        case "raised":
            return _alarm("A run raised", "no value diverges before that")
    if snapshot.actual is None:
        return _alarm("The outputs differ", "they were computed by code that was not recorded")
    other = snapshot.expected
    against = other and f", against {other.module or op_text(other)}"
    return (
        Span(f"{LABEL}:", "nan"),
        " ",
        Span(op_text(snapshot.actual), "strong"),
        f"{against or ''}.",
    )


def op_text(place: OpPlace) -> str:
    """``gelu in layers.2.act, port.py:41``"""
    what = f"the gradient of {place.op}" if place.backward else place.op
    line = printable(str(place.location.shortened())) if place.location else ""
    if place.module:
        return ", ".join(filter(None, [f"{what} in {place.module}", line]))
    return f"{what} at {line}" if line else what


def explanations(snapshot: RunComparisonSnapshot) -> list[str]:
    """The sentences under the headline."""
    said = []
    if snapshot.conclusion == "diverge" and snapshot.error is not None:
        said.append(_errors_at_the_op(snapshot.input_error, snapshot.error))
        if snapshot.fault:
            said.append(_sentence(_fault_text(snapshot.fault, "its ")))
        elif max(map(len, snapshot.stretches)) > 1 and all(snapshot.stretches):
            ours, theirs = map(", ".join, snapshot.stretches)
            said.append(f"The ops since the last values that agree: {ours} against {theirs}.")
    elif snapshot.conclusion == "unaligned":
        said.append("No op is to blame. Check that both have the same weights and the same inputs.")
    elif snapshot.conclusion == "inputs":
        said.append("No op is to blame. Record both runs on the same input.")
    raised = zip(_SIDES, snapshot.raised, strict=True)
    said += [f"The {side} run raised {error}" for side, error in raised if error]
    return said


def closing_facts(snapshot: RunComparisonSnapshot) -> list[str]:
    """How far off the results are, and what was not compared."""
    errors = ("output", snapshot.output_error), ("gradients", snapshot.gradient_error)
    facts = [
        f"relative error of the {what} {format_error(e)}" for what, e in errors if e is not None
    ]
    matched, total = snapshot.matched
    if snapshot.conclusion != "unaligned":
        facts.append(f"{matched:,} of {format_count(total, 'value')} aligned")
    if snapshot.unkept:
        facts.append(f"{format_count(snapshot.unkept, 'value')} could not be kept or compared")
    for side, (names, count) in zip(_SIDES, snapshot.unpaired, strict=True):
        more = [f"{count - len(names):,} more"] * (count > len(names))
        if count:
            facts.append(f"only in {side}: {', '.join([*names, *more])}")
    return facts


def _alarm(label: str, text: str) -> Line:
    return Span(f"{label}:", "nan"), " ", Span(text, "strong"), "."


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _errors_at_the_op(given: float | None, made: float) -> str:
    output = f"its output differs {_by(made)}"
    if given is None:
        return _sentence(output)
    agreement = f"agrees to {format_error(given)}" if given else "is identical"
    return f"Its input {agreement}; {output}."


def _by(error: float) -> str:
    return (
        "in where it holds NaN, inf or a mask" if math.isinf(error) else f"by {format_error(error)}"
    )


def _fault_text(fault: OperandFault, lead: str = "") -> str:
    ours = lead + (fault.actual or "input")
    theirs = f"the expected {fault.expected or 'input'}"
    if fault.actual == fault.expected:
        theirs = "the expected one"
    match fault.kind:
        case "transposed":
            return (
                f"{ours} is transposed: it holds the values of {theirs} with their axes exchanged"
            )
        case "miswired":
            return (
                f"it reads the value of {fault.holds}, where the expected op reads {fault.expected}"
            )
        case "shifted":
            return (
                "its inputs match different positions of the expected run, as after a wrong offset"
            )
        case "swapped" if fault.holds == fault.expected:
            return f"{ours} is swapped: it holds another part of the expected {fault.holds}"
        case "swapped":
            return f"{ours} is swapped: it holds the values of the expected {fault.holds}"
        case "reordered" if not fault.actual:
            return "the values are right but in a different order, as after a wrong reshape"
        case "reordered":
            return f"{ours} holds the values of {theirs} in a different order"
    if fault.error is None:
        return f"{ours} is {fault.types[0]}, and {theirs} is {fault.types[1]}"
    if "float" not in fault.types[0] and "complex" not in fault.types[0]:
        return f"{ours} differs from {theirs} in {100 * fault.error**2:.2g}% of its values".replace(
            "1e+02", "100"
        )
    return f"{ours} differs from {theirs}" + (
        "" if math.isinf(fault.error) else f" {_by(fault.error)}"
    )

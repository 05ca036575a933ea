"""Why an op gave NaN or inf. A reason is given only if the op's inputs bear it out."""

from __future__ import annotations

import math
from collections.abc import Callable

from ....document.words import format_count, format_index
from ....tensors.display.statistics import format_statistic
from ....tensors.dtypes import LARGEST
from ....tensors.scan.statistics import Occurrences
from ...events import COMPILED
from ...op_families import AVERAGES, POLE_AT_ZERO, STEEP_AT_ZERO, op_family
from ..operands import OperandSnapshot
from ..snapshot import ProbeFinding

Reason = Callable[[ProbeFinding], str | None]

#: The positions of the dividend and the divisor.
_DIVISIONS = {"div": (0, 1), "addcdiv": (1, 2), "remainder": (0, 1)}


def reason_for(finding: ProbeFinding) -> str:
    """A clause such as ``its input has 18 negative values, the first at [0, 0, 0]``, or ""."""
    op, how = finding.origin.op, finding.origin.how
    if op == COMPILED:
        return _counted(finding, "op by op there is none, but the compiled result has")
    if how == "written":
        return "it was in the given data" if op == "tensor" else "it was written as a literal"
    if how == "brought":
        return _counted(finding, "it has")
    if how == "unrecorded":
        return _counted(finding, "a write outside any op, such as through numpy, gave it")
    reasons = _GRADIENT_REASONS if finding.origin.site.forward else _FORWARD_REASONS
    found = next(filter(None, (reason(finding) for reason in reasons)), None)
    return found or _counted(finding, "its output has")


def _located(places: Occurrences, noun: str, plural: str | None = None) -> str:
    text = format_count(places.count, noun, plural)
    if not places.first or not places.first[0]:
        return text
    return f"{text}{', the first' if places.count > 1 else ','} at {format_index(places.first[0])}"


def _non_finite(operand: OperandSnapshot, nan: bool) -> str:
    statistics = operand.statistics
    if nan:
        return _located(statistics.nan, "NaN", "NaN")
    name = "inf" if statistics.positive_inf.count else "-inf"
    return _located(statistics.inf, name, name)


def _counted(finding: ProbeFinding, lead: str) -> str:
    found = [_non_finite(output, _is_nan(finding)) for output in finding.outputs]
    return f"{lead} {found[0]}" if found else ""


def _giving(finding: ProbeFinding) -> str:
    return _counted(finding, ", which gives")


def _subject(finding: ProbeFinding, operand: OperandSnapshot) -> str:
    return "its input" if len(finding.inputs) == 1 else f"its input {operand.name}"


def _argument(
    finding: ProbeFinding, position: int, test: Callable[[float], bool] | None = None
) -> OperandSnapshot | None:
    """The input at a position, if its value at the first bad output passes the test."""
    for operand in finding.inputs:
        element = operand.element
        if position in operand.positions and (not test or (element is not None and test(element))):
            return operand
    return None


def _is_nan(finding: ProbeFinding) -> bool:
    return finding.origin.kind == "nan"


def _family(finding: ProbeFinding) -> str:
    """In a gradient, the inputs are those of one op of its formula."""
    return op_family(finding.kernel if finding.origin.site.forward else finding.origin.op)


def _empty_input(finding: ProbeFinding) -> str | None:
    given = _argument(finding, 0)
    is_empty = given and given.statistics.exact and not given.statistics.size
    return "its input is empty" if is_empty and _family(finding) in AVERAGES else None


def _negative_input(finding: ProbeFinding) -> str | None:
    given = _argument(finding, 0, lambda x: x < 0)
    if not given or not _is_nan(finding) or _family(finding) not in STEEP_AT_ZERO:
        return None
    return f"{_subject(finding, given)} has {_located(given.statistics.negative, 'negative value')}"


def _zeros_in(operand: OperandSnapshot) -> str:
    return format_count(operand.statistics.zeros, "zero")


def _zero_input(finding: ProbeFinding) -> str | None:
    given = _argument(finding, 0, lambda x: x == 0)
    if not given or _is_nan(finding) or POLE_AT_ZERO.get(_family(finding)) != 0:
        return None
    return f"{_subject(finding, given)} has {_zeros_in(given)}{_giving(finding)}"


def _zero_divisor(finding: ProbeFinding) -> str | None:
    family = _family(finding)
    positions = _DIVISIONS.get(family)
    divisor = positions and _argument(finding, positions[1], lambda x: x == 0)
    if not divisor:
        return None
    what = "0 / 0: " if _is_nan(finding) and family != "remainder" else ""
    return f"{what}its divisor has {_zeros_in(divisor)}{_giving(finding)}"


def _infinite_slope(finding: ProbeFinding) -> str | None:
    if not finding.origin.forward_had_zero or finding.origin.is_overflow or finding.cause:
        return None
    return f"the slope of {finding.origin.op} is infinite at 0{_giving(finding)}"


def _out_of_range(finding: ProbeFinding) -> str | None:
    given = _argument(finding, 0, math.isfinite)
    if not given or _family(finding) != "bounded":
        return None
    ends = given.statistics.min or 0, given.statistics.max or 0
    low, high = (format_statistic(end, 7) for end in ends)
    where = "past the ends" if _is_nan(finding) else "up to an end"
    return f"its input runs from {low} to {high}, {where} of its domain{_giving(finding)}"


def _masked_row(finding: ProbeFinding) -> str | None:
    """With no +inf in its input, only a row of -inf makes a softmax give NaN."""
    given = _argument(finding, 0)
    if not given or not _is_nan(finding) or _family(finding) != "softmax":
        return None
    if given.statistics.positive_inf.count or not given.statistics.inf_count:
        return None
    return f"a whole row of its input is masked with -inf{_giving(finding)}"


def _infinite_input(finding: ProbeFinding) -> str | None:
    infinite = (each for each in finding.inputs if each.statistics.inf_count)
    given = next((x for x in infinite if x.element is None or math.isinf(x.element)), None)
    if not given or not _is_nan(finding):
        return None
    return f"{_subject(finding, given)} has {_non_finite(given, nan=False)}"


def _zero_times_inf(finding: ProbeFinding) -> str | None:
    """The inf is a plain number, as in ``(1 - mask) * -inf``, and so is not among the inputs."""
    zero = next((each for each in finding.inputs if each.element == 0), None)
    if not zero or not _is_nan(finding) or _family(finding) != "mul":
        return None
    return f"0 × inf: {_subject(finding, zero)} has {_zeros_in(zero)}{_giving(finding)}"


def _overflow(finding: ProbeFinding) -> str | None:
    dtype = finding.outputs[0].type.partition("{")[0] if finding.outputs else ""
    if not finding.origin.is_overflow or dtype not in LARGEST:
        return None
    position = POLE_AT_ZERO.get(_family(finding))
    small = None if position is None else _argument(finding, position, lambda x: abs(x) < 1)
    if small and small.element is not None:
        detail = f"{_subject(finding, small)} is as small as {format_statistic(small.element)}"
    else:
        ends = (end for x in finding.inputs for end in (x.statistics.min, x.statistics.max))
        peak = format_statistic(max((abs(end) for end in ends if end is not None), default=0.0))
        detail = f"{'its input reaches' if len(finding.inputs) == 1 else 'its inputs reach'} {peak}"
    limit = format_statistic(LARGEST[dtype], 3)
    return f"{dtype} overflows past {limit}: {detail}{_giving(finding)}"


_FORWARD_REASONS: tuple[Reason, ...] = (
    _empty_input,
    _negative_input,
    _zero_input,
    _zero_divisor,
    _out_of_range,
    _masked_row,
    _infinite_input,
    _zero_times_inf,
    _overflow,
)
_GRADIENT_REASONS: tuple[Reason, ...] = (
    _negative_input,
    _infinite_slope,
    _infinite_input,
    _zero_divisor,
    _overflow,
)

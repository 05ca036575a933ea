"""Why an op gave NaN or inf, as far as its inputs show."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...runs.measure import LARGEST
from ...runs.snapshot import Finding, OperandSnapshot
from ...tensors.scan.statistics import Occurrences
from ..statistics import format_statistic
from ..words import format_count, format_index

Reason = Callable[[Finding], str | None]


def reason_for(finding: Finding) -> str:
    """A clause such as ``its input has 18 negative values, the first at [0, 0, 0]``, or ""."""
    if finding.how == "written":
        return (
            "it was in the given data" if finding.op == "tensor" else "it was written as a literal"
        )
    if finding.how == "brought":
        return _counted(finding, "it has")
    if any(each.statistics.exact and not each.statistics.size for each in finding.inputs):
        return "its input is empty"
    family = _family(finding.op)
    if finding.backward:
        reasons = [_GRADIENT_REASONS.get(family), _infinite_input, _zero_divisor, _overflow]
    else:
        reasons = [_REASONS[finding.kind].get(family), _infinite_input, _overflow]
    found = next(filter(None, (reason(finding) for reason in reasons if reason)), None)
    return found or _counted(finding, "its output has")


def _family(op: str) -> str:
    """The same word for torch's, jax's and ONNX's op."""
    name = op.lower().strip("_").removeprefix("foreach_")
    return _SYNONYMS.get(name, name)


def _located(places: Occurrences, noun: str, plural: str | None = None) -> str:
    count = places.count
    text = format_count(count, noun, plural)
    if not places.first or not places.first[0]:
        return text
    return f"{text}{', the first' if count > 1 else ','} at {format_index(places.first[0])}"


def _non_finite(operand: OperandSnapshot, nan: bool) -> str:
    statistics = operand.statistics
    if nan:
        return _located(statistics.nan, "NaN", "NaN")
    name = "inf" if statistics.positive_inf.count else "-inf"
    return _located(statistics.inf, name, name)


def _counted(finding: Finding, lead: str) -> str:
    found = [_non_finite(output, finding.kind == "nan") for output in finding.outputs]
    return f"{lead} {found[0]}" if found else ""


def _subject(finding: Finding, operand: OperandSnapshot) -> str:
    return "its input" if len(finding.inputs) == 1 else f"its input {operand.name}"


def _first(finding: Finding) -> OperandSnapshot | None:
    return next((operand for operand in finding.inputs if operand.position == 0), None)


def _negative(finding: Finding) -> str | None:
    given = _first(finding)
    if given is None or not given.statistics.negative.count:
        return None
    places = given.statistics.negative
    return f"{_subject(finding, given)} has {_located(places, 'negative value')}"


def _zeros_in(operand: OperandSnapshot | None) -> str | None:
    zeros = operand.statistics.zeros if operand else 0
    return format_count(zeros, "zero") if zeros else None


def _zero(finding: Finding) -> str | None:
    given = _first(finding)
    zeros = _zeros_in(given)
    return f"{_subject(finding, given)} has {zeros}{_giving(finding)}" if given and zeros else None


def _zero_divisor(finding: Finding) -> str | None:
    divisor = next((operand for operand in finding.inputs if operand.position == 1), None)
    zeros = _zeros_in(divisor)
    if not zeros or (finding.backward and _family(finding.kernel) != "div"):
        return None
    what = "0 / 0: " if finding.kind == "nan" else ""
    return f"{what}its divisor has {zeros}{_giving(finding)}"


def _giving(finding: Finding) -> str:
    return _counted(finding, ", which gives")


def _at_zero(finding: Finding) -> str | None:
    """The formula holds the forward op's input or result, unless jax has folded that away."""
    has_zeros = len(finding.inputs) == 1 or any(map(_zeros_in, finding.inputs))
    if not has_zeros or _infinite_input(finding):
        return None
    return f"the slope of {finding.op} is infinite at 0{_giving(finding)}"


def _out_of_range(finding: Finding) -> str | None:
    given = _first(finding)
    if given is None or given.statistics.min is None or given.statistics.max is None:
        return None
    low, high = (format_statistic(end, 7) for end in (given.statistics.min, given.statistics.max))
    return f"its input runs from {low} to {high}, past the ends of its domain{_giving(finding)}"


def _masked_row(finding: Finding) -> str | None:
    given = _first(finding)
    if given is None or given.statistics.positive_inf.count or not given.statistics.inf_count:
        return None
    return f"a whole row of its input is masked with -inf{_giving(finding)}"


def _infinite_input(finding: Finding) -> str | None:
    given = next((operand for operand in finding.inputs if operand.statistics.inf_count), None)
    if given is None or finding.kind != "nan":
        return None
    return f"{_subject(finding, given)} has {_non_finite(given, nan=False)}"


def _peak(operands: Sequence[OperandSnapshot]) -> float:
    ends = (end for operand in operands for end in (operand.statistics.min, operand.statistics.max))
    return max((abs(end) for end in ends if end is not None), default=0.0)


def _overflow(finding: Finding) -> str | None:
    dtype = finding.outputs[0].type.partition("{")[0] if finding.outputs else ""
    if finding.kind != "inf" or dtype not in LARGEST or _family(finding.op) not in _GROWING:
        return None
    # A product or a quotient with a plain number is infinite for other reasons too.
    if _family(finding.op) == "div" and len(finding.inputs) < 2:
        return None
    limit, peak = format_statistic(LARGEST[dtype], 3), format_statistic(_peak(finding.inputs))
    inputs = "its input reaches" if len(finding.inputs) == 1 else "its inputs reach"
    return f"{dtype} overflows past {limit}: {inputs} {peak}{_giving(finding)}"


_SYNONYMS = {
    **dict.fromkeys(["log2", "log10", "log1p"], "log"),
    **dict.fromkeys(["log_softmax", "logsoftmax"], "softmax"),
    **dict.fromkeys(["acos", "asin", "acosh", "atanh", "erfinv", "erf_inv", "logit"], "bounded"),
    **dict.fromkeys(["true_divide", "divide", "remainder", "fmod", "rem"], "div"),
    **dict.fromkeys(["integer_pow", "power"], "pow"),
}
_GROWING = {
    *("add", "sub", "mul", "div", "pow", "square", "exp", "exp2", "expm1", "sinh", "cosh"),
    *("sum", "cumsum", "prod", "cumprod", "reduce_sum", "reduce_prod", "reducesum", "var"),
    *("mm", "bmm", "mv", "dot", "addmm", "addbmm", "baddbmm", "matmul", "dot_general", "gemm"),
    *("linear", "conv", "conv1d", "conv2d", "conv3d", "convolution", "conv_general_dilated"),
    *("to", "to_copy", "copy", "cast", "convert_element_type", "addcmul", "mse_loss"),
}
_REASONS: dict[str, dict[str, Reason]] = {
    "inf": {"log": _zero, "rsqrt": _zero, "reciprocal": _zero, "div": _zero_divisor},
    "nan": {"div": _zero_divisor, "softmax": _masked_row, "bounded": _out_of_range}
    | dict.fromkeys(["log", "sqrt", "rsqrt", "pow"], _negative),
}
_GRADIENT_REASONS: dict[str, Reason] = dict.fromkeys(["sqrt", "rsqrt", "log", "pow"], _at_zero)

"""Judges one weight, constant or leaf module against another."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Literal

import numpy as np

from ...collections.torch_modules import is_module_class
from ...graphs.lines import type_text
from ...graphs.model import Constant, Graph, Weight
from ...graphs.readers.registry import is_graph, read_graph
from ...tensors.scan.blocks import blocks
from ...tensors.source import Index, Source
from ..judge import TensorRule, exactly, judge
from ..measure import distinct_shape
from ..modules import submodules
from ..tensors import compare_tensors
from ..tolerance import GivenTolerance
from ..verdict import ItemVerdict, Verdict

Data = Weight | Constant
#: Stands where a weight has its path.
CONSTANT = "a constant"


@dataclass(frozen=True)
class DataVerdict:
    """The verdict on one tensor, or on one setting of a leaf module."""

    path: str
    #: Its path in the expected graph.
    expected_path: str
    kind: Literal["weight", "constant", "setting"]
    verdict: Verdict
    reason: str = ""
    largest_error: tuple[float, Index] | None = None


def name_of(data: Data) -> str:
    return CONSTANT if isinstance(data, Constant) else ".".join(map(str, data.path))


def leaf_module(data: Data) -> Any:
    """The module that a graph calls whole, or None for any other data."""
    is_attribute = isinstance(data, Weight) and data.kind == "attribute"
    value = data.read() if is_attribute and data.read else None
    return value if is_module_class(type(value)) else None


def judge_data(actual: Data, expected: Data, given: GivenTolerance) -> list[DataVerdict]:
    path, other = name_of(actual), name_of(expected)
    kind: Any = "weight" if isinstance(actual, Weight) else "constant"
    if actual.read is None or expected.read is None:
        types = type_text(actual.type), type_text(expected.type)
        if all(types) and types[0] != types[1]:
            return [DataVerdict(path, other, kind, Verdict.MISMATCH, " against ".join(types))]
        side = "actual" if actual.read is None else "expected"
        return [DataVerdict(path, other, kind, Verdict.INCOMPLETE, f"{side} has no data for it")]
    errors: dict[str, tuple[float, Index] | None] = {}

    def tensors(at: str, ours: Source, theirs: Source) -> ItemVerdict:
        if ours.metadata.dtype != theirs.metadata.dtype:
            reason = f"{ours.metadata.dtype} against {theirs.metadata.dtype}"
            return ItemVerdict(at, Verdict.MISMATCH, reason)
        if ours.metadata.framework == "Python":  # no tolerance applies to a number
            return exactly(at, ours, theirs)
        # A weight moves with its model. A constant stays where the program made it.
        devices = ours.metadata.device, theirs.metadata.device
        is_constant = kind == "constant" and ours.metadata.framework == theirs.metadata.framework
        if is_constant and devices[0] != devices[1]:
            return ItemVerdict(at, Verdict.MISMATCH, f"on {devices[0]} against {devices[1]}")
        is_exact = given == (None, None)
        pair = compare_tensors(ours, theirs, (0.0, 0.0) if is_exact else given)
        if is_exact and not pair.mismatched and _has_other_zeros(ours, theirs):
            return ItemVerdict(at, Verdict.MISMATCH, "only in the sign of a zero; atol=0 allows it")
        largest = pair.largest_error
        errors[at] = largest if largest and largest[0] else None
        by = f", by up to {largest[0]:.3g}" if largest else ""
        reason = f"{pair.mismatched:,} of {ours.metadata.size:,} values{by}"
        return ItemVerdict(at, Verdict.MISMATCH if pair.mismatched else Verdict.MATCH, reason)

    values = actual.read(), expected.read()
    if kind == "constant" and all(isinstance(each, Graph) or is_graph(each) for each in values):
        return [DataVerdict(path, other, kind, *_judge_inner_graphs(*values, given))]
    items = list(_judge_values(*values, tensors, path))
    return [
        DataVerdict(
            each.path,
            other + each.path.removeprefix(path),
            kind if hasattr(values[0], "shape") or each.path in errors else "setting",
            each.verdict,
            each.reason,
            errors.get(each.path),
        )
        for each in items
    ]


def _has_other_zeros(actual: Source, expected: Source) -> bool:
    """Whether equal tensors have -0.0 against 0.0, which a division tells apart."""
    is_float = actual.metadata.kind == "float"
    for block in blocks(distinct_shape(actual, expected), actual.strides) if is_float else ():
        ours = actual.read(block)
        if (ours[np.signbit(ours) != np.signbit(expected.read(block))] == 0).any():
            return True
    return False


def _judge_inner_graphs(actual: Any, expected: Any, given: GivenTolerance) -> tuple[Verdict, str]:
    """Such as the body of a reduction, or a derivative rule."""
    from .judge import judge_graphs
    from .weights import DataComparer

    judged = judge_graphs(read_graph(actual), read_graph(expected), DataComparer(given))
    usual = "they compute differently" if judged.verdict is Verdict.MISMATCH else "data is missing"
    return judged.verdict, "; ".join(map(str, judged.others)) or usual


def _judge_values(actual: Any, expected: Any, rule: TensorRule, path: str) -> Iterator[ItemVerdict]:
    """As any two values, and by the code that calling them runs."""
    called = [(path, actual, expected)]
    if is_module_class(type(actual)) and is_module_class(type(expected)):
        from ...compat.torch.graphs import guards_of

        theirs = dict(submodules(expected, path))
        called = [(at, each, theirs[at]) for at, each in submodules(actual, path) if at in theirs]
        actual, expected = guards_of(actual) or actual, guards_of(expected) or expected
    yield from judge(actual, expected, rule, path).items
    for at, one, other in called:
        if any(sizes := (_private_sizes(one), _private_sizes(other))):
            yield from judge(*sizes, path=at).different
        owners = _owner_of_code(one), _owner_of_code(other)
        if all(owners) and owners[0] is not owners[1] and owners[0].__name__ == owners[1].__name__:
            yield from judge(_code_of(owners[0]), _code_of(owners[1]), path=f"{at} (code)").items


def _private_sizes(called: Any) -> dict[str, str]:
    """Such as a convolution's own copy of its padding, which is what its `forward` reads."""
    attributes = vars(called).items() if is_module_class(type(called)) else ()
    private = ((name, each) for name, each in attributes if name.startswith("_"))
    return {
        name: repr(each)
        for name, each in private
        if type(each) in (list, tuple) and {*map(type, each)} == {int}
    }


def _owner_of_code(called: Any) -> Any:
    """A module's class, a function, or the class of a method such as `MyFunction.apply`."""
    if type(called) is FunctionType:
        return called
    owner = type(called) if is_module_class(type(called)) else getattr(called, "__self__", None)
    return owner if isinstance(owner, type) else None


def _code_of(owner: Any) -> dict[str, Any]:
    """Each function, with the globals that it reads.

    A cell that runs again makes another class or function of one name, perhaps with other code.
    """
    bases = reversed(owner.__mro__) if isinstance(owner, type) else ()
    members = {name: each for cls in bases for name, each in vars(cls).items()} or {"": owner}
    functions = {name: getattr(each, "__func__", each) for name, each in members.items()}
    return {
        name: (function, [function.__globals__.get(each) for each in function.__code__.co_names])
        for name, function in functions.items()
        if type(function) is FunctionType and name != "__init__"
    }

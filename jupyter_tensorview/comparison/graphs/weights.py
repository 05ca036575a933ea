"""Compares the weights, constants and leaf modules that the nodes of two graphs read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from types import FunctionType
from typing import Any, Literal, NamedTuple

from ...collections.torch_modules import is_module_class
from ...graphs.lines import type_text
from ...graphs.model import Constant, Graph, Origin, Path, Weight
from ...tensors.source import Index, Source
from ..judge import TensorRule, exactly, judge
from ..modules import submodules
from ..objects import class_name
from ..tensors import compare_tensors
from ..tolerance import GivenTolerance
from ..verdict import ItemVerdict, Verdict, overall
from .canonical import Data


class DataPair(NamedTuple):
    actual: Data
    expected: Data
    #: A node that reads it.
    reader: Origin = Origin()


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


@dataclass(frozen=True)
class WeightsDiff:
    #: How many pairs of weights were read, and how many tensors are equal only within a tolerance.
    compared: int = 0
    close: int = 0
    changed: tuple[DataVerdict, ...] = ()
    not_compared: tuple[DataVerdict, ...] = ()
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    #: The largest difference of any two tensors: its size, the path and the index.
    largest_error: tuple[float, str, Index] | None = None

    @property
    def verdict(self) -> Verdict:
        if self.changed or self.added or self.removed:
            return Verdict.MISMATCH
        return Verdict.INCOMPLETE if self.not_compared else Verdict.MATCH


class DataComparer:
    """Reads each pair once. Tensors must be equal unless a tolerance is given."""

    def __init__(self, given: GivenTolerance) -> None:
        self._given = (0.0, 0.0) if given == (None, None) else given
        self._compare = cache(self._compare_anew)

    def verdict(self, actual: Data, expected: Data) -> Verdict:
        return overall(each.verdict for each in self._compare(actual, expected))

    def weights(self, actual: Graph, expected: Graph, read: Sequence[DataPair]) -> WeightsDiff:
        """`read` has the data that pairs by its use. All other weights pair by their paths."""
        pairs = {pair[:2]: pair.reader for pair in reversed(read)}
        ours, theirs = (
            _unpaired(graph, [pair[side] for pair in pairs])
            for side, graph in enumerate((actual, expected))
        )
        modules = _paired_modules(read) if len(actual.objects) <= 1 else {}
        unread = []
        for path in sorted(ours, key=lambda path: path[:-1] not in modules):
            renamed = (*modules.get(path[:-1], path[:-1]), path[-1])
            counterpart = renamed if renamed in theirs else path
            if counterpart in theirs:
                unread.append(((ours.pop(path), theirs.pop(counterpart)), Origin()))
        verdicts = [
            _named_by_reader(each, reader)
            for pair, reader in (*reversed(pairs.items()), *unread)
            for each in self._compare(*pair)
        ]
        errors = [
            (v.largest_error[0], v.path, v.largest_error[1]) for v in verdicts if v.largest_error
        ]
        return WeightsDiff(
            sum(v.kind == "weight" and v.verdict is not Verdict.INCOMPLETE for v in verdicts),
            sum(bool(v.verdict and v.largest_error) for v in verdicts),
            tuple(v for v in verdicts if v.verdict is Verdict.MISMATCH),
            tuple(v for v in verdicts if v.verdict is Verdict.INCOMPLETE),
            tuple(name for weight in ours.values() for name in _tensor_names(weight)),
            tuple(name for weight in theirs.values() for name in _tensor_names(weight)),
            max(errors, default=None),
        )

    def unlike_sharing(self, pairs: Sequence[DataPair], constants: bool) -> Iterator[ItemVerdict]:
        """One tensor is not two equal ones: a write or a training step tells them apart."""
        held = {
            data: data.read()
            for pair in pairs
            for data in pair[:2]
            if data.read and (isinstance(data, Weight) or constants)
        }
        identity = {
            data: id(value) if hasattr(value, "shape") or _is_module(data) else data
            for data, value in held.items()
        }
        for side, name in enumerate(("actual", "expected")):
            partners: dict[object, Data] = {}
            for pair in dict.fromkeys(each[:2] for each in pairs):
                one, other = pair[side], pair[1 - side]
                if one in identity and other in identity:
                    first = partners.setdefault(identity[one], other)
                    if identity[first] != identity[other]:
                        path = f"{_name(first)} and {_name(other)}"
                        yield ItemVerdict(path, Verdict.MISMATCH, f"shared only in {name}")

    def _compare_anew(self, actual: Data, expected: Data) -> list[DataVerdict]:
        path, other = _name(actual), _name(expected)
        kind: Any = "weight" if isinstance(actual, Weight) else "constant"
        if actual.read is None or expected.read is None:
            types = type_text(actual.type), type_text(expected.type)
            if all(types) and types[0] != types[1]:
                return [DataVerdict(path, other, kind, Verdict.MISMATCH, " against ".join(types))]
            side = "actual" if actual.read is None else "expected"
            return [
                DataVerdict(path, other, kind, Verdict.INCOMPLETE, f"{side} has no data for it")
            ]
        errors: dict[str, tuple[float, Index] | None] = {}

        def tensors(at: str, ours: Source, theirs: Source) -> ItemVerdict:
            dtypes = ours.metadata.dtype, theirs.metadata.dtype
            if ours.metadata.framework != "Python":
                errors[at] = None
            if dtypes[0] != dtypes[1]:
                return ItemVerdict(at, Verdict.MISMATCH, " against ".join(dtypes))
            if at not in errors:  # a number, to which no tolerance applies
                same = exactly(at, ours, theirs).verdict
                return ItemVerdict(
                    at,
                    same,
                    f"{ours.read(())} against {theirs.read(())}"
                    if not ours.shape
                    else "another value",
                )
            pair = compare_tensors(ours, theirs, self._given)
            errors[at] = (
                pair.largest_error if pair.largest_error and pair.largest_error[0] else None
            )
            if not pair.mismatched:
                return ItemVerdict(at, Verdict.MATCH)
            by = f", by up to {pair.largest_error[0]:.3g}" if pair.largest_error else ""
            return ItemVerdict(
                at, Verdict.MISMATCH, f"{pair.mismatched:,} of {ours.metadata.size:,} values{by}"
            )

        values = actual.read(), expected.read()
        are_modules = all(is_module_class(type(value)) for value in values)
        items = (
            _judge_modules(*values, tensors, path)
            if are_modules
            else judge(*values, tensors, path).items
        )
        is_tensor = hasattr(values[0], "shape")
        return [
            DataVerdict(
                each.path,
                other + each.path.removeprefix(path),
                kind if is_tensor or each.path in errors else "setting",
                each.verdict,
                each.reason,
                errors.get(each.path),
            )
            for each in list(items)
        ]


def _judge_modules(
    actual: Any, expected: Any, tensors: TensorRule, path: str
) -> Iterator[ItemVerdict]:
    """As any two modules, and by every method of their classes too."""
    from ...compat.torch.graphs import guards_of

    yield from judge(
        guards_of(actual) or actual, guards_of(expected) or expected, tensors, path
    ).items
    theirs = dict(submodules(expected, path))
    for at, module in submodules(actual, path):
        classes = type(module), type(theirs.get(at))
        if classes[0] is not classes[1] and classes[0].__name__ == classes[1].__name__:
            yield from judge(_methods(module), _methods(theirs[at]), path=f"{at} (class)").items


def _methods(module: Any) -> dict[str, Any]:
    """A cell that runs again makes another class of the same name, perhaps with other code."""
    classes = [cls for cls in type(module).__mro__ if cls.__module__ != "torch.nn.modules.module"]
    members = {name: each for cls in reversed(classes) for name, each in vars(cls).items()}
    methods = {name: each for name, each in members.items() if type(each) is FunctionType}
    return methods | {"__init__": None, "name": class_name(type(module))}


def _is_module(data: Data) -> bool:
    is_held = isinstance(data, Weight) and data.kind == "attribute" and data.read is not None
    return is_held and is_module_class(type(data.read and data.read()))


def _unpaired(graph: Graph, paired: Sequence[Data]) -> dict[Path, Weight]:
    """The weights that are neither among `paired` nor inside a leaf module."""
    taken = {each.path for each in paired if isinstance(each, Weight)}
    leaves = {weight.path for weight in graph.weights if _is_module(weight)}
    return {
        weight.path: weight
        for weight in graph.weights
        if weight.path not in taken
        and not any(weight.path[:end] in leaves for end in range(len(weight.path)))
    }


def _paired_modules(pairs: Sequence[DataPair]) -> dict[Path, Path]:
    """A weight that nothing reads, as a batch norm's counter, goes with those beside it."""
    weights = ((a, b) for a, b, _ in pairs if isinstance(a, Weight) and isinstance(b, Weight))
    return {a.path[:-1]: b.path[:-1] for a, b in weights if a.path[:-1] and not _is_module(a)}


def _tensor_names(weight: Weight) -> list[str]:
    """Its own name or, for a leaf module, those of its parameters and buffers."""
    if not (weight.read and _is_module(weight)):
        return [_name(weight)]
    module, prefix = weight.read(), _name(weight)
    return [name for name, _ in (*module.named_parameters(prefix), *module.named_buffers(prefix))]


def _name(data: Data) -> str:
    return "a constant" if isinstance(data, Constant) else ".".join(map(str, data.path))


def _named_by_reader(verdict: DataVerdict, reader: Origin) -> DataVerdict:
    """A constant has no name of its own."""
    if not verdict.path.startswith("a constant"):
        return verdict
    op = f" of {reader.op}" if reader.op else ""
    module = f" in {reader.scope[-1].path}" if reader.scope else ""
    path = f"{verdict.path}{op}{module}"
    return replace(verdict, path=path, expected_path=path)

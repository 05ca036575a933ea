"""Lists all that the caller of a run can observe: its output, its gradients and changed state."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from ...collections.paths import joined_path
from ...tensors.source import Array, Index
from ..results import KeptContainer, KeptItem, KeptTensor, NotKept
from .arrangements import Sampler
from .dataflow import Dataflow, Node
from .distance import unmasked

ResultRole = Literal["output", "gradient", "change"]

#: A list with this many numbers is taken for a tensor's `tolist()`, whose elements share a scale.
_FEWEST_LISTED = 8


@dataclass(eq=False)
class Result:
    """One tensor or Python value that a caller gets."""

    flow: Dataflow
    role: ResultRole
    #: ``output.logits``, ``fc.weight.grad``, ``buffer norm.running_var``.
    name: str
    item: KeptItem
    #: For a tensor or a float that was returned, its index in the run's values.
    form: int | None = None
    #: For an output, the keys that lead to it.
    keys: tuple[str | int, ...] = ()
    #: For a gradient or a change, the tensor that it belongs to, as the call found it.
    owner: Node | None = None
    _samples: dict[Sampler, Array] = field(default_factory=dict)

    @property
    def node(self) -> Node | None:
        return None if self.form is None else self.flow.result_node(self.form)

    @cached_property
    def shape(self) -> Index | None:
        """None unless it is a tensor, a number or a long list of numbers."""
        if self.form is not None:
            return self.flow.run.values[self.form].shape
        numbers = _numbers(self.item)
        return None if numbers is None else numbers.shape

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape or ())

    @cached_property
    def why_unread(self) -> str:
        run = self.flow.run
        if self.form is None or run.is_small_enough_to_copy(self.form):
            return self.item.reason if isinstance(self.item, NotKept) else ""
        contents = run.values[self.form].contents
        return contents if isinstance(contents, str) else "it is a very large broadcast"

    def array(self) -> Array:
        if self.form is None:
            return np.asarray(_numbers(self.item))
        return self.flow.run.array(self.form)

    def sample(self, sampler: Sampler) -> Array:
        """A few elements of a tensor, with one row for each of the sampler's arrangements."""
        if sampler not in self._samples:
            assert self.form is not None
            self._samples[sampler] = unmasked(sampler.sample(self.flow.run, self.form))
        return self._samples[sampler]


def list_results(flow: Dataflow, *, op_by_op: bool = False) -> list[Result]:
    """With `op_by_op`, a result of compiled code is replaced by what its ops gave one by one."""
    run = flow.run
    returned = {f"output{path}": value for path, value in run.outputs}

    def form(value: int | None) -> int | None:
        return flow.uncompiled.get(value, value) if op_by_op and value is not None else value

    def output(path: str, keys: tuple[str | int, ...], item: KeptItem) -> Result:
        value = item.value if isinstance(item, KeptTensor) else returned.get(path)
        return Result(flow, "output", path, item, form(value), keys)

    def state(role: ResultRole, name: str, owner: str, value: int) -> Result:
        return Result(flow, role, name, KeptTensor(value), form(value), (), flow.outside.get(owner))

    return [
        *(output(*leaf) for leaf in _leaves("output", (), run.result)),
        *(state("gradient", f"{name}.grad", name, value) for name, value in run.gradients),
        *(state("change", label, label, value) for label, value in run.changes),
        *(Result(flow, "change", path, value) for path, value in run.changed_values),
    ]


def _leaves(
    path: str, keys: tuple[str | int, ...], item: KeptItem
) -> Iterator[tuple[str, tuple[str | int, ...], KeptItem]]:
    if isinstance(item, KeptContainer) and item.items and _numbers(item) is None:
        # A transformers output holds each tensor both as an item and as an attribute.
        for key, inner in dict.fromkeys(item.items):
            yield from _leaves(joined_path(path, key), (*keys, key), inner)
    else:
        yield path, keys, item


def _numbers(item: KeptItem) -> Array | None:
    """A number, or a long list of them, which may be nested."""
    numbers = _rectangular(item)
    is_short = (
        isinstance(item, KeptContainer) and numbers is not None and numbers.size < _FEWEST_LISTED
    )
    return None if is_short else numbers


def _rectangular(item: KeptItem) -> Array | None:
    if isinstance(item, int | float | complex):
        return np.asarray(item)
    if not (isinstance(item, KeptContainer) and item.kind in ("list", "tuple") and item.items):
        return None
    rows = []
    for _, inner in item.items:
        if (row := _rectangular(inner)) is None:
            return None
        rows.append(row)
    # The floats of a tuple are several quantities, each on its own scale.
    is_tensor_like = item.kind == "list" or rows[0].dtype.kind == "i"
    is_even = len({(row.shape, row.dtype) for row in rows}) == 1
    return np.stack(rows) if is_tensor_like and is_even else None

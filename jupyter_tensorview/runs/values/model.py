"""A recorded run as plain data: its ops, and the contents of every value that they touched."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...graphs.model import Scope
from ...tensors.source import Array, Index
from ..events import CallSite, NonFinite, OpKind, Role, Use
from ..facts import CompiledCall, ModuleFacts, Precision
from ..results import KeptItem, PlainValue, paths_in_objects

_LARGEST_BROADCAST = 2**26


@dataclass(frozen=True, slots=True)
class Placement:
    """Where a value's elements are within a block. Views share the block of their base."""

    block: int
    #: In elements, like `strides`.
    offset: int
    strides: Index


@dataclass(frozen=True, slots=True)
class KeptValue:
    #: What the program calls it. For a tensor from outside the run, its name there.
    name: str
    dtype: str
    shape: Index
    #: Where its elements are, or why they were not kept.
    contents: Placement | str
    #: Set for a tensor that no op of the run computed.
    role: Role | None = None
    #: The module that owns a weight or a buffer.
    module: str = ""

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True, slots=True)
class KeptOp:
    name: str
    kind: OpKind
    site: CallSite
    #: Gives `code`. Writing it takes longer than most ops do, so it waits until it is wanted.
    spell: Callable[[], tuple[str | int, ...]]
    #: These two index `KeptRun.values`.
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    #: For each input, its position among the op's arguments and how the op uses it.
    uses: tuple[tuple[int, Use], ...]
    literals: frozenset[NonFinite] = frozenset()
    has_scratch: bool = False
    #: A number that the ops of one gradient formula share.
    autograd_node: int | None = None
    seconds: float = 0.0
    flops: int | None = 0

    @property
    def code(self) -> tuple[str | int, ...]:
        """The call as Python: pieces of text, and positions in `inputs`."""
        return self.spell()


@dataclass(frozen=True, slots=True)
class KeptModuleCall:
    scope: Scope
    parents: tuple[Scope, ...]
    #: How many ops had run when it returned.
    stop: int
    #: Each with its path in the module's result.
    outputs: tuple[tuple[str, int], ...]
    seconds: float


@dataclass(frozen=True)
class KeptRun:
    title: str
    dialect: str
    #: Whose tensors the values are handed back as: "torch", "jax" or "numpy".
    framework: str
    values: Sequence[KeptValue]
    ops: Sequence[KeptOp]
    #: Read-only and one-dimensional. bfloat16 is held as its bits, in uint16.
    blocks: Sequence[Array]
    #: These three pair a name with an index of `values`.
    arguments: Sequence[tuple[str, int]]
    outputs: Sequence[tuple[str, int]]
    gradients: Sequence[tuple[str, int]]
    #: The caller's tensors that the call changed, under labels like "buffer norm.running_var".
    changes: Sequence[tuple[str, int]]
    #: What each module returned, call by call.
    modules: Mapping[str, Sequence[int]]
    #: The name of the exception's class and its message, if the call raised.
    error: tuple[str, str] | None = None
    #: Whether the last op is the one that raised.
    ends_in_failure: bool = False
    #: In the order in which they returned.
    module_calls: Sequence[KeptModuleCall] = ()
    #: The rest is as in `CallFacts`, but the tensors of `result` index `values`.
    result: KeptItem = None
    changed_values: Sequence[tuple[str, PlainValue]] = ()
    unwatched: Sequence[str] = ()
    module_facts: Mapping[str, ModuleFacts] = field(default_factory=dict)
    precision: Precision = field(default_factory=Precision)
    compiled: CompiledCall | None = None
    sees_ops: bool = True
    seconds: float = 0.0
    #: False for a file of release 0.1, which has of the results only the tensors and floats.
    is_whole: bool = True

    def returned(self) -> list[tuple[str, int]]:
        """The outputs that no plain object, such as a cache, holds."""
        held = set(paths_in_objects(self.result, "output"))
        return [pair for pair in self.outputs if f"output{pair[0]}" not in held]

    def stored(self, value: int) -> Array:
        """A read-only view of a value that was kept, in the dtype of its block."""
        kept = self.values[value]
        place = kept.contents
        if isinstance(place, str):
            raise LookupError(f"{kept.name} was not kept: {place}")
        block = self.blocks[place.block]
        strides = [stride * block.itemsize for stride in place.strides]
        return np.ndarray(kept.shape, block.dtype, block, place.offset * block.itemsize, strides)

    def is_small_enough_to_copy(self, value: int) -> bool:
        """False for one that was not kept, and for a broadcast far larger than its block."""
        kept = self.values[value]
        return isinstance(kept.contents, Placement) and kept.size <= max(
            self.blocks[kept.contents.block].size, _LARGEST_BROADCAST
        )

    def array(self, value: int) -> Array:
        return decoded(self.stored(value), self.values[value].dtype)


def decoded(stored: Array, dtype: str) -> Array:
    """Stored elements as numbers: bfloat16 is the upper half of a float32."""
    if dtype != "bfloat16":
        return stored
    bits: Any = np.left_shift(stored, 16, dtype=np.uint32)
    return np.asarray(bits).view(np.float32)

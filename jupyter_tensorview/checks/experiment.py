"""Makes one call again and again, each time from the same state, which it then puts back."""

from __future__ import annotations

import copy
import re
import sys
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from operator import setitem
from typing import Any

import numpy as np

from ..collections.containers import opener_of
from ..collections.leaves import Named, items_of, leaves
from ..collections.paths import joined_path
from ..collections.torch_modules import is_module_class
from ..comparison.operands import open_item
from ..runs.recording.calls import UserCall
from ..runs.recording.saved_state import SavedState
from ..runs.values.model import KeptRun
from ..tensors.metadata import widened
from ..tensors.readers.registry import is_tensor_class, package_of, source_of
from ..tensors.source import Array, Source, whole

RecordCall = Callable[[UserCall], KeptRun]

_NO_INPUT = re.compile(r"mask|^(params|variables|weights|state)\b")


@dataclass(frozen=True)
class HostTensor:
    """A copy of a tensor's values, and the name of the dtype that they had."""

    values: Array
    dtype: str


class Experiment:
    def __init__(self, call: UserCall, record: RecordCall) -> None:
        self.call, self._record = call, record
        self.state = SavedState(call)
        if any(type(x).__name__.startswith("Uninitialized") for _, x in self.state.held.tensors):
            raise ValueError("a lazy module has no weights yet: call the model once before a check")
        # A kernel may write to an argument without declaring it, which `state` would miss.
        tensor = getattr(sys.modules.get("torch"), "Tensor", ())
        given = (x for _, x in argument_tensors(call) if isinstance(x, tensor))
        self._arguments = [
            (x, x.detach().clone())
            for x in given
            if str(x.layout) == "torch.strided" and x.is_contiguous()
        ]

    def restore(self) -> None:
        self.state.restore()
        for tensor, before in self.written_arguments():
            tensor.data.copy_(before)

    def written_arguments(self) -> list[tuple[Any, Any]]:
        """Each torch tensor among them that is not as it was, with its earlier values."""
        return [(x, old) for x, old in self._arguments if not x.allclose(old, 0, 0, True)]

    @contextmanager
    def undone(self, *, jit: bool = True) -> Iterator[None]:
        """Around a call whose effects are then undone. `torch.compile` is off, to see them."""
        jax = sys.modules.get("jax")
        try:
            with self.state.op_by_op(), jax.disable_jit(False) if jax and jit else nullcontext():
                yield
        finally:
            self.restore()

    def outputs(self, call: UserCall) -> dict[str, HostTensor]:
        with self.undone():
            return output_tensors(invoke(call))

    def record(self, call: UserCall) -> KeptRun:
        with self.undone(jit=False):
            return self._record(call)


def invoke(call: UserCall) -> object:
    """Makes the call. It gets copies of jax's arrays, since a donated one would be deleted."""
    given, jax = (call.args, call.kwargs), sys.modules.get("jax")
    if jax and any(isinstance(x, jax.Array) for _, x in argument_tensors(call)):
        given = jax.tree.map(lambda x: x.copy() if isinstance(x, jax.Array) else x, given)
    return call.function(*given[0], **given[1])


def argument_tensors(call: UserCall) -> list[tuple[str, Any]]:
    """Outside any module that is an argument."""
    found = leaves(call.arguments(), lambda cls: is_tensor_class(cls) or is_module_class(cls))
    return [(name, x) for name, x in found if is_tensor_class(type(x))]


def host_tensor(tensor: object) -> HostTensor | None:
    """``None`` for one that holds no numbers that can be read."""
    return _copied(source_of(tensor))


def _copied(source: Source | None) -> HostTensor | None:
    if source is None or source.unavailable or source.metadata.kind == "other":
        return None
    return HostTensor(np.array(widened(source.read(whole(source.shape)))), source.metadata.dtype)


def output_tensors(output: object) -> dict[str, HostTensor]:
    """With its lists of numbers. A cache counts only if it is all there is: it is for the next
    call, and may rightly hold what the padding has left."""
    found = [*_arrays_in([("output", output)])]
    tensors = [pair for pair in found if is_tensor_class(type(pair[1]))] or leaves(found)
    return {path: host for path, tensor in tensors if (host := _copied(open_item(tensor)))}


def _arrays_in(named: Iterable[Named], outer: tuple[int, ...] = ()) -> Iterator[Named]:
    for path, x in leaves(named, _stays_shut):
        if type(x) not in (list, tuple):
            yield path, x
        elif numbers := open_item(x):
            yield path, numbers.read(whole(numbers.shape))
        elif id(x) not in outer:
            items = ((joined_path(path, at), item) for at, item in enumerate(x))
            yield from _arrays_in(items, (*outer, id(x)))


def _stays_shut(cls: type) -> bool:
    is_cache = cls.__name__.endswith("Cache") and opener_of(cls) is None
    return cls in (list, tuple) or is_cache or is_tensor_class(cls) or is_module_class(cls)


class FirstTensor:
    """The first argument that is a tensor or, if none is, the first tensor inside one.

    Masks and weights come last, as far as their names tell.
    """

    def __init__(self, call: UserCall) -> None:
        direct = dict(call.arguments())
        named = sorted(
            argument_tensors(call),
            key=lambda pair: (bool(_NO_INPUT.search(pair[0])), pair[0] not in direct),
        )
        first = next(((name, x, host) for name, x in named if (host := host_tensor(x))), None)
        if first is None:
            raise TypeError("a check needs a tensor among the arguments, as in check(model, x)")
        self.name, self._tensor, host = first
        self.values, self._call = host.values, call

    def call_with(self, values: Array) -> UserCall:
        """The call with other values wherever this tensor is given, as in ``attend(x, x, x)``."""
        given = [list(self._call.args), dict(self._call.kwargs)]
        args, kwargs = _substituted(given, self._tensor, _like(self._tensor, values))
        return replace(self._call, args=args, kwargs=kwargs)


def _substituted(holder: Any, old: object, new: object) -> Any:
    """A copy of the containers that lead to `old`, with `new` in its place."""
    if holder is old:
        return new
    if is_module_class(type(holder)) or all(x is not old for _, x in leaves([("", holder)])):
        return holder
    if isinstance(holder, tuple):
        return getattr(holder, "_make", tuple)(_substituted(item, old, new) for item in holder)
    copied = copy.copy(holder)
    for key, item in items_of(holder):
        if (changed := _substituted(item, old, new)) is not item:
            put: Any = setitem if isinstance(holder, MutableMapping | list) else object.__setattr__
            put(copied, key, changed)
    return copied


def _like(tensor: Any, values: Array) -> object:
    """A new tensor of the same framework, dtype and device."""
    if isinstance(tensor, np.ndarray):
        return values.astype(tensor.dtype)
    if package_of(type(tensor)) in ("jax", "jaxlib"):
        return sys.modules["jax"].device_put(values.astype(tensor.dtype), tensor.sharding)
    made = sys.modules["torch"].tensor(values, device=tensor.device).to(tensor.dtype)
    return made.requires_grad_(tensor.requires_grad)

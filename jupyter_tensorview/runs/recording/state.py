"""The state that a caller holds: finds what a call has changed in it, and puts it back.

Writes into a torch tensor are not found here, but by whatever watches torch's ops.
"""

from __future__ import annotations

import random
import sys
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from operator import is_
from types import FunctionType, MethodType
from typing import Any, Literal

import numpy as np

from ...collections.containers import opener_of
from ...collections.leaves import MOST_VISITS, Named, items_of
from ...collections.objects import attributes_of, has_attributes, instance_dict, is_atom
from ...collections.paths import joined_path
from ...collections.torch_modules import is_module_class
from ...frames import Author, author_of
from ...tensors.readers.registry import is_tensor_class, package_of
from ...tensors.source import Array
from ..results import NotKept, PlainValue
from .calls import UserCall, variables_of
from .outputs import plain_value

#: numpy arrays are copied before the call, up to this many bytes in all.
MOST_COPIED = 2**28
#: An object that holds one of their objects is a service, which other threads may be changing.
_SERVICES = frozenset(("_thread", "threading", "_io", "socket", "queue", "asyncio"))
_OURS = __name__.partition(".")[0]
#: Marks, in a path, a variable of a function that the call may run.
_INSIDE = "_:"
_STORES = (OrderedDict, dict, list, deque, set)

_Kind = Literal["tensor", "module", "container", "object", "function", "generator", "value"]
Undo = Callable[[], object]


@dataclass
class Changes:
    #: Every tensor that the caller holds now.
    tensors: list[Named] = field(default_factory=list)
    #: The paths at which there was another tensor, or none.
    replaced: set[str] = field(default_factory=set)
    #: The ids of the numpy arrays that were written to.
    written: set[int] = field(default_factory=set)
    #: A removed item is None.
    values: list[tuple[str, PlainValue]] = field(default_factory=list)
    #: For the path of each item that was appended to a list, its path from the list's end.
    appended: dict[str, str] = field(default_factory=dict)

    def from_the_end(self, path: str) -> str:
        """``losses[-1]`` for ``losses[7]``, which is the same in every call that appends one."""
        ends = (position + 1 for position, letter in enumerate(path) if letter == "]")
        item = next((path[:end] for end in ends if path[:end] in self.appended), "")
        return self.appended.get(item, "") + path[len(item) :]


class HeldState:
    """What a call's function and arguments lead to, as it was when this was made."""

    def __init__(self, call: UserCall, module_paths: Mapping[int, str] = {}) -> None:
        """`module_paths` names torch modules by their ids."""
        self._call, self._module_paths = call, module_paths
        self._before = before = _Walk(call, module_paths)
        #: The paths of what was too large to copy or to walk.
        self.unwatched = [path for path in before.cut if not _is_private(path)]
        #: The paths of iterators, which cannot be put back.
        self.iterators = [p for p, x in before.values.items() if hasattr(type(x), "__next__")]
        self._arrays: dict[int, tuple[Array, Array]] = {}
        self._undo: list[Undo] = []
        room = MOST_COPIED
        for path, array in before.tensors.items():
            if isinstance(array, np.ndarray) and array.flags.writeable:
                if array.nbytes > room:
                    self.unwatched.append(path)
                elif id(array) not in self._arrays:
                    self._arrays[id(array)] = array, np.array(array)
                    room -= array.nbytes

    @property
    def tensors(self) -> list[Named]:
        return [*self._before.tensors.items()]

    def array_before(self, array: object) -> Array | None:
        return self._arrays.get(id(array), (None, None))[1]

    def changes(self) -> Changes:
        before = self._before
        now = _Walk(self._call, self._module_paths)
        replaced = {path for path, x in now.tensors.items() if before.tensors.get(path) is not x}
        found = Changes([*now.tensors.items()], replaced, {id(x) for x, _ in self._written()})
        for path, length in now.lengths.items():
            added = range(before.lengths.get(path, length), length)
            found.appended |= {f"{path}[{n}]": f"{path}[{n - length}]" for n in added}
        gone = [path for path in before.tensors if path not in now.tensors]
        paths = [*now.values, *before.values, *gone]
        if before.cut != now.cut:  # then an item may only seem to be new, or to be gone
            paths = [path for path in now.values if path in before.values]
        for path in dict.fromkeys(paths):
            old, new = before.values.get(path, before.tensors.get(path)), now.values.get(path)
            if old is not new and path not in now.filled and not _is_private(path):
                value = plain_value(new)
                is_same = path in before.values and repr(value) == repr(plain_value(old))
                if not (is_same or isinstance(value, NotKept)):
                    found.values.append((found.from_the_end(path), value))
        return found

    def prepare_to_restore(self) -> None:
        """Copies every container and the state of every random generator. Call it at once."""
        self._undo = [partial(random.setstate, random.getstate())]
        if "numpy.random" in sys.modules:
            self._undo.append(partial(np.random.set_state, np.random.get_state(legacy=False)))
        self._undo += [undo for holder in self._before.holders for undo in _undoing(holder)]

    def restore(self) -> None:
        for undo in self._undo:
            undo()
        for array, copy in self._written():
            np.copyto(array, copy)

    def _written(self) -> list[tuple[Array, Array]]:
        pairs = self._arrays.values()
        return [(x, copy) for x, copy in pairs if np.asarray(x).tobytes() != copy.tobytes()]


class _Walk:
    """Breadth first, so that each object is listed once and under its shortest path."""

    def __init__(self, call: UserCall, module_paths: Mapping[int, str]) -> None:
        self.tensors: dict[str, Any] = {}
        self.values: dict[str, Any] = {}
        self.holders: list[Any] = []
        self.lengths: dict[str, int] = {}
        self.cut: list[str] = []
        #: The paths that hold something other than a value.
        self.filled: set[str] = set()
        kind_of, room = cache(_kind_of), MOST_VISITS
        seen: set[int] = set()
        pending = deque([*call.arguments(), *call.captured()])
        if callable(call.function):
            pending.append(("_function", call.function))
        while pending:
            path, obj = pending.popleft()
            kind = kind_of(type(obj))
            if kind == "value":
                self.values[path] = obj
                continue
            self.filled.add(path)
            if kind == "tensor":
                self.tensors[path] = obj
            elif id(obj) not in seen:
                seen.add(id(obj))
                path = module_paths.get(id(obj), path)
                items = [*islice(_items(obj, kind), None if kind == "module" else room + 1)]
                if kind == "object" and any(package_of(type(x)) in _SERVICES for _, x in items):
                    continue
                if kind != "module" and len(items) > room:
                    self.cut.append(path)
                    continue
                room -= 0 if kind == "module" else len(items)
                self.holders.append(obj)
                if isinstance(obj, list | deque):
                    self.lengths[path] = len(items)
                pending += [(joined_path(path, key), item) for key, item in items]


def _kind_of(cls: type) -> _Kind:
    if is_tensor_class(cls):
        return "tensor"
    if is_module_class(cls):
        return "module"
    if cls in (FunctionType, MethodType):
        return "function"
    if opener_of(cls):
        return "container"
    if _is_generator(cls):
        return "generator"
    package = package_of(cls)
    is_closed = package in sys.stdlib_module_names or package == _OURS or hasattr(cls, "__next__")
    return "value" if is_closed or is_atom(cls) or not has_attributes(cls) else "object"


def _is_generator(cls: type) -> bool:
    is_named_so = cls.__name__ in ("Generator", "RandomState", "Random")
    return is_named_so and package_of(cls) in ("numpy", "torch", "random")


def _items(obj: Any, kind: _Kind) -> Iterator[tuple[object, Any]]:
    """What a user's function reaches counts as private to it."""
    if kind == "function":
        function = getattr(obj, "__func__", obj)
        yield f"{_INSIDE}self", getattr(obj, "__self__", None)
        yield "_wrapped", getattr(function, "__wrapped__", None)
        if _is_users(function):
            yield from ((_INSIDE + name, value) for name, value in variables_of(function))
    elif kind != "generator":
        yield from items_of(obj)
    if kind == "module":
        yield "_forward", getattr(type(obj), "forward", None)
        hooks = instance_dict(obj).get("_forward_hooks", {})
        yield from ((f"_hook{number}", hook) for number, hook in enumerate(hooks.values()))


def shown_name(path: str) -> str:
    """A function's variable goes by its own name, however the function was reached."""
    return path.rpartition(_INSIDE)[2]


def _is_users(function: Any) -> bool:
    return (
        type(function) is FunctionType and author_of(function.__code__.co_filename) is Author.USER
    )


def _is_private(path: str) -> bool:
    """A private number is mostly a cache or a flag that the first call sets."""
    return path.startswith("_") or "._" in path


def _undoing(holder: Any) -> Iterator[Undo]:
    """Functions that give a holder the contents that it has now."""
    function = holder.__func__ if type(holder) is MethodType else holder
    if _is_users(function):
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        for name, value in variables_of(function):
            if name in cells:
                yield partial(setattr, cells[name], "cell_contents", value)
            else:
                yield partial(function.__globals__.__setitem__, name, value)
    elif isinstance(holder, random.Random):
        yield partial(holder.setstate, holder.getstate())
    elif _is_generator(type(holder)):
        if hasattr(holder, "bit_generator"):
            yield partial(setattr, holder.bit_generator, "state", holder.bit_generator.state)
        else:
            yield partial(holder.set_state, holder.get_state())
    elif type(holder) not in (FunctionType, MethodType):
        own = instance_dict(holder) if has_attributes(type(holder)) else {}
        for store in (holder, own, *own.values()):
            if base := issubclass(type(store), _STORES) and _base_of(type(store)):
                yield partial(_refill, store, base, _contents(store, base))
        if hasattr(type(holder), "__slots__"):
            slots = ((name, x) for name, x in attributes_of(holder).items() if name not in own)
            yield from (partial(object.__setattr__, holder, name, x) for name, x in slots)


def _base_of(cls: type) -> Any:
    return next(base for base in _STORES if issubclass(cls, base))


def _contents(store: Any, base: Any) -> list[Any]:
    """Through the built-in class, since a subclass's methods may do anything."""
    if issubclass(base, dict):
        return [*base.keys(store), *base.values(store)]
    return [*base.__iter__(store)]


def _refill(store: Any, base: Any, old: list[Any]) -> None:
    now = _contents(store, base)
    if len(now) == len(old) and all(map(is_, now, old)):
        return
    base.clear(store)
    if issubclass(base, dict):
        for key, value in zip(old, old[len(old) // 2 :], strict=False):
            base.__setitem__(store, key, value)
    else:
        (base.update if base is set else base.extend)(store, old)

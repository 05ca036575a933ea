"""The state that a caller holds: finds what a call has changed in it, and puts it back.

Writes into a torch tensor are not found here, but by whatever watches torch's ops.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from types import FunctionType, MethodType
from typing import Any, Literal

import numpy as np

from ...collections.containers import opener_of
from ...collections.leaves import MOST_VISITS, Named, items_of
from ...collections.objects import has_attributes, is_atom
from ...collections.paths import joined_path
from ...collections.torch_modules import is_module_class, members_of
from ...frames import Author, author_of
from ...tensors.readers.registry import is_tensor_class, package_of
from ...tensors.source import Array
from ..results import NotKept, PlainValue
from .calls import UserCall, variables_of
from .holders import (
    ShallowCopy,
    copies_of_containers,
    copies_of_object,
    copy_of_variables,
    is_generator_class,
    rewinders_of,
)
from .outputs import plain_value

#: numpy arrays are copied before the call, up to this many bytes in all.
MOST_COPIED = 2**28
#: An object that holds one of their objects is a service, which other threads may be changing.
_SERVICES = frozenset(("_thread", "threading", "_io", "socket", "queue", "asyncio"))
_OURS = __name__.partition(".")[0]
#: Marks, in a path, a variable of a function that the call may run.
_INSIDE = "_:"
#: Up to these lengths, they have no items to list, and are compared by their text.
_TOLD_BY_TEXT: dict[type, int] = {set: MOST_VISITS, bytearray: MOST_VISITS, list: 0, dict: 0}
_MODULE_TABLES = ("_parameters", "_buffers", "_modules")
#: A library may add hooks in a first call, and note in an attribute that it has.
_HOOK_TABLES = ("_forward_hooks", "_forward_pre_hooks")
#: How the names of the attributes end that torch gives every module.
_MODULE_BOOKKEEPING = (*_MODULE_TABLES, "_hooks", "_with_kwargs", "_called", "_buffers_set")

_Kind = Literal["tensor", "module", "container", "object", "function", "generator", "value"]


@dataclass
class Changes:
    #: Every tensor that the caller holds now.
    tensors: list[Named] = field(default_factory=list)
    #: The paths that held another tensor before, each with that one, or with None.
    replaced: dict[str, Any] = field(default_factory=dict)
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
        self._copies = [copy for pair in before.holders for copy in _copies_of(*pair)]
        self._rewinders = [*rewinders_of(before.generators)]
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

    @property
    def modules(self) -> list[Named]:
        return self._before.modules

    def array_before(self, array: object) -> Array | None:
        return self._arrays.get(id(array), (None, None))[1]

    def changes(self) -> Changes:
        before = self._before
        written = {id(array) for array, _ in self._written()}
        if all(copy.is_current() for copy in self._copies):
            return Changes(self.tensors, written=written)
        now = _Walk(self._call, self._module_paths)
        olds = ((path, before.tensors.get(path)) for path in now.tensors)
        replaced = {path: old for path, old in olds if old is not now.tensors[path]}
        found = Changes([*now.tensors.items()], replaced, written)
        for path, length in now.lengths.items():
            added = range(before.lengths.get(path, 0 if path in before.values else length), length)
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

    def restore(self) -> None:
        for copy in self._copies:
            copy.restore()
        for rewind in self._rewinders:
            rewind()
        for array, old in self._written():
            np.copyto(array, old)

    def _written(self) -> list[tuple[Array, Array]]:
        pairs = self._arrays.values()
        return [(x, copy) for x, copy in pairs if np.asarray(x).tobytes() != copy.tobytes()]


class _Walk:
    """Breadth first, so that each object is listed once and under its shortest path."""

    def __init__(self, call: UserCall, module_paths: Mapping[int, str]) -> None:
        self.tensors: dict[str, Any] = {}
        self.values: dict[str, Any] = {}
        self.holders: list[tuple[Any, _Kind]] = []
        self.modules: list[Named] = []
        self.generators: list[Any] = []
        self.lengths: dict[str, int] = {}
        self.cut: list[str] = []
        #: The paths that hold something other than a value.
        self.filled: set[str] = set()
        kind_of: Callable[[type], _Kind] = cache(_kind_of)
        room = MOST_VISITS
        seen: set[int] = set()
        pending = deque([*call.arguments(), *call.captured()])
        if callable(call.function):
            pending.append(("_function", call.function))
        while pending:
            path, obj = pending.popleft()
            kind = kind_of(type(obj))
            if type(obj) in _TOLD_BY_TEXT and len(obj) <= _TOLD_BY_TEXT[type(obj)]:
                self.values[path] = plain_value(obj) if obj else repr(obj)
                self.holders.append((obj, "container"))
                continue
            if kind == "value":
                self.values[path] = obj
                continue
            self.filled.add(path)
            if kind == "tensor":
                self.tensors[path] = obj
            elif kind == "generator":
                self.generators.append(obj)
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
                self.holders.append((obj, kind))
                if kind == "module":
                    self.modules.append((shown_name(path), obj))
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
    if is_generator_class(cls):
        return "generator"
    package = package_of(cls)
    is_closed = package in sys.stdlib_module_names or package == _OURS or hasattr(cls, "__next__")
    return "value" if is_closed or is_atom(cls) or not has_attributes(cls) else "object"


def _items(obj: Any, kind: _Kind) -> Iterator[tuple[object, Any]]:
    """What a user's function reaches counts as private to it."""
    if kind == "function":
        function = getattr(obj, "__func__", obj)
        yield f"{_INSIDE}self", getattr(obj, "__self__", None)
        yield "_wrapped", getattr(function, "__wrapped__", None)
        if _is_users(function):
            yield from ((_INSIDE + name, value) for name, value in variables_of(function))
    elif kind == "module":
        own = vars(obj)
        yield from members_of(own)[0].items()
        for name, value in own.items():
            if name[:1] != "_" or not (value is None or name.endswith(_MODULE_BOOKKEEPING)):
                yield name, value
        yield "_forward", getattr(type(obj), "forward", None)
        hooks = own.get("_forward_hooks", {})
        yield from ((f"_hook{number}", hook) for number, hook in enumerate(hooks.values()))
    else:
        yield from items_of(obj)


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


def _copies_of(obj: Any, kind: _Kind) -> Iterable[ShallowCopy]:
    if kind == "function":
        function = getattr(obj, "__func__", obj)
        return [copy_of_variables(function)] if _is_users(function) else []
    if kind == "module":
        own = vars(obj)
        return copies_of_containers((own, *map(own.get, (*_MODULE_TABLES, *_HOOK_TABLES))))
    return copies_of_object(obj)

"""Reads a pickle without running any code that it names.

Plain containers and numpy's values are built here. Any other class or function is replaced by a
stand-in that only notes what it was given, and ends as an `UnreadValue`.
"""

from __future__ import annotations

import pickle
import re
from argparse import Namespace
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import SimpleNamespace
from typing import IO, Any

import numpy as np

from ...comparison.stored import UnreadValue
from ..contents import unread_value
from ..stored import StoredTensor

#: Numbers and text. An array of objects, or of records that may hold them, is not built.
_PLAIN_DTYPE = re.compile(r"[biufcSU]\d+")
#: The modules that were renamed by Python 3 and by numpy 2.
_RENAMED = {
    "__builtin__": "builtins",
    "numpy._core.multiarray": "numpy.core.multiarray",
    "numpy._core.numeric": "numpy.core.numeric",
}


class Pickled:
    """An object that is not built. It keeps the arguments, state and items that it is given."""

    name = "object"

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        made = object.__new__(cls)
        vars(made)["given"] = [args, kwargs]
        return made

    def _note(self, *given: Any) -> None:
        vars(self)["given"].append(given)

    __setstate__ = __setitem__ = append = extend = add = _note

    def __call__(self, *args: Any) -> Any:
        return type(self)(self, *args)


def pickled(name: str) -> type[Pickled]:
    return type("Pickled", (Pickled,), {"name": name})


def _dtype(record: Pickled) -> np.dtype[Any] | None:
    """numpy's own ``__setstate__`` would trust the flags that the file gives."""
    (code, *_), _, (state,) = vars(record)["given"]
    return np.dtype(state[1] + code) if _PLAIN_DTYPE.fullmatch(code) else None


def _scalar(record: Pickled, data: Any) -> object:
    dtype = _dtype(record)
    if dtype is None:
        return pickled("numpy.generic")(record, data)
    return np.frombuffer(data, dtype)[0] if dtype.itemsize else dtype.type()


def _array(data: Any, record: Pickled, shape: Any, order: Any = "C", *_: Any) -> object:
    dtype = _dtype(record)
    if dtype is None or order not in ("C", "F"):
        return pickled("numpy.ndarray")(data, record, shape, order)
    return np.frombuffer(bytearray(data), dtype).reshape(shape, order=order)


_BUILT: dict[str, Callable[..., object]] = {
    "_codecs.encode": lambda text, encoding: text.encode("latin1"),
    "argparse.Namespace": Namespace,
    "builtins.bytearray": lambda data=b"": bytearray(memoryview(data)),
    "builtins.bytes": lambda: b"",
    "builtins.complex": complex,
    "builtins.frozenset": frozenset,
    "builtins.set": set,
    "builtins.slice": slice,
    "collections.Counter": Counter,
    "collections.OrderedDict": OrderedDict,
    "collections.defaultdict": lambda factory=None: {},
    "collections.deque": deque,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _array,
    "types.SimpleNamespace": SimpleNamespace,
}


class InertUnpickler(pickle.Unpickler):
    """`built` adds to the functions that are really called, by their dotted names."""

    def __init__(self, stream: IO[bytes], built: Mapping[str, Callable[..., object]]) -> None:
        super().__init__(stream, encoding="utf-8")
        self._built = {**_BUILT, **built}

    def find_class(self, module: str, name: str) -> Any:
        dotted = f"{_RENAMED.get(module, module)}.{name}"
        build = self._built.get(dotted)
        if build is None:
            return pickled(dotted)
        # A new class each time, since a pickle can set the attributes of what it names.
        return type("Built", (), {"name": dotted, "__new__": lambda _, *args: build(*args)})


class Finisher:
    """Turns what was unpickled into the values that a user gets."""

    def __init__(self, constant: Callable[[Any], object]) -> None:
        #: Gives the value of a name or a record that the format knows, such as a dtype, or None.
        self._constant = constant
        self._done: dict[int, object] = {}
        self.unread: list[UnreadValue] = []

    def finish(self, value: Any) -> Any:
        if id(value) not in self._done:
            self._done[id(value)] = self._finished(value)
        return self._done[id(value)]

    def _finished(self, value: Any) -> object:
        cls = type(value)
        if cls in (dict, OrderedDict):
            done: dict[Any, Any] = {}
            self._done[id(value)] = done
            done.update((self.finish(key), self.finish(item)) for key, item in value.items())
            return done
        if cls in (list, tuple, set, frozenset, deque):
            return cls(map(self.finish, value))
        if cls in (Namespace, SimpleNamespace):
            return cls(**self.finish(vars(value)))
        if (known := self._constant(value)) is not None:
            return known
        if isinstance(value, Pickled) and value.name == "numpy.core.multiarray._reconstruct":
            _, shape, dtype, is_fortran, data = vars(value)["given"][-1][0]
            value = _array(data, dtype, shape, "F" if is_fortran else "C")
        elif isinstance(value, Pickled) and value.name == "numpy.dtype":
            value = value if (dtype := _dtype(value)) is None else dtype
        if not isinstance(value, Pickled | type):
            return value
        name = str(getattr(value, "name", ""))
        self.unread.append(unread_value(f"a pickled {name}", partial(_spelled, value)))
        return self.unread[-1]


def _spelled(root: object) -> Iterator[bytes]:
    """All that a pickle says of a value, with the bytes of the tensors inside it."""
    numbers: dict[int, int] = {}
    pending: list[Any] = [root]
    while pending:
        value = pending.pop()
        if isinstance(value, StoredTensor):
            yield from value._spelled()
        elif isinstance(value, np.ndarray):
            yield repr((value.dtype, value.shape)).encode() + value.tobytes()
        elif isinstance(value, type):
            yield ascii(getattr(value, "name", "")).encode()
        elif (inside := _inside(value)) is None:
            yield ascii(value).encode() + b","
        elif id(value) in numbers and not isinstance(value, tuple):
            yield b"#%d," % numbers[id(value)]
        else:
            numbers.setdefault(id(value), len(numbers))
            yield b"%b %d(" % (type(value).__name__.encode(), len(inside))
            pending += reversed(inside)


def _inside(value: Any) -> list[Any] | None:
    if isinstance(value, Pickled):
        return [type(value), *vars(value)["given"]]
    if isinstance(value, Namespace | SimpleNamespace):
        return [vars(value)]
    if isinstance(value, dict):
        return [*value, *value.values()]
    return list(value) if isinstance(value, list | tuple | deque | set | frozenset) else None

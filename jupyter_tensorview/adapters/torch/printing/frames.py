"""Dynamo's frames and variables. Every private name of the compiler that we rely on is here.

Dynamo wraps a value, and guards on it, when it is first used, and nearly any question to a
variable is a use: even `isinstance`. So nothing here asks one before `settled`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch

from ..compat.tensors import private

_FEATURE = "printing under torch.compile"


def dynamo(name: str) -> Any:
    return private(f"torch._dynamo.{name}", _FEATURE)


comptime = dynamo("comptime:comptime")
_TRANSLATOR = "comptime:ComptimeContext._i_will_not_complain_if_bc_breaks_InstructionTranslator"


def caller(context: Any) -> Any:
    """The frame that called `at_compile_time`."""
    return dynamo(_TRANSLATOR)(context).parent


def outwards(frame: Any) -> Iterator[Any]:
    """A frame, and those that it is inlined into."""
    while frame is not None:
        yield frame
        frame = frame.parent


def is_kind(variable: Any, name: str) -> bool:
    """Whether a variable is of one of Dynamo's classes."""
    return any(cls.__name__ == name for cls in type(variable).__mro__)


@dataclass(frozen=True)
class Unread:
    """A value from outside that the compiler has not looked at."""

    value: object


def locals_of(frame: Any) -> dict[str, Any]:
    """A frame's variables, with the arguments that Dynamo drops since they are never read."""
    deleted = {each.argval for each in frame.instructions if each.opname == "DELETE_FAST"}
    passed = frame.f_locals if frame.parent is None else {}
    unread = {name: Unread(value) for name, value in passed.items() if name not in deleted}
    return {**unread, **frame.symbolic_locals}


def settled(variable: Any, frame: Any) -> Any:
    """The variable behind a lazy one or a cell. `Unread` or None (unbound) where there is none."""
    if is_kind(variable, "LazyVariableTracker"):
        if not variable.is_realized():
            value = variable.peek_value()
            # A symbolic size in an f-string is lazy too, and its repr would guard on the size.
            held = getattr(value, "sym_node_var", None) if _is_dynamo_class(type(value)) else None
            return Unread(value) if held is None else held
        variable = variable.unwrap()
    if is_kind(variable, "CellVariable"):
        written = frame.output.side_effects.store_attr_mutations.get(variable, {})
        return settled(written.get("cell_contents", variable.pre_existing_contents), frame)
    unbound = is_kind(variable, "NullVariable") or is_kind(variable, "DeletedVariable")
    return None if unbound else variable


def _is_dynamo_class(cls: type) -> bool:
    return cls.__module__.startswith("torch._dynamo")


def example_of(variable: Any) -> Any:
    """The fake tensor or the symbolic number that stands for a value in the graph."""
    if is_kind(variable, "SymNodeVariable"):
        return variable.sym_num
    return variable.proxy.node.meta["example_value"]


def contents(variable: Any) -> tuple[Callable[[Sequence[Any]], Any], Sequence[Any]] | None:
    """For a container, a function that builds one like it, and the variables to build it from."""
    base = vars(variable).get("_base_vt")  # a subclass of tuple, list or dict
    if base is not None and (found := contents(base)):
        cls = type(variable.value)
        return (cls._make, found[1]) if hasattr(cls, "_make") else found
    if is_kind(variable, "ConstDictVariable") and not is_kind(variable, "SetVariable"):
        pairs = [part for key, item in variable.items.items() for part in (key.vt, item)]
        return lambda parts: dict(zip(parts[::2], parts[1::2], strict=True)), pairs
    for name, build in (("Size", torch.Size), ("Tuple", tuple), ("List", list), ("Deque", list)):
        if is_kind(variable, f"{name}Variable"):
            return build, variable.items
    return None


def attributes(variable: Any, frame: Any) -> dict[str, Any]:
    """The attributes that the traced code has set on an object."""
    return dict(frame.output.side_effects.store_attr_mutations.get(variable, {}))


_shown: WeakKeyDictionary[Any, dict[int, Counter[object]]] = WeakKeyDictionary()


def is_repeat(output: object) -> bool:
    """Dynamo starts over when it meets a graph break: has an earlier attempt got this far?"""
    compilation = private("torch._guards:CompileContext.try_get", _FEATURE)()
    if compilation is None:
        return False
    attempts = _shown.setdefault(compilation, {})
    now = attempts.setdefault(compilation.attempt, Counter())
    now[output] += 1
    return any(other[output] >= now[output] for other in attempts.values() if other is not now)

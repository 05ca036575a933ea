"""Dynamo's frames and variables, for printing under `torch.compile`. All of it is private.

Dynamo installs a guard when a lazy variable is first used, and even `isinstance` is a use. To add
no guard, pass a variable through `resolve_variable` before anything else here.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch

from .lookup import private

_FEATURE = "printing under torch.compile"


def _dynamo(name: str) -> Any:
    return private(f"torch._dynamo.{name}", _FEATURE)


comptime = _dynamo("comptime:comptime")
_TRANSLATOR = "comptime:ComptimeContext._i_will_not_complain_if_bc_breaks_InstructionTranslator"


def caller(context: Any) -> Any:
    """The frame that called `at_compile_time`."""
    return parent_of(_dynamo(_TRANSLATOR)(context))


def parent_of(frame: Any) -> Any:
    """The frame that this one is inlined into, or None. In torch 2.6 the outermost has no field."""
    return getattr(frame, "parent", None)


def enclosing_frames(frame: Any) -> Iterator[Any]:
    """A frame, and those that it is inlined into."""
    while frame is not None:
        yield frame
        frame = parent_of(frame)


def is_kind(variable: Any, name: str) -> bool:
    """Whether a variable is of one of Dynamo's classes."""
    return any(cls.__name__ == name for cls in type(variable).__mro__)


@dataclass(frozen=True)
class UntracedValue:
    """An input of the frame that the compiler has not used yet."""

    value: object


def locals_of(frame: Any) -> dict[str, Any]:
    """A frame's variables, with the arguments that Dynamo drops since they are never read."""
    deleted = {each.argval for each in frame.instructions if each.opname == "DELETE_FAST"}
    passed = frame.f_locals if parent_of(frame) is None else {}
    unread = {name: UntracedValue(value) for name, value in passed.items() if name not in deleted}
    return {**unread, **frame.symbolic_locals}


def resolve_variable(variable: Any, frame: Any) -> Any:
    """The variable behind a lazy one or a cell, an `UntracedValue`, or None if it is unbound."""
    if is_kind(variable, "LazyVariableTracker"):
        if not variable.is_realized():
            value = variable.peek_value()
            # A symbolic size in an f-string is lazy too, and its repr would guard on the size.
            held = getattr(value, "sym_node_var", None) if _is_dynamo_class(type(value)) else None
            return UntracedValue(value) if held is None else held
        variable = variable.unwrap()
    if is_kind(variable, "CellVariable"):
        written = frame.output.side_effects.store_attr_mutations.get(variable, {})
        return resolve_variable(written.get("cell_contents", variable.pre_existing_contents), frame)
    unbound = is_kind(variable, "NullVariable") or is_kind(variable, "DeletedVariable")
    return None if unbound else variable


def _is_dynamo_class(cls: type) -> bool:
    return cls.__module__.startswith("torch._dynamo")


def example_of(variable: Any) -> Any:
    """The fake tensor or the symbolic number that stands for a value in the graph."""
    if is_kind(variable, "SymNodeVariable"):
        return variable.sym_num
    return variable.proxy.node.meta["example_value"]


def container_parts(variable: Any) -> tuple[Callable[[Sequence[Any]], Any], Sequence[Any]] | None:
    """For a container, a function that builds one like it, and the variables to build it from."""
    base = vars(variable).get("_base_vt")  # a subclass of tuple, list or dict
    if base is not None and (found := container_parts(base)):
        cls = type(variable.value)
        return (cls._make, found[1]) if hasattr(cls, "_make") else found
    if hasattr(vars(variable).get("tuple_cls"), "_make"):  # a named tuple, in older releases
        return variable.tuple_cls._make, variable.items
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


def format_string_parts(variable: Any) -> tuple[str, Sequence[Any], dict[str, Any]]:
    """The pattern of an f-string, and its positional and named arguments."""
    return variable.format_string, variable.sym_args, variable.sym_kwargs


def set_members(variable: Any) -> list[Any]:
    return [key.vt for key in variable.items]


def constant_variable(value: object) -> Any:
    return _dynamo("variables:ConstantVariable").create(value)


def list_variable(items: list[Any]) -> Any:
    return _dynamo("variables:ListVariable")(items)


def add_call(frame: Any, function: Any, *args: Any, **keywords: Any) -> Any:
    """Adds a call of a torch function to the graph. Its arguments and result are variables."""
    variable = _dynamo("variables:TorchInGraphFunctionVariable")(function)
    return variable.call_function(frame, list(args), keywords)


def guard_identity(variable: Any) -> None:
    """Has the function compiled again if this input is ever another object."""
    guard = variable.source.make_guard(_dynamo("guards:GuardBuilder").ID_MATCH)
    _dynamo("guards:install_guard")(guard)


def never_compile_alone(frame: Any) -> None:
    """Stops Dynamo from compiling this function by itself. It can still be inlined."""
    _dynamo("eval_frame:skip_code")(frame.f_code)


def is_exporting(frame: Any) -> bool:
    # torch 2.6 has only the first flag.
    return frame.export or getattr(torch.compiler, "is_exporting", bool)()


def enclosing_operators(frame: Any) -> list[str]:
    """The names of the higher-order operators, such as `cond`, whose bodies are being traced."""
    return [str(target) for _, target in frame.output.current_tracer.source_fn_stack]


_shown: WeakKeyDictionary[Any, dict[int, Counter[object]]] = WeakKeyDictionary()


def is_repeat(output: object) -> bool:
    """Whether an earlier attempt printed this. Dynamo starts a frame again at a graph break."""
    compilation = private("torch._guards:CompileContext.try_get", _FEATURE)()
    if compilation is None:
        return False
    attempts = _shown.setdefault(compilation, {})
    now = attempts.setdefault(compilation.attempt, Counter())
    now[output] += 1
    return any(other[output] >= now[output] for other in attempts.values() if other is not now)

"""Describes the locals and the value stack of a frame that is being compiled, adding no guard."""

from __future__ import annotations

import enum
import re
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, Literal

import numpy as np
import torch

from ..compat.torch import dynamo
from ..compat.torch.dynamo import UntracedValue, example_of, is_kind, resolve_variable
from ..compat.torch.tensors import inert
from ..document.report import Report
from ..document.words import format_shape
from .frame_display import Slot, frame_report

_MOST_SLOTS = 200
_MOST_ITEMS = 8
_DEEPEST = 3
#: The locals of comprehensions, and of the functions that Dynamo writes to resume after a break.
_GENERATED_NAME = re.compile(r"\.|__")
_RESUMED = re.compile(r"(?:torch_dynamo_resume_in_)+(.+?)(?:_at_\d+)+")
_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)
#: Values whose repr is short and runs none of the user's code.
_READABLE = (type(None), type(...), bool, float, complex, range, torch.dtype, torch.device)
_NAMED = (FunctionType, BuiltinFunctionType, MethodType, ModuleType, type)


def describe_frame(context: Any, part: Literal["locals", "stack"]) -> Report | None:
    """The frame that called `print_locals` or `print_stack`. None if it was already printed."""
    frame = dynamo.parent_of(dynamo.caller(context))
    if frame is None:  # ours was called from code that is not being compiled
        return None
    if part == "locals":
        variables = [
            pair for pair in dynamo.locals_of(frame).items() if not _GENERATED_NAME.match(pair[0])
        ]
    else:
        frames = reversed(list(dynamo.enclosing_frames(frame)))
        variables = [(_function_name(f), variable) for f in frames for variable in f.stack]
    bound = [
        (name, v) for name, lazy in variables if (v := resolve_variable(lazy, frame)) is not None
    ]
    with inert():
        slots = tuple(_slot(name, variable, frame) for name, variable in bound[:_MOST_SLOTS])
    report = frame_report(part, _function_name(frame), frame.lineno, slots, len(bound) - len(slots))
    return None if dynamo.is_repeat((part, frame.f_code, frame.lineno)) else report


def _function_name(frame: Any) -> str:
    return _RESUMED.sub(r"\1", frame.f_code.co_name)


def _slot(name: str, variable: Any, frame: Any) -> Slot:
    value = _stand_in(variable, frame, _DEEPEST)
    text, unread = _SafeRepr().repr(value), isinstance(variable, UntracedValue)
    if not isinstance(value, torch.Tensor):
        type_name = value.type_name if isinstance(value, _Opaque) else type(value).__name__
        return Slot(name, text, type_name, unread=unread)
    facts = (str(value.dtype).removeprefix("torch."), str(value.device), *_autograd(value))
    return Slot(name, text, "Tensor", _shape(value), facts, unread)


@dataclass(frozen=True)
class _Opaque:
    type_name: str
    text: str = ""


def _stand_in(variable: Any, frame: Any, depth: int) -> object:
    """A plain Python stand-in for a resolved variable, to take a repr of."""
    if variable is None or isinstance(variable, UntracedValue):
        return variable and variable.value
    if is_kind(variable, "NumpyNdarrayVariable"):
        return _Opaque("ndarray", _array(example_of(variable)))
    if is_kind(variable, "TensorVariable") or is_kind(variable, "SymNodeVariable"):
        return example_of(variable)
    if found := dynamo.container_parts(variable):
        build, parts = found
        if depth < 0:
            return _Opaque("list", "...")
        return build([_stand_in(resolve_variable(part, frame), frame, depth - 1) for part in parts])
    if is_kind(variable, "StringFormatVariable"):
        return _Opaque("str", "<str, formatted at run time>")
    if is_kind(variable, "RangeVariable") or is_kind(variable, "SliceVariable"):
        name = "range" if is_kind(variable, "RangeVariable") else "slice"
        bounds = tuple(
            _stand_in(resolve_variable(part, frame), frame, depth) for part in variable.items
        )
        return _Opaque(name, name + _SafeRepr().repr(bounds))
    if is_kind(variable, "SetVariable"):
        return {
            _stand_in(resolve_variable(key, frame), frame, 0)
            for key in dynamo.set_members(variable)
        }
    if is_kind(variable, "NestedUserFunctionVariable"):
        return _Opaque("function", f"<function {variable.get_code().co_name}>")
    for field in ("value", "fn"):
        if field in vars(variable):
            return vars(variable)[field]
    name = type(variable).__name__.removesuffix("Variable")
    return _Opaque(name, f"<{name}>")


def _shape(tensor: Any) -> tuple[int | str, ...] | None:
    if (tensor.is_nested and tensor.layout == torch.strided) or torch.nn.parameter.is_lazy(tensor):
        return None
    return tuple(size if isinstance(size, int) else str(size) for size in tensor.shape)


def _array(array: Any) -> str:
    dtype = str(array.dtype).removeprefix("torch.")
    return f"array(..., shape={format_shape(array.shape)}, dtype={dtype})"


def _autograd(tensor: Any) -> list[str]:
    if not tensor.requires_grad:
        return []
    try:
        made_by = tensor.grad_fn
    except RuntimeError:  # a view made under no_grad, whose base has since changed
        made_by = None
    return [f"grad_fn=<{type(made_by).__name__}>" if made_by else "requires_grad=True"]


def _tensor(tensor: Any) -> str:
    """As a fake tensor's repr, which may itself guard on a size."""
    shape = _shape(tensor)
    parts = ["..."] if tensor.device.type == "cpu" else ["...", f"device='{tensor.device}'"]
    parts.append(f"size={format_shape(shape)}")
    if tensor.dtype != torch.get_default_dtype():
        parts.append(f"dtype={tensor.dtype}")
    return f"FakeTensor({', '.join(parts + _autograd(tensor))})"


class _SafeRepr(reprlib.Repr):
    """A bounded repr that never calls the user's own."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring = _DEEPEST, 80

    def repr1(self, x: Any, level: int) -> str:
        cls = type(x)
        if cls is _Opaque:
            return str(x.text)
        if issubclass(cls, torch.Tensor):
            return _tensor(x)
        if issubclass(cls, np.ndarray):
            return _array(x)
        if issubclass(cls, enum.Enum):
            return f"{cls.__name__}.{x.name}"
        if cls in _READABLE or cls in _SYMBOLS or issubclass(cls, np.number):
            return str(x) if cls is not torch.device else repr(x)
        if issubclass(cls, _NAMED):
            kind = (
                "class" if issubclass(cls, type) else "module" if cls is ModuleType else "function"
            )
            return f"<{kind} {getattr(x, '__name__', '')}>"
        if issubclass(cls, list | tuple | dict):
            return self._container(x, level)
        return super().repr1(x, level) if cls in (int, str, set, frozenset) else f"<{cls.__name__}>"

    def _container(self, x: Any, level: int) -> str:
        def text(item: object) -> str:
            return self.repr1(item, level - 1)

        items: Iterable[str] = map(text, x)
        opening, closing = (
            ("[", "]") if isinstance(x, list) else ("(", ",)" if len(x) == 1 else ")")
        )
        if isinstance(x, dict):
            items, opening, closing = (f"{text(k)}: {text(v)}" for k, v in x.items()), "{", "}"
        elif isinstance(x, torch.Size):
            opening, closing = "torch.Size([", "])"
        elif hasattr(x, "_fields"):
            items = (f"{name}={text(item)}" for name, item in zip(x._fields, x, strict=False))
            opening, closing = f"{type(x).__name__}(", ")"
        shown = list(islice(items, _MOST_ITEMS if level > 0 else 0))
        if len(shown) < len(x):
            shown.append(f"... {len(x) - len(shown)} more")
        return opening + ", ".join(shown) + closing

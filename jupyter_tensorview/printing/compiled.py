"""Puts a call of a Python function into the graph that `torch.compile` is building."""

from __future__ import annotations

import re
import warnings
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ..compat.torch import dynamo
from ..compat.torch.dynamo import example_of, is_kind
from ..compat.torch.printing import register_ordered_effect
from .operators import callback_of, library, number_of

#: Rebuilds one argument from the tensors that the graph passes at a call.
ArgumentBuilder = Callable[[Sequence[Any]], Any]

_CONTROL_FLOW = re.compile(r"(?<![a-z])(cond|while_loop|scan|map)(?![a-z])")
_NUMBER_DTYPES = {
    torch.SymInt: torch.int64,
    torch.SymFloat: torch.float64,
    torch.SymBool: torch.bool,
}


def _run(number: int, tensors: list[Any]) -> None:
    callback_of(number)(tensors)


def _batched(info: Any, axes: Any, number: int, tensors: list[Any]) -> tuple[None, None]:
    batch_first = (
        t if a is None else t.movedim(a, 0) for t, a in zip(tensors, axes[1], strict=True)
    )
    torch.ops.tensorview.call(number, list(batch_first))
    return None, None


library().define("call(int number, Tensor[] tensors) -> ()")
library().impl("call", _run, "CompositeExplicitAutograd")
library().impl("call", torch.library.fallthrough_kernel, "Autograd")
torch.library.register_fake("tensorview::call", lambda number, tensors: None, lib=library())
torch.library.register_vmap("tensorview::call", _batched, lib=library())
# Without an effect, a call that returns nothing is dead code.
register_ordered_effect("tensorview", "call", library())


def call_at_run_time(function: Callable[..., None], context: Any, names: Sequence[str]) -> None:
    """Has each run of the graph call `function`, with these locals of the frame being traced."""
    frame = dynamo.caller(context)
    # Called from uncompiled code, that frame would be compiled alone for each kind of argument.
    dynamo.never_compile_alone(frame)
    arguments = _Arguments(frame)
    builders = [arguments.builder(frame.symbolic_locals[name]) for name in names]

    def call(tensors: Sequence[Any]) -> None:
        function(*(build(tensors) for build in builders))

    examples = [example_of(tensor) for tensor in arguments.tensors]
    if dynamo.is_exporting(frame):
        # An exported graph outlives this process, so it can call nothing here.
        user = dynamo.parent_of(frame)
        if not dynamo.is_repeat(user and (user.f_code, user.lineno)):
            call(examples)
        return
    _warn_if_dropped(frame)
    number = dynamo.constant_variable(number_of(call))
    dynamo.add_call(
        frame, torch.ops.tensorview.call, number, dynamo.list_variable(arguments.tensors)
    )


def _warn_if_dropped(frame: Any) -> None:
    for operator in dynamo.enclosing_operators(frame):
        if found := _CONTROL_FLOW.search(operator):
            message = (
                f"tv.print inside the body of a {found[0]} prints only with backend='eager': "
                "torch's other backends drop effects there"
            )
            user = dynamo.parent_of(frame) or frame
            warnings.warn_explicit(message, UserWarning, user.f_code.co_filename, user.lineno)


@dataclass
class _Arguments:
    """Splits traced arguments into tensors for the graph, and functions that rebuild them."""

    frame: Any
    tensors: list[Any] = field(default_factory=list)
    _open: set[int] = field(default_factory=set)

    def builder(self, variable: Any) -> ArgumentBuilder:
        variable = variable.realize()
        if id(variable) in self._open:
            return lambda tensors: "…"
        self._open.add(id(variable))
        builder = self._builder(variable)
        self._open.remove(id(variable))
        return builder

    def _builder(self, variable: Any) -> ArgumentBuilder:
        if is_kind(variable, "TensorVariable") or is_kind(variable, "SymNodeVariable"):
            return self._in_graph(variable)
        if found := dynamo.container_parts(variable):
            build, parts = found[0], [self.builder(part) for part in found[1]]
            return lambda tensors: build([part(tensors) for part in parts])
        if is_kind(variable, "StringFormatVariable"):
            pattern, positional, keywords = dynamo.format_string_parts(variable)
            args = [self.builder(arg) for arg in positional]
            named = {name: self.builder(arg) for name, arg in keywords.items()}
            return lambda tensors: pattern.format(
                *(arg(tensors) for arg in args), **{n: arg(tensors) for n, arg in named.items()}
            )
        if is_kind(variable, "UserDefinedObjectVariable"):
            return self._object(variable)
        known = variable.is_python_constant()
        value = variable.as_python_constant() if known else f"<{variable.python_type_name()}>"
        return lambda tensors: value

    def _in_graph(self, variable: Any) -> ArgumentBuilder:
        example, position = example_of(variable), len(self.tensors)
        if type(example) in _NUMBER_DTYPES:
            dtype = dynamo.constant_variable(_NUMBER_DTYPES[type(example)])
            self.tensors.append(
                dynamo.add_call(self.frame, torch.scalar_tensor, variable, dtype=dtype)
            )
            return lambda tensors: _number(tensors[position])
        if not isinstance(example, torch.Tensor):
            return lambda tensors: example
        if hasattr(example, "__tensor_flatten__"):
            # A subclass dispatches operators itself, and knows nothing of ours.
            note = f"<{type(example).__name__} of shape {tuple(example.shape)}, values not shown>"
            return lambda tensors: note
        self.tensors.append(variable)
        if is_kind(variable, "NumpyNdarrayVariable"):
            return lambda tensors: _numpy(tensors[position])
        return lambda tensors: tensors[position]

    def _object(self, variable: Any) -> ArgumentBuilder:
        if variable.source is None:
            # It is made by the traced code, so it does not exist while the graph runs.
            fields = {
                n: self.builder(v) for n, v in dynamo.attributes(variable, self.frame).items()
            }
            return lambda tensors: {name: part(tensors) for name, part in fields.items()}
        dynamo.guard_identity(variable)
        value = variable.value
        if not type(value).__weakrefoffset__:
            return lambda tensors: value
        handle = weakref.ref(value)
        return lambda tensors: handle()


def _is_fake(tensor: Any) -> bool:
    return type(tensor) is not torch.Tensor


def _number(tensor: Any) -> Any:
    return tensor if _is_fake(tensor) else tensor.item()


def _numpy(tensor: Any) -> Any:
    return tensor if _is_fake(tensor) else tensor.numpy(force=True)

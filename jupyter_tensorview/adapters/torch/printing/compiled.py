"""Puts a call of a Python function into the graph that `torch.compile` is building."""

from __future__ import annotations

import re
import warnings
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ..compat.tensors import private
from .frames import attributes, caller, contents, dynamo, example_of, is_kind, is_repeat
from .operators import callback_of, library, number_of

#: Makes one argument anew, from the tensors that the graph passes at a call.
Recipe = Callable[[Sequence[Any]], Any]

_FEATURE = "tv.print under torch.compile"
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


_ordered = private("torch._library.effects:EffectType.ORDERED", _FEATURE)
_register_effect = private("torch.library:_register_effectful_op", _FEATURE)
library().define("call(int number, Tensor[] tensors) -> ()")
library().impl("call", _run, "CompositeExplicitAutograd")
library().impl("call", torch.library.fallthrough_kernel, "Autograd")
torch.library.register_fake("tensorview::call", lambda number, tensors: None, lib=library())
torch.library.register_vmap("tensorview::call", _batched, lib=library())
# Without an effect, a call that returns nothing is dead code.
_register_effect("tensorview::call", _ordered, lib=library())


def call_later(function: Callable[..., None], context: Any, names: Sequence[str]) -> None:
    """Has each run of the graph call `function`, with these locals of the frame being traced."""
    frame = caller(context)
    # Called from uncompiled code, that frame would be compiled alone for each kind of argument.
    dynamo("eval_frame:skip_code")(frame.f_code)
    staging = _Staging(frame)
    recipes = [staging.recipe(frame.symbolic_locals[name]) for name in names]

    def call(tensors: Sequence[Any]) -> None:
        function(*(recipe(tensors) for recipe in recipes))

    examples = [example_of(tensor) for tensor in staging.tensors]
    if frame.export or torch.compiler.is_exporting():
        # An exported graph outlives this process, so it can call nothing here.
        if not is_repeat((frame.parent.f_code, frame.parent.lineno) if frame.parent else None):
            call(examples)
        return
    _warn_if_dropped(frame)
    number = dynamo("variables:ConstantVariable").create(number_of(call))
    staging.call(
        torch.ops.tensorview.call, number, dynamo("variables:ListVariable")(staging.tensors)
    )


def _warn_if_dropped(frame: Any) -> None:
    tracer = frame.output.current_tracer
    while tracer is not None:
        if found := _CONTROL_FLOW.search(str(tracer.source_target)):
            message = (
                f"tv.print inside the body of a {found[0]} prints only with backend='eager': "
                "torch's other backends drop effects there"
            )
            user = frame.parent or frame
            warnings.warn_explicit(message, UserWarning, user.f_code.co_filename, user.lineno)
        tracer = tracer.parent


@dataclass
class _Staging:
    frame: Any
    tensors: list[Any] = field(default_factory=list)
    _open: set[int] = field(default_factory=set)

    def call(self, function: Any, *args: Any, **keywords: Any) -> Any:
        variable = dynamo("variables:TorchInGraphFunctionVariable")(function)
        return variable.call_function(self.frame, list(args), keywords)

    def recipe(self, variable: Any) -> Recipe:
        variable = variable.realize()
        if id(variable) in self._open:
            return lambda tensors: "…"
        self._open.add(id(variable))
        recipe = self._recipe(variable)
        self._open.remove(id(variable))
        return recipe

    def _recipe(self, variable: Any) -> Recipe:
        if is_kind(variable, "TensorVariable") or is_kind(variable, "SymNodeVariable"):
            return self._in_graph(variable)
        if found := contents(variable):
            build, parts = found[0], [self.recipe(part) for part in found[1]]
            return lambda tensors: build([part(tensors) for part in parts])
        if is_kind(variable, "StringFormatVariable"):
            pattern = variable.format_string
            args = [self.recipe(arg) for arg in variable.sym_args]
            named = {name: self.recipe(arg) for name, arg in variable.sym_kwargs.items()}
            return lambda tensors: pattern.format(
                *(arg(tensors) for arg in args), **{n: arg(tensors) for n, arg in named.items()}
            )
        if is_kind(variable, "UserDefinedObjectVariable"):
            return self._object(variable)
        known = variable.is_python_constant()
        value = variable.as_python_constant() if known else f"<{variable.python_type_name()}>"
        return lambda tensors: value

    def _in_graph(self, variable: Any) -> Recipe:
        example, position = example_of(variable), len(self.tensors)
        if type(example) in _NUMBER_DTYPES:
            dtype = dynamo("variables:ConstantVariable").create(_NUMBER_DTYPES[type(example)])
            self.tensors.append(self.call(torch.scalar_tensor, variable, dtype=dtype))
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

    def _object(self, variable: Any) -> Recipe:
        if variable.source is None:
            # It is made by the traced code, so it does not exist while the graph runs.
            fields = {n: self.recipe(v) for n, v in attributes(variable, self.frame).items()}
            return lambda tensors: {name: part(tensors) for name, part in fields.items()}
        guard = variable.source.make_guard(dynamo("guards:GuardBuilder").ID_MATCH)
        dynamo("guards:install_guard")(guard)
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

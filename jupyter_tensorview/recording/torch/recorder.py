"""Watches torch through a dispatch mode, which sees every op that really runs."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from types import FrameType
from typing import Any

import torch
import torch.utils.checkpoint

from ...adapters.torch.compat import recording as compat
from ...adapters.torch.compat.tensors import inert, unwrap
from ...runs.journal import Journal
from ...runs.records import CallSite, ExternalTensor, Operand, ValueState
from ..calls import Named, UserCall, call_through, descends_from, leaves
from ..recorder import Recorder
from .failures import Attempt, from_traceback
from .gradients import Lineage, gradients_of, loss_of
from .memory import Memory
from .modules import Modules, holder
from .operations import Operation, tensors_in
from .programs import runnable
from .sites import Sites, stack

#: Bookkeeping of the profiler's and of this package's own.
_UNSEEN = ("profiler", "prim", "tensorview")
_ENTRIES_TO_AUTOGRAD = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)
_SEED = CallSite(forward="the output")


def open_recorder(journal: Journal, request: UserCall) -> Recorder:
    return _TorchRecorder(journal, request)


class _TorchRecorder(Recorder):
    def __init__(self, journal: Journal, request: UserCall) -> None:
        program = runnable(request.function)
        super().__init__(journal, replace(request, function=program.function))
        self.dialect, self.title = program.dialect, program.title or request.title
        self._memory, self._lineage = Memory(), Lineage()
        self._given = [*leaves(self.request.arguments())]
        captured = [*leaves([("self", program.owner), *self.request.captured()])]
        with inert():
            self._name(self._given, "argument")
            self._modules = Modules(self._memory, [*captured, *self._given])
            self._name(captured, "constant")
        self._sites = Sites(self._modules)
        self._telling = program.telling
        self._base: FrameType | None = None
        self._attempt: Attempt | None = None
        self._differentiating = False

    def _name(self, named: Sequence[Named], role: Any) -> None:
        for name, tensor in named:
            if isinstance(tensor, torch.Tensor) and not torch.nn.parameter.is_lazy(tensor):
                is_weight = role == "constant" and isinstance(tensor, torch.nn.Parameter)
                home = ExternalTensor("weight" if is_weight else role, name, tensor=holder(tensor))
                self._memory.name(unwrap(tensor)[0], home)

    def arguments(self) -> Sequence[ValueState]:
        return [*dict.fromkeys(filter(None, (self.datum_of(leaf) for _, leaf in self._given)))]

    def datum_of(self, tensor: object) -> ValueState | None:
        if not isinstance(tensor, torch.Tensor):
            return None
        with inert():
            return self._memory.find(unwrap(tensor)[0])

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as modes:
            modes.enter_context(compat.compiler_off())
            # A fused TorchScript kernel would hide the ops in it.
            modes.enter_context(torch.jit.optimized_execution(False))
            if self.request.backward:
                modes.enter_context(torch.enable_grad())
            # A function mode turns off the fused kernels of attention, whose results differ.
            if not any(map(_may_run_fused, self._modules)):
                modes.enter_context(_Functions(self))
            modes.enter_context(_Operators(self))
            yield

    def call(self) -> Any:
        self._base = sys._getframe()
        try:
            with self._telling(self._sites):
                return super().call()
        finally:
            self._base = None

    def backward(self, output: Any) -> Sequence[Named]:
        loss, outside = loss_of(output), [*self._memory.from_outside()]
        self._differentiating, self._base = True, sys._getframe()
        try:
            pairs = gradients_of(loss, [tensor for _, tensor in outside], self._lineage)
        finally:
            self._base = None
        names = {id(tensor): home.name for home, tensor in outside}
        return [(names.get(id(leaf)) or "a leaf", gradient) for leaf, gradient in pairs]

    def dispatch(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if func.namespace in _UNSEEN:
            return call_through(func, args, kwargs)
        with compat.no_function_modes():
            operation = Operation(func, args, kwargs, self._memory)
            name = operation.behaviour.name
            site, formula = self._site(name, args)
        try:
            result = call_through(func, args, kwargs)
        except Exception as error:
            self._attempt = Attempt(error, self.journal.count, name, func, args, kwargs, site)
            raise
        with compat.no_function_modes():
            operation.finish(result, site, formula, self.journal)
        return result

    def _site(self, op: str, args: Sequence[Any]) -> tuple[CallSite, Hashable]:
        node = compat.running_node()
        if node is not None and not _is_recomputing(self._frames()):
            if hasattr(node, "variable"):  # the function's own `backward()` is storing a gradient
                self._store(node.variable, args)
            return self._lineage.site_of(node), (compat.number_of(node), node.name())
        if node is None and self._differentiating:
            return _SEED, None
        site = self._sites.site(self._frames())
        self._lineage.note(op, site)
        return site, None

    def _frames(self) -> Iterator[FrameType]:
        return stack(sys._getframe(1), self._base)

    def _store(self, leaf: Any, args: Sequence[Any]) -> None:
        home = self._memory.home_of(leaf)
        for gradient in tensors_in(args)[-1:]:
            operand = Operand(self._memory.find(gradient), gradient)
            self.journal.deliver(operand, f"the gradient of {(home and home.name) or 'a leaf'}")

    def note_failure(self, error: Exception, func: Any, args: Any, kwargs: Any) -> None:
        """A function as the user called it has the shapes that the user knows."""
        inner = self._attempt if self._attempt and self._attempt.error is error else None
        if func in _ENTRIES_TO_AUTOGRAD or (inner and (inner.func is func or inner.site.forward)):
            return
        name = str(getattr(func, "__name__", "")).strip("_").partition(".")[0]
        if inner and inner.name.strip("_") != name:
            name = f"{name} ({inner.name})"
        with compat.no_function_modes():
            site = self._sites.site(self._frames())
        self._attempt = Attempt(error, self.journal.count, name, func, args, kwargs, site)

    def explain(self, error: Exception) -> None:
        attempt, self._attempt = self._attempt, None
        related = attempt is not None and descends_from(error, attempt.error)
        if attempt and attempt.count == self.journal.count and "TorchScript" in str(error):
            # Its interpreter raises anew, and loses the message of an op that a mode has run.
            related, message = True, str(attempt.error)
            if message not in str(error):
                error.args = (f"{str(error).rstrip()} {message}",)
        with inert():
            if attempt is None or not related:
                attempt = from_traceback(error, self.journal.count, self._sites)
                if self._lineage.running and attempt.name:
                    site = self._lineage.running
                    attempt = replace(attempt, func=f"{site.forward}_backward", args=(), site=site)
            self.journal.fail(*attempt.described(self._memory))

    def close(self) -> None:
        self._memory.close()


def _is_recomputing(frames: Iterator[FrameType]) -> bool:
    """Whether a checkpoint is running its forward pass again, within the backward pass."""
    for frame in frames if torch.is_grad_enabled() else ():
        if frame.f_code.co_name == "_engine_run_backward":
            break
        if frame.f_code.co_filename == torch.utils.checkpoint.__file__:
            return True
    return False


def _may_run_fused(module: Any) -> bool:
    return isinstance(module, torch.nn.MultiheadAttention) and not module.training


class _Operators(compat.DispatchMode):
    supports_higher_order_operators = True

    def __init__(self, recorder: _TorchRecorder) -> None:
        super().__init__()
        self._recorder = recorder

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace == "higher_order" and func.name() == "cond":
            # Whole, it would be one op. This handler runs with the mode off.
            truth, on_true, on_false, operands = args
            branch = on_true if truth else on_false
            with self:
                return call_through(branch, operands, {})
        return self._recorder.dispatch(func, args, kwargs or {})


class _Functions(torch.overrides.TorchFunctionMode):
    """Only watches for exceptions."""

    def __init__(self, recorder: _TorchRecorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return call_through(func, args, kwargs or {})
        except Exception as error:
            self._recorder.note_failure(error, func, args, kwargs or {})
            raise


compat.hide_from_compiler(_Operators.__torch_dispatch__.__code__)
compat.hide_from_compiler(_Functions.__torch_function__.__code__)

"""Watches torch through a dispatch mode, which sees every op that really runs."""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from types import FrameType
from typing import Any

import torch
import torch.utils.checkpoint

from ...adapters.torch.compat import recording as compat
from ...adapters.torch.compat.graphs import without_torch_function
from ...adapters.torch.compat.tensors import inert, unwrap
from ...runs.events import (
    BoundaryEvent,
    CallSite,
    EventStream,
    ExternalTensor,
    Operand,
    Role,
    ValueState,
)
from ..calls import Named, Recorder, UserCall, call_through, descends_from, leaves
from .aliases import AliasTracker
from .failures import FailedCall, from_traceback
from .gradients import ForwardSites, gradients_of, loss_of
from .operations import Operation, tensors_in
from .programs import runnable
from .semantics import semantics_of
from .sites import ModulePaths, SiteFinder, stack, strong_ref

#: Namespaces of ops that compute nothing.
_IGNORED_NAMESPACES = ("profiler", "prim", "tensorview")
_ENTRIES_TO_AUTOGRAD = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)
#: Where the initial gradient of ones is made.
_SEED = CallSite(forward="the output")


class TorchRecorder(Recorder):
    def __init__(self, events: EventStream, user_call: UserCall) -> None:
        program = runnable(user_call.function)
        super().__init__(events, replace(user_call, function=program.function))
        self.dialect, self.title = program.dialect, program.title or user_call.title
        self._aliases, self._forward_sites = AliasTracker(events), ForwardSites()
        given = [*leaves(self.user_call.arguments())]
        self.arguments = [pair for pair in given if isinstance(pair[1], torch.Tensor)]
        captured = [*leaves([("self", program.owner), *self.user_call.captured()])]
        with inert():
            self._register(given, "argument")
            self._modules = ModulePaths(self._aliases, [*captured, *given])
            self._register(captured, "constant")
        self._sites = SiteFinder(self._modules)
        self._reporting_nodes = program.reporting_nodes
        self._base: FrameType | None = None
        self._failed: FailedCall | None = None
        self._differentiating = False

    def _register(self, named: Sequence[Named], role: Role) -> None:
        for name, tensor in named:
            if isinstance(tensor, torch.Tensor) and not torch.nn.parameter.is_lazy(tensor):
                is_weight = role == "constant" and isinstance(tensor, torch.nn.Parameter)
                external = ExternalTensor(
                    "weight" if is_weight else role, name, tensor=strong_ref(tensor)
                )
                self._aliases.register(unwrap(tensor)[0], external)

    def state_of(self, tensor: object) -> ValueState | None:
        if not isinstance(tensor, torch.Tensor):
            return None
        with inert():
            return self._aliases.state_of(unwrap(tensor)[0])

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as modes:
            modes.enter_context(compat.compiler_off())
            # A fused TorchScript kernel would hide the ops in it.
            modes.enter_context(torch.jit.optimized_execution(False))
            if self.user_call.backward:
                modes.enter_context(torch.enable_grad())
            # A function mode turns off the fused kernels of attention, whose results differ.
            if not any(map(_may_run_fused, self._modules)):
                modes.enter_context(_FunctionMode(self))
            if self.events.keeps_values:
                modes.enter_context(self._reporting_module_outputs())
            modes.enter_context(_OperatorMode(self))
            yield

    @contextmanager
    def _reporting_module_outputs(self) -> Iterator[None]:
        """The hook is global, since a hook on a module turns off its fused kernels."""
        thread = threading.get_ident()

        def on_return(module: Any, args: Any, output: Any) -> None:
            scope = self._modules.scope_of(module)
            if scope and threading.get_ident() == thread and compat.running_node() is None:
                named = ((path, self.state_of(leaf)) for path, leaf in leaves([("", output)]))
                self.events.module_returned(scope, [(p, state) for p, state in named if state])

        with ExitStack() as stack:
            if any(map(compat.is_compiled_wrapper, self._modules)):
                stack.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", ".*when there are global hooks on modules")
            stack.enter_context(torch.nn.modules.module.register_module_forward_hook(on_return))
            yield

    def call(self) -> Any:
        self._base = sys._getframe()
        try:
            with self._reporting_nodes(self._sites):
                return super().call()
        finally:
            self._base = None

    def backward(self, output: Any) -> Sequence[Named]:
        loss, externals = loss_of(output), [*self._aliases.externals()]
        self._differentiating, self._base = True, sys._getframe()
        try:
            pairs = gradients_of(loss, [tensor for _, tensor in externals], self._forward_sites)
        finally:
            self._base = None
        names = {id(tensor): external.name for external, tensor in externals}
        return [(names.get(id(leaf)) or "a leaf", gradient) for leaf, gradient in pairs]

    def dispatch(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if func.namespace in _IGNORED_NAMESPACES:
            return call_through(func, args, kwargs)
        with without_torch_function():
            name = semantics_of(func).name
            site, autograd_node = self._site(name, args)
            operation = Operation(func, args, kwargs, self._aliases, self.events, autograd_node)
        try:
            result = call_through(func, args, kwargs)
        except Exception as error:
            self._failed = FailedCall(error, self.events.op_count, name, func, args, kwargs, site)
            raise
        with without_torch_function():
            operation.finish(result)
        return result

    def _site(self, op: str, args: Sequence[Any]) -> tuple[CallSite, Hashable]:
        """Enters the op's site. In the backward pass, also identifies its autograd node."""
        node = compat.running_node()
        if node is not None and not _is_recomputing(self._frames()):
            site = self.events.enter(self._forward_sites.site_of(node))
            if hasattr(node, "variable"):  # the function's own `backward()` is storing a gradient
                self._report_gradient(node.variable, args)
            return site, (compat.number_of(node), node.name())
        if node is None and self._differentiating:
            return self.events.enter(_SEED), None
        site = self.events.enter(self._sites.site(self._frames()))
        self._forward_sites.note(op, site)
        return site, None

    def _frames(self) -> Iterator[FrameType]:
        return stack(sys._getframe(1), self._base)

    def _report_gradient(self, leaf: Any, args: Sequence[Any]) -> None:
        external = self._aliases.external_of(leaf)
        for gradient in tensors_in(args)[-1:]:
            operand = Operand(self._aliases.state_of(gradient), gradient)
            name = (external and external.name) or "a leaf"
            self.events.boundary(BoundaryEvent("gradient", name, operand))

    def note_failure(self, error: Exception, func: Any, args: Any, kwargs: Any) -> None:
        """Prefers the function that the user called to the op in it, whose shapes may differ."""
        inner = self._failed if self._failed and self._failed.error is error else None
        if func in _ENTRIES_TO_AUTOGRAD or (inner and (inner.func is func or inner.site.forward)):
            return
        name = str(getattr(func, "__name__", "")).strip("_").partition(".")[0]
        if inner and inner.name.strip("_") != name:
            name = f"{name} ({inner.name})"
        with without_torch_function():
            site = self._sites.site(self._frames())
        self._failed = FailedCall(error, self.events.op_count, name, func, args, kwargs, site)

    def report_failure(self, error: Exception) -> None:
        failed, self._failed = self._failed, None
        related = failed is not None and descends_from(error, failed.error)
        if failed and failed.op_count == self.events.op_count and "TorchScript" in str(error):
            # Its interpreter raises anew, and loses the message of an op that a mode has run.
            related, message = True, str(failed.error)
            if message not in str(error):
                error.args = (f"{str(error).rstrip()} {message}",)
        with inert():
            if failed is None or not related:
                failed = from_traceback(error, self.events.op_count, self._sites)
                if self._forward_sites.running and failed.name:
                    site = self._forward_sites.running
                    failed = replace(failed, func=f"{site.forward}_backward", args=(), site=site)
            self.events.fail(*failed.described(self._aliases))

    def close(self) -> None:
        self._aliases.close()


def _is_recomputing(frames: Iterator[FrameType]) -> bool:
    """Whether a checkpoint is running its forward pass again, within the backward pass."""
    for frame in frames if torch.is_grad_enabled() else ():
        if frame.f_code.co_name == compat.ENGINE_ENTRY:
            break
        if frame.f_code.co_filename == torch.utils.checkpoint.__file__:
            return True
    return False


def _may_run_fused(module: Any) -> bool:
    return isinstance(module, torch.nn.MultiheadAttention) and not module.training


class _OperatorMode(compat.DispatchMode):
    def __init__(self, recorder: TorchRecorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace == "higher_order" and func.name() == "cond":
            # Whole, it would be one op. This handler runs with the mode off.
            truth, on_true, on_false, operands = args
            branch = on_true if truth else on_false
            with self:
                return call_through(branch, operands, {})
        return self._recorder.dispatch(func, args, kwargs or {})


class _FunctionMode(torch.overrides.TorchFunctionMode):
    """Only watches for exceptions."""

    def __init__(self, recorder: TorchRecorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return call_through(func, args, kwargs or {})
        except Exception as error:
            self._recorder.note_failure(error, func, args, kwargs or {})
            raise


compat.hide_from_compiler(_OperatorMode.__torch_dispatch__.__code__)
compat.hide_from_compiler(_FunctionMode.__torch_function__.__code__)

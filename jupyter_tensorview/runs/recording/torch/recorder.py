"""Watches torch through a dispatch mode, which sees every op that really runs."""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from types import FrameType
from typing import Any, Literal

import torch
import torch.utils.checkpoint

from ....compat.torch import recording as compat
from ....compat.torch.graphs import without_torch_function
from ....compat.torch.tensors import inert, unwrap
from ...events import (
    BoundaryEvent,
    CallSite,
    EventStream,
    ExternalTensor,
    Operand,
    Role,
    ValueState,
)
from ..calls import Named, Recorder, UserCall, call_through, descends_from, is_device_error, leaves
from .aliases import AliasTracker
from .failures import FailedCall, from_traceback
from .gradients import ForwardSites, gradients_of, loss_of
from .modules import ModulePaths, strong_ref
from .operations import Operation, RunContext, tensors_in
from .programs import runnable
from .reader import TensorReader
from .semantics import semantics_of
from .sites import SiteFinder, stack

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
        self._reader, self._forward_sites = TensorReader(), ForwardSites()
        self._aliases = AliasTracker(events, self._reader)
        self._context = RunContext(events, self._reader, self._aliases)
        self._restore_settings = compat.save_settings()
        given = [*leaves(self.user_call.arguments())]
        self.arguments = [pair for pair in given if isinstance(pair[1], torch.Tensor)]
        captured = [*leaves([("self", program.owner), *self.user_call.captured()])]
        with without_torch_function():
            self._register(given, "argument")
            self._modules = ModulePaths(self._aliases, [*captured, *given])
            self._register(captured, "constant")
        self._sites = SiteFinder(self._modules, user_call.function)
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

    def states_of(self, tensors: Sequence[object]) -> list[ValueState | None]:
        ours = {id(each): unwrap(each)[0] for each in tensors if isinstance(each, torch.Tensor)}
        with inert():
            states = {key: self._aliases.state_of(tensor) for key, tensor in ours.items()}
            self._aliases.flush()
        return [states.get(id(each)) for each in tensors]

    def changed_state(self, held: Sequence[Named]) -> list[Named]:
        aliases = self._aliases
        externals = ((external.label, tensor) for external, tensor in aliases.named_externals())
        named: dict[int, Named] = {}
        for label, tensor in (*self._modules.tensors(), *externals, *held):
            if isinstance(tensor, torch.Tensor):
                named.setdefault(id(tensor), (label, unwrap(tensor)[0]))
        with inert():
            seen = [pair for pair in named.values() if aliases.last_state(pair[1])]
            tensors = [tensor for _, tensor in seen]
            aliases.notice_unrecorded_writes([*filter(aliases.may_change_unseen, tensors)])
        states = self.states_of(tensors)
        return [pair for pair, s in zip(seen, states, strict=True) if s and not s.is_external]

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
            compat.route_higher_order_operators_to(_OperatorMode)
            modes.enter_context(_OperatorMode(self))
            yield

    @contextmanager
    def _reporting_module_outputs(self) -> Iterator[None]:
        """The hook is global, since a hook on a module turns off its fused kernels."""
        thread = threading.get_ident()

        def on_return(module: Any, args: Any, output: Any) -> None:
            scope = self._modules.scope_of(module)
            if scope and threading.get_ident() == thread and compat.running_node() is None:
                named = [*leaves([("", output)])]
                states = zip(named, self.states_of([leaf for _, leaf in named]), strict=True)
                self.events.module_returned(scope, [(path, s) for (path, _), s in states if s])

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
        loss, externals = loss_of(output), [*self._aliases.named_externals()]
        self._differentiating, self._base = True, sys._getframe()
        try:
            pairs = gradients_of(loss, self._aliases.external_tensors(), self._forward_sites)
        finally:
            self._base = None
        names = {id(tensor): external.name for external, tensor in externals}
        return [(names.get(id(leaf)) or "a leaf", gradient) for leaf, gradient in pairs]

    def dispatch(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if func.namespace in _IGNORED_NAMESPACES:
            return call_through(func, args, kwargs)
        name, is_running = semantics_of(func).name, False
        try:
            with without_torch_function():
                autograd_node = self._enter_site(name, args)
                operation = Operation(func, args, kwargs, self._context, autograd_node)
            is_running = True
            result = call_through(func, args, kwargs)
            is_running = False
            with without_torch_function():
                operation.finish(result)
        except Exception as error:
            # A device reports an op's error only when we wait for the op's output.
            self._reader.has_failed |= is_device_error(error)
            if is_running or self._reader.has_failed:
                count, site = self.events.op_count, self.events.site
                self._failed = FailedCall(error, count, name, func, args, kwargs, site)
            else:
                self.own_error = error
            raise
        return result

    def _enter_site(self, op: str, args: Sequence[Any]) -> Hashable:
        """In the backward pass, returns what identifies the autograd node that is running."""
        node = compat.running_node()
        checkpoint = _checkpoint_phase(self._frames()) if node is not None else None
        if node is not None and checkpoint != "forward":
            recomputed = checkpoint == "backward"
            self.events.enter(self._forward_sites.site_of(node, recomputed=recomputed))
            if hasattr(node, "variable") and not self._differentiating:
                self._report_gradient(node.variable, args)  # of the function's own `backward()`
            return compat.number_of(node), node.name()
        if node is None and self._differentiating:
            self.events.enter(_SEED)
        else:
            site = self._sites.site(self._frames())
            self._forward_sites.note(op, self.events.enter(site, self._sites.call_id))
        return None

    def _frames(self) -> Iterator[FrameType]:
        return stack(sys._getframe(1), self._base)

    def _report_gradient(self, leaf: Any, args: Sequence[Any]) -> None:
        external = self._aliases.external_of(leaf)
        for gradient in tensors_in(args)[-1:]:
            operand = Operand(self._aliases.state_of(gradient), gradient)
            self._aliases.flush()
            name = (external and external.name) or "a leaf"
            self.events.boundary(BoundaryEvent("gradient", name, operand))

    def note_function_call(self) -> None:
        self._sites.function_calls += 1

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
            site = self.events.enter(site, self._sites.call_id)
        self._failed = FailedCall(error, self.events.op_count, name, func, args, kwargs, site)

    def report_failure(self, error: Exception) -> None:
        failed, self._failed = self._failed, None
        related = failed is not None and descends_from(error, failed.error)
        if failed and failed.op_count == self.events.op_count and "TorchScript" in str(error):
            # Its interpreter raises anew, and loses the message of an op that a mode has run.
            related, message = True, str(failed.error)
            if message not in str(error):
                error.args = (f"{str(error).rstrip()} {message}",)
        self._reader.has_failed |= is_device_error(error)
        with inert():
            if failed is None or not related:
                failed = from_traceback(error, self.events.op_count, self._sites)
                if self._forward_sites.running and failed.name:
                    site = self._forward_sites.running
                    failed = replace(failed, func=f"{site.forward}_backward", args=(), site=site)
            self.events.fail(*failed.described(self._context))

    def recover_from_interrupt(self) -> None:
        self._restore_settings()

    def close(self) -> None:
        self._aliases.close()


def _checkpoint_phase(frames: Iterator[FrameType]) -> Literal["forward", "backward"] | None:
    """Within the backward pass, whether a checkpoint is running its forward pass again, or a
    reentrant one is running the backward pass of that."""
    is_nested = False
    for frame in frames:
        is_nested = is_nested or frame.f_code.co_name == compat.ENGINE_ENTRY
        if frame.f_code.co_filename == torch.utils.checkpoint.__file__:
            return "backward" if is_nested else "forward" if torch.is_grad_enabled() else None
    return None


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
    """Only counts calls and watches for exceptions."""

    def __init__(self, recorder: TorchRecorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._recorder.note_function_call()
        try:
            return call_through(func, args, kwargs or {})
        except Exception as error:
            self._recorder.note_failure(error, func, args, kwargs or {})
            raise


compat.hide_from_compiler(_OperatorMode.__torch_dispatch__.__code__)
compat.hide_from_compiler(_FunctionMode.__torch_function__.__code__)

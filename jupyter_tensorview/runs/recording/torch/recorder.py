"""Watches torch through a dispatch mode, which sees every op that really runs."""

from __future__ import annotations

import math
import sys
import threading
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from time import perf_counter
from types import FrameType
from typing import Any, Literal

import torch
import torch.utils.checkpoint

from ....collections.leaves import Named, leaves
from ....collections.torch_modules import is_module_class
from ....compat.torch import recording as compat
from ....compat.torch.graphs import without_torch_function
from ....compat.torch.tensors import inert, unwrap
from ....graphs.model import Scope
from ....tensors.readers.torch.accelerator import capture_problem
from ...events import (
    BoundaryEvent,
    CallSite,
    EventStream,
    ExternalTensor,
    Operand,
    Role,
    ValueState,
)
from ...facts import CallFacts
from ..calls import Recorder, UserCall, call_through, contained, descends_from, is_device_error
from ..state import Changes, HeldState, shown_name
from .aliases import AliasTracker
from .failures import FailedCall, from_traceback
from .gradients import ForwardSites, WrittenGradients, gradients_of, loss_of
from .modules import ModulePaths, strong_ref
from .operations import Operation, RunContext, tensors_in
from .precision import precision_on
from .programs import runnable
from .reader import TensorReader
from .semantics import semantics_of
from .sites import SiteFinder, stack
from .state import TorchState

#: Namespaces of ops that compute nothing.
_IGNORED_NAMESPACES = ("profiler", "prim", "tensorview")
#: Until compiled code is met, overwritten tensors are copied only up to this many bytes.
_MOST_COPIED_IN_CASE = 2**28
_ACCELERATORS = ("cuda", "mps", "xpu")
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
        self._context = RunContext(events, self._reader, self._aliases, self._before_write)
        #: Only if the compiler is on, so that the call may have to be made again.
        self._saved: TorchState | None = None
        self._restore_settings = compat.save_settings()
        given = self.user_call.arguments()
        self.arguments = [pair for pair in leaves(given, _is_leaf) if torch.is_tensor(pair[1])]
        captured = [("self", program.owner), *self.user_call.captured()]
        with without_torch_function():
            for name, tensor in _named_tensors(self.arguments):
                self._aliases.register(unwrap(tensor)[0], _external("argument", name, tensor))
            self._modules = ModulePaths(self._aliases, contained([*captured, *given]))
        self._sites = SiteFinder(self._modules, user_call.function)
        self._reporting_nodes = program.reporting_nodes
        self._base: FrameType | None = None
        self._failed: FailedCall | None = None
        self._differentiating = False
        self._grads = WrittenGradients(self._aliases)
        self._has_lazy_modules = self._has_communicated = False
        self._devices: set[torch.device] = set()
        #: The time that the recording has taken, and that which the call has.
        self._overhead = self._seconds = 0.0

    def module_paths(self) -> Mapping[int, str]:
        return self._modules.paths()

    def begin(self, held: HeldState) -> None:
        self._modules.held = held.modules
        with without_torch_function():
            for path, tensor in _named_tensors(held.tensors):
                role: Role = "weight" if isinstance(tensor, torch.nn.Parameter) else "constant"
                external = _external(role, shown_name(path), tensor)
                self._aliases.register_by_path(unwrap(tensor)[0], external)
            self._grads.begin()
        if compat.is_compiler_on():
            tensors = [tensor for _, tensor in held.tensors]
            self._has_lazy_modules = any(map(torch.nn.parameter.is_lazy, tensors))
            self._saved = TorchState(tensors, _MOST_COPIED_IN_CASE)

    def _before_write(self, tensor: Any) -> None:
        if self._saved and self._sites.met_compiled:
            self._saved.room = math.inf
        if self._saved and not capture_problem(tensor):
            self._saved.before_write(tensor)

    def why_no_rerun(self) -> str:
        if not self.skipped_compiler:
            return ""
        if not (self._saved and self._saved.is_complete):
            return "it had changed too much before it reached compiled code"
        if self._has_lazy_modules:
            return "its lazy modules can be initialised only once"
        if self._has_communicated:
            return "it communicates with other processes"
        has_history = any(tensor.grad_fn for _, tensor in self._aliases.externals())
        if has_history and self._grads.has_accumulated:
            return "its backward pass has used up a graph from before the call"
        return ""

    def drew_random_numbers(self) -> bool:
        return self._saved is not None and self._saved.drew_random_numbers()

    def copy_of(self, tensor: object) -> object:
        with inert():
            return tensor.detach().clone() if isinstance(tensor, torch.Tensor) else tensor

    def restore(self) -> None:
        if self._saved:
            self._saved.restore()

    def call_compiled(self) -> tuple[Any, Sequence[Named]]:
        if not self.user_call.backward:
            return super().call_compiled()
        with torch.enable_grad():
            output = super().call()
            return output, self.backward(output)

    def states_of(self, tensors: Sequence[object]) -> list[ValueState | None]:
        ours = {id(each): unwrap(each)[0] for each in tensors if isinstance(each, torch.Tensor)}
        with inert():
            states = {key: self._aliases.state_of(tensor) for key, tensor in ours.items()}
            self._aliases.flush()
        return [states.get(id(each)) for each in tensors]

    def gradients(self) -> list[Named]:
        with inert():
            return self._grads.written()

    def changed_state(self, changes: Changes, returned: Sequence[Named]) -> list[Named]:
        aliases, outputs = self._aliases, {id(x): x for _, x in _named_tensors(returned)}
        in_modules, held = [*self._modules.tensors()], _named_tensors(changes.tensors)
        labels = {label.partition(" ")[2]: label for label, _ in in_modules}
        replaced = [(labels.get(p, shown_name(p)), x) for p, x in held if p in changes.replaced]
        with without_torch_function():
            known = aliases.externals()
            # As after `x.t_()` or `x.data = y`.
            moved = {id(x) for e, x in known if aliases.external_of(unwrap(x)[0]) is not e}
            externals = [(e, x) for e, x in known if aliases.is_from_outside(x)]
        candidates = _first_of_each(
            *replaced,
            *in_modules,
            *((each.label.removeprefix("constant "), x) for each, x in externals if each.name),
            *((shown_name(path), x) for path, x in held),
            *(("an unnamed tensor", x) for _, x in externals if id(x) not in outputs),
        )
        plain = {id(x): unwrap(x)[0] for x in (*(x for _, x in candidates), *outputs.values())}
        with inert():
            seen = {key: tensor for key, tensor in plain.items() if aliases.last_state(tensor)}
            aliases.notice_unrecorded_writes([*filter(aliases.may_change_unseen, seen.values())])
            aliases.notice_numpy_writes([*seen.values()])
            changed = moved | {key for key, tensor in seen.items() if aliases.was_written(tensor)}
            changed -= set(map(id, self._grads.tensors()))
        changed.update(id(tensor) for _, tensor in replaced)
        return [(label, plain[id(x)]) for label, x in candidates if id(x) in changed]

    def describe(self, facts: CallFacts) -> None:
        with without_torch_function():
            facts.modules = self._modules.facts()
            facts.changed_values = [*facts.changed_values, *self._grads.cleared()]
        if self._devices:
            facts.precision = precision_on({device.type for device in self._devices})
            facts.seconds = self._seconds

    def _clock(self) -> float:
        return perf_counter() - self._overhead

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
            modes.enter_context(self._reporting_module_calls())
            compat.route_higher_order_operators_to(_OperatorMode)
            modes.enter_context(_OperatorMode(self))
            started = self._clock()
            try:
                yield
            finally:
                self._seconds = self._clock() - started
                if self._saved and self._sites.met_compiled:
                    self.skipped_compiler = "torch.compile"

    @contextmanager
    def _reporting_module_calls(self) -> Iterator[None]:
        """The hooks are global, since a hook on a module turns off its fused kernels."""
        thread = threading.get_ident()
        #: Each running module, with the time at which it was called.
        running: list[tuple[Any, float]] = []

        def on_call(module: Any, args: Any) -> None:
            self._sites.enter_module(self._frames())
            if threading.get_ident() == thread:
                running.append((module, self._clock()))

        def on_return(module: Any, args: Any, output: Any) -> None:
            if threading.get_ident() != thread:
                return
            entered, called, started = perf_counter(), None, 0.0
            while running and called is not module:  # an inner call may have raised
                called, started = running.pop()
            scope = self._modules.scope_of(module)
            if scope and compat.running_node() is None:
                parents = tuple(filter(None, (self._modules.scope_of(m) for m, _ in running)))
                seconds = entered - self._overhead - started
                self._report_return(scope, output, seconds, parents)
            self._overhead += perf_counter() - entered

        with ExitStack() as stack:
            if any(map(compat.is_compiled_wrapper, self._modules)):
                stack.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", ".*when there are global hooks on modules")
            stack.enter_context(torch.nn.modules.module.register_module_forward_pre_hook(on_call))
            stack.enter_context(torch.nn.modules.module.register_module_forward_hook(on_return))
            yield

    def _report_return(
        self, scope: Scope, output: Any, seconds: float, parents: tuple[Scope, ...]
    ) -> None:
        found = [("output", output)]
        named = _named_tensors(found if isinstance(output, torch.Tensor) else contained(found))
        plain = [(path.removeprefix("output"), unwrap(tensor)[0]) for path, tensor in named]
        with inert():
            outputs = [(path, Operand(self._aliases.state_of(x), x)) for path, x in plain]
            self._aliases.flush()
            self.events.module_returned(scope, outputs, seconds, parents)

    def call(self) -> Any:
        self._base = sys._getframe()
        try:
            with self._reporting_nodes(self._sites):
                return super().call()
        finally:
            self._base = None

    def backward(self, output: Any) -> Sequence[Named]:
        loss, externals = loss_of(output), self._aliases.externals()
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
        self._has_communicated |= "c10d" in func.namespace
        name, is_running, entered = semantics_of(func).name, False, perf_counter()
        try:
            with without_torch_function():
                node = compat.running_node()
                accumulates = hasattr(node, "variable") and not self._differentiating
                if accumulates and self._saved:
                    self._saved.before_accumulating(node.variable)
                autograd_node = self._enter_site(name, node)
                operation = Operation(func, args, kwargs, self._context, autograd_node)
            is_running, started = True, perf_counter()
            result = call_through(func, args, kwargs)
            with without_torch_function():
                self._wait_for(result)
                is_running, seconds = False, perf_counter() - started
                operation.finish(result, seconds)
                if accumulates:
                    self._report_gradient(node.variable, result)
            self._overhead += perf_counter() - entered - seconds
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

    def _wait_for(self, result: Any) -> None:
        """An accelerator's kernel has only been launched, and its time is yet to pass."""
        first = result[0] if isinstance(result, tuple | list) and result else result
        if isinstance(first, torch.Tensor):
            device = first.device
            self._devices.add(device)
            if device.type in _ACCELERATORS and self._reader.may_copy(first):
                module: Any = torch.get_device_module(device)
                module.synchronize(*(() if device.type == "mps" else (device,)))

    def _enter_site(self, op: str, node: Any) -> Hashable:
        """In the backward pass, returns what identifies the autograd node that is running."""
        checkpoint = _checkpoint_phase(self._frames()) if node is not None else None
        if node is not None and checkpoint != "forward":
            recomputed = checkpoint == "backward"
            self.events.enter(self._forward_sites.site_of(node, recomputed=recomputed))
            return compat.number_of(node), node.name()
        if node is None and self._differentiating:
            self.events.enter(_SEED)
        else:
            site = self._sites.site(self._frames())
            self._forward_sites.note(op, self.events.enter(site, self._sites.call_id))
        return None

    def _frames(self) -> Iterator[FrameType]:
        return stack(sys._getframe(1), self._base)

    def _report_gradient(self, leaf: Any, result: Any) -> None:
        """For an op by which the function's own `backward()` makes or adds to a leaf's `.grad`."""
        for gradient in tensors_in(result)[-1:]:
            state = self._aliases.state_of(gradient, read=False)
            if not state.is_uninitialised:
                self._aliases.flush()
                name = self._grads.note(leaf, gradient)
                self.events.boundary(BoundaryEvent("gradient", name, Operand(state, gradient)))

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
        self._grads.close()
        # The context refers back to this recorder, which holds the call.
        self._saved = None
        del self._context


def _is_leaf(cls: type) -> bool:
    return issubclass(cls, torch.Tensor) or is_module_class(cls)


def _named_tensors(named: Sequence[Named]) -> list[Named]:
    tensors = (pair for pair in named if isinstance(pair[1], torch.Tensor))
    return [pair for pair in tensors if not torch.nn.parameter.is_lazy(pair[1])]


def _first_of_each(*named: Named) -> list[Named]:
    first: dict[int, Named] = {}
    for pair in named:
        first.setdefault(id(pair[1]), pair)
    return [*first.values()]


def _external(role: Role, name: str, tensor: Any) -> ExternalTensor:
    return ExternalTensor(role, name, tensor=strong_ref(tensor))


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

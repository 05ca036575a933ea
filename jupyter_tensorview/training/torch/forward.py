"""Measures the inputs of a model, the output of each of its modules, and its loss."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import islice
from threading import get_ident
from typing import Any

import torch

from ...compat.torch.tensors import version_of
from ...compat.torch.training import is_capturing_graph, is_dropout, is_in_backward, is_transformed
from ..measurements import Inputs, Series
from ..monitor import Monitor
from .calls import RecordedCall, copied, random_state, tensors_in
from .model import ModelIndex, forward_code
from .reductions import dead_units, is_measurable, norm, plain

#: The most that the copies of one step's inputs, buffers and output gradients may take.
MOST_INPUT_BYTES = 64 * 2**20
_MOST_OUTPUTS = 16
#: A scalar that one of these ops made is one prediction, and no loss.
_RESHAPES = ("Squeeze", "Select", "View", "Reshape")


class ForwardHooks:
    """The hooks are global, so that a copy or a pickle of the model carries none."""

    def __init__(
        self, index: ModelIndex, monitor: Monitor, on_return: Callable[[RecordedCall], None]
    ) -> None:
        self._index, self._monitor, self._on_return = index, monitor, on_return
        #: The position at which each module first returned, and whether it last ran with gradients.
        self.order: dict[str, int] = {}
        self.has_grad: dict[str, bool] = {}
        #: How many calls there have been, and in which of them each module last had work to do.
        self.count = 0
        self.last_used: dict[str, int] = {}
        #: The modules with weights whose output a backward pass has reached. Once it is cleared,
        #: their outputs are followed again.
        self.reached: set[str] = set()
        #: The calls that belong to the coming update, and the latest that took data.
        self.calls: list[RecordedCall] = []
        self.last_call: RecordedCall | None = None
        #: How many calls in training mode a backward pass has reached since the last update.
        self.backward_passes = 0
        #: Is given the name, the module and the output of each that returns a mapping.
        self.on_mapping: Callable[[str, Any, Any], None] | None = None
        #: Whether there has been a call without gradients since the last update.
        self.has_inferred = False
        self.is_paused = False
        self._depth = self._bytes = 0
        self._call: RecordedCall | None = None
        self._latest_held: RecordedCall | None = None
        self._last_output: tuple[Callable[[], Any], int | None] = lambda: None, None
        self._thread = get_ident()

    @property
    def inputs(self) -> Inputs | None:
        return self.last_call.inputs if self.last_call else None

    def forget_calls(self) -> None:
        self._depth, self._bytes, self.calls, self._latest_held = 0, 0, [], None

    def settle(self) -> None:
        """If no other call led to an update, the last one in eval mode did."""
        if self._latest_held and not self.calls:
            self._admit(self._latest_held)

    # A compiler must see nothing, or it would break its graph here.
    def before(self, module: Any, args: Any) -> None:
        if torch.compiler.is_compiling() or not self._is_ours():
            return
        if self._depth and id(module) in self._index.paths:
            self._depth += 1
        else:
            self._monitor.guarded(self._enter, module, args)

    def after(self, module: Any, args: Any, *rest: Any) -> None:
        if not torch.compiler.is_compiling() and self._depth and self._is_ours():
            self._monitor.guarded(self._leave, module, args, *rest)

    def _is_ours(self) -> bool:
        return not self.is_paused and get_ident() == self._thread and not is_transformed()

    def _enter(self, module: Any, args: tuple[Any, ...]) -> None:
        index = self._index
        if self._depth and id(module) not in index.paths:
            index.meet(module)
        if id(module) not in index.paths:
            return
        if not self._depth:
            if is_in_backward():  # A checkpoint repeats the call, to take its gradient.
                self.reached.add(index.paths[id(module)])
                return
            if is_capturing_graph():
                return
            self._call = self._begin_call(module, args)
        self._depth += 1

    def _begin_call(self, module: Any, args: tuple[Any, ...]) -> RecordedCall | None:
        """Arguments are read now, since the call may write to them."""
        index, has_grad = self._index, torch.is_grad_enabled()
        self.has_inferred |= not has_grad
        # A call without gradients is no part of a step, but it may write to buffers.
        if not has_grad and not (module.training and index.buffers):
            return None
        named = dict(zip(_parameter_names(module, len(args)), args, strict=True))
        tensors = tensors_in(named)
        present = (*(tensor for _, tensor in tensors), *islice(module.parameters(), 1))
        devices = {tensor.device for tensor in present if not tensor.is_meta}
        kinds = filter(torch.is_autocast_enabled, {"cpu", *(device.type for device in devices)})
        call = RecordedCall(
            module=module,
            devices=devices,
            random_state=random_state(devices),
            autocast={kind: torch.get_autocast_dtype(kind) for kind in kinds},
            has_grad=has_grad,
            modes=[(each, each.training) for each in index.modules.values()],
        )
        is_part = module is not index.model
        call.is_fed = is_part and bool(self.calls) and any(t.grad_fn for _, t in tensors)
        if self._reserve(call, [tensor for _, tensor in tensors]):
            call.args = call.inputs = copied(args)
        buffers = {(id(b.module), b.attribute): b.tensor for b in index.buffers}
        buffers = {key: tensor for key, tensor in buffers.items() if is_measurable(tensor)}
        if self._reserve(call, buffers.values()):
            call.buffers = {key: tensor.detach().clone() for key, tensor in buffers.items()}
        self._measure_inputs(tensors, call)
        self.count += has_grad
        self._last_output = lambda: None, None
        return call

    def _reserve(self, call: RecordedCall, tensors: Iterable[Any]) -> bool:
        """Whether the step has room for them. Validation leaves half of it to training."""
        size = sum(tensor.numel() * tensor.element_size() for tensor in tensors)
        room = MOST_INPUT_BYTES if call.has_grad else MOST_INPUT_BYTES // 2
        if self._bytes + size + (0 if call.is_admitted else call.size) > room:
            return False
        call.size += size
        self._bytes += size if call.is_admitted else 0
        return True

    def _measure_inputs(self, tensors: list[tuple[str, Any]], call: RecordedCall) -> None:
        for name, tensor in tensors if call.has_grad and not call.is_fed else ():
            call.elements = call.elements or tensor.numel()
            if is_measurable(tensor):
                call.add(Series("input", name), plain(tensor).abs().amax())

    def _leave(self, module: Any, args: Any, kwargs: Any, *output: Any) -> None:
        if id(module) not in self._index.paths:
            return
        self._depth -= 1
        call = self._call
        if call and call.has_grad and output:  # torch passes no keywords if the call raised
            self._measure_output(module, args, output[0], call)
        if call and not self._depth:
            self._call = None
            if output:
                self._add_keywords(kwargs, call)
            self._end_call(call, output[0] if output else None)

    def _measure_output(self, module: Any, args: Any, output: Any, call: RecordedCall) -> None:
        name = self._index.paths[id(module)]
        self.order.setdefault(name, len(self.order))
        if name in self._index.owners and name not in self.reached:
            for node in filter(None, (each.grad_fn for _, each in tensors_in({"": output}))):
                node.register_prehook(lambda _, reached=self.reached: reached.add(name))
        if not isinstance(output, torch.Tensor):
            if self.on_mapping and isinstance(output, Mapping):
                self.on_mapping(name, module, output)
            output = _largest(output)
        if output is None or output.numel():  # an expert may be called with no examples
            self.last_used[name] = self.count
        self.has_grad[name] = torch.is_grad_enabled()
        if not is_measurable(output) or not (output.ndim or output.requires_grad):  # a metric
            return
        # A container returns the very tensor that was just measured, and a dropout adds nothing.
        last, version = self._last_output
        source = args[0] if args and is_dropout(module) else output
        is_known = last() is source and version is not None and version == version_of(source)
        self._last_output = weakref.ref(output), version_of(output)
        if is_known:
            return
        values = plain(output)
        call.add(Series("activation", name), norm(values), values.numel())
        if name in self._index.rectifiers and (dead := dead_units(values)):
            call.add(Series("dead", name), *dead)

    def _add_keywords(self, kwargs: Mapping[str, Any], call: RecordedCall) -> None:
        """torch shows these to a global hook only after the call."""
        if kwargs:
            tensors = tensors_in(kwargs)
            self._measure_inputs(tensors, call)
            if call.args is not None and self._reserve(call, [tensor for _, tensor in tensors]):
                call.kwargs = copied(dict(kwargs))
                names = _parameter_names(call.module, len(call.args))
                call.inputs = {**dict(zip(names, call.args, strict=True)), **call.kwargs}
            else:
                call.args = call.inputs = None

    def _end_call(self, call: RecordedCall, output: Any) -> None:
        if not call.has_grad:
            self._bytes += call.size
            self._on_return(call)
            return
        if call.is_fed and self.last_call:
            call.inputs, call.elements = self.last_call.inputs, self.last_call.elements
        outputs = [pair for pair in tensors_in({"output": output}) if pair[1].grad_fn]
        loss = _loss_among(outputs, is_whole_model=call.module is self._index.model)
        if loss:
            call.add(Series("loss", "loss"), plain(loss[1]).reshape(()).clone())
        call.loss_path = loss[0] if loss else None
        for path, tensor in outputs[:_MOST_OUTPUTS]:
            hook = partial(self._monitor.guarded, self._on_output_gradient, call, path)
            tensor.register_hook(hook)
        # In eval mode it is validation, even with gradients on, unless it is trained on.
        if self._index.model.training:
            self._admit(call)
        else:
            self._latest_held = call
        self._on_return(call)

    def _admit(self, call: RecordedCall) -> None:
        self._monitor.add(call.values)
        call.values, call.is_admitted = [], True
        self._bytes += call.size
        self.calls.append(call)
        self.last_call = call

    def _on_output_gradient(self, call: RecordedCall, path: str, gradient: Any) -> None:
        if self.is_paused or gradient is None or is_transformed():
            return
        if not call.is_admitted:
            self._admit(call)
        elif call not in self.calls:  # Another optimizer has made its update since, as in a GAN.
            self.calls.insert(0, call)
        if not call.output_gradients and call.modes[0][1]:
            self.backward_passes += 1
        if path != call.loss_path and call.loss_path in call.output_gradients:
            return  # It comes from the model's own loss.
        call.output_gradients[path] = gradient.detach() if self._reserve(call, [gradient]) else None


def _largest(output: Any) -> Any:
    """Of the tensors of floats that are among its items."""
    is_flat = isinstance(output, tuple | list | dict)
    items = (output.values() if isinstance(output, dict) else output) if is_flat else ()
    tensors = [item for item in items if is_measurable(item)]
    tensors = tensors or [each for _, each in tensors_in({"": output}) if is_measurable(each)]
    return max(tensors, key=torch.numel, default=None)


def _loss_among(outputs: list[tuple[str, Any]], *, is_whole_model: bool) -> tuple[str, Any] | None:
    """The scalar named `loss`, or else the only scalar that the whole model computes."""
    scalars = [pair for pair in outputs if pair[1].numel() == 1 and pair[1].is_floating_point()]
    named = [pair for pair in scalars if pair[0].endswith(".loss")]
    if named or not is_whole_model or len(scalars) != 1:
        return named[0] if named else None
    path, tensor = scalars[0]
    is_reduced = not tensor.ndim and not tensor.grad_fn.name().startswith(_RESHAPES)
    return scalars[0] if is_reduced and path.endswith(("output", "]")) else None


def _parameter_names(module: Any, count: int) -> list[str]:
    code = forward_code(module)
    names = list(code.co_varnames[1 : code.co_argcount]) if code else []
    return [*names, *(f"args[{at}]" for at in range(len(names), count))][:count]

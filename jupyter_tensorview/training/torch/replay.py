"""Makes the calls of a step again, as they were when it met its NaN."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch

from ...compat.torch.training import set_buffer
from .calls import RecordedCall, random_state, tensors_in
from .model import ModelIndex
from .reductions import is_measurable, norm, plain

#: At the first NaN, the trainable weights are copied to the host if they take no more than this.
MOST_WEIGHT_BYTES = 2 * 2**30


class StepReplay:
    """Holds the model, its weights as the step met them, and the step's calls in order."""

    def __init__(self, index: ModelIndex, calls: Sequence[RecordedCall]) -> None:
        self._model, self.calls = index.model, [*calls]
        weights = [each.tensor for each in index.weights.values() if each.tensor.requires_grad]
        size = sum(tensor.numel() * tensor.element_size() for tensor in weights)
        #: Without a copy, the step can be repeated only if the training stops at once.
        self.has_weights = size <= MOST_WEIGHT_BYTES and all(
            type(tensor) is torch.nn.Parameter for tensor in weights
        )
        kept = weights if self.has_weights else []
        self._weights = [(tensor, tensor.detach().to("cpu", copy=True)) for tensor in kept]

    @contextmanager
    def restored(self, call: RecordedCall) -> Iterator[None]:
        """Puts the model and the random state back to before a call, and afterwards as they are."""
        with ExitStack() as stack:
            for restore in random_state(call.devices):
                stack.callback(restore)
            for tensor, saved in self._weights:
                stack.callback(setattr, tensor, "data", tensor.data)
                tensor.data = saved.to(tensor.device, copy=True)
            for module, is_training in call.modes:
                stack.callback(setattr, module, "training", module.training)
                module.training = is_training
                for name, tensor in module.named_buffers(recurse=False):
                    stack.callback(set_buffer, module, name, tensor)
                    set_buffer(module, name, call.buffers.get((id(module), name), tensor).clone())
            stack.enter_context(torch.set_grad_enabled(call.has_grad))
            for restore in call.random_state:
                restore()
            yield

    def program(self, call: RecordedCall, *, backward: bool) -> Callable[..., Any]:
        """A function of the call's arguments. For `backward` it returns a scalar whose gradient at
        each output is the one that the step's loss brought there.
        """
        model = self._model
        path = next(name for name, module in model.named_modules() if module is call.module)
        autocast, gradients = call.autocast, call.sound_gradients()

        # It reaches the part through the model, so that a probe gives whole paths.
        def program(*args: Any, **kwargs: Any) -> Any:
            # A computed argument may be written to, which a leaf may not.
            args = tuple(x.clone() if getattr(x, "requires_grad", False) else x for x in args)
            with ExitStack() as stack:
                for device_type, dtype in autocast.items():
                    stack.enter_context(torch.autocast(device_type, dtype))
                output = model.get_submodule(path)(*args, **kwargs)
            return _objective(output, gradients) if backward else output

        program.__name__ = type(call.module).__name__
        with suppress(ValueError):  # TorchScript has no signature
            vars(program)["__signature__"] = inspect.signature(call.module.forward)
        return program


def _objective(output: Any, gradients: dict[str, Any]) -> Any:
    terms = []
    for path, tensor in tensors_in({"output": output}):
        if path in gradients:
            gradient = torch.ones_like(tensor) if gradients[path] is None else gradients[path]
            # A masked output may be -inf, which 0 must not multiply.
            terms.append((torch.where(gradient != 0, tensor, 0).float() * gradient).sum())
    return sum(terms[1:], terms[0])


def has_finite_norms(output: Any) -> bool:
    """False also for finite values that are too large to square, which the watch takes for inf."""
    return all(norm(plain(t)).isfinite() for _, t in tensors_in({"": output}) if is_measurable(t))

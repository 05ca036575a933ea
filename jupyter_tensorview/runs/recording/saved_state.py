"""Lets one call be made again and again, each time from the same state."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .calls import UserCall
from .state import HeldState


class SavedState:
    """The weights, buffers, gradients, arguments, containers and random generators of a call.

    Writes into torch's tensors are learned under `op_by_op`. So make the call there once before
    making it compiled: `restore` then undoes the compiled call's writes to the same tensors too.
    """

    def __init__(self, call: UserCall) -> None:
        self.held = held = HeldState(call)
        #: The paths of what cannot be put back: iterators, and very large arrays and containers.
        self.unsaved = [*held.iterators, *held.unwatched]
        self._torch = None
        if "torch" in sys.modules:
            from .torch.state import TorchState

            self._torch = TorchState([tensor for _, tensor in held.tensors])

    @contextmanager
    def op_by_op(self) -> Iterator[None]:
        """Turns `torch.compile` and `jax.jit` off, for a plain call or for a recorded one."""
        with ExitStack() as stack:
            if self._torch:
                stack.enter_context(self._torch.watching_writes())
            if jax := sys.modules.get("jax"):
                stack.enter_context(jax.disable_jit())
            yield

    def drew_random_numbers(self) -> bool:
        """Whether torch's own generators have moved since the state was saved or restored."""
        return self._torch is not None and self._torch.drew_random_numbers()

    def restore(self) -> None:
        self.held.restore()
        if self._torch:
            self._torch.restore()

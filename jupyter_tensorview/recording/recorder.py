"""What each framework supplies to a probe."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ..runs.journal import Journal
from ..runs.records import ValueState
from .calls import Named, UserCall, call_through


class Recorder:
    """Tells a journal of the ops that run while it is `watching`."""

    #: How the display names the kind of program.
    dialect = ""

    def __init__(self, journal: Journal, request: UserCall) -> None:
        self.journal, self.request = journal, request
        self.title = request.title

    def arguments(self) -> Sequence[ValueState]:
        """The tensors among the call's arguments. It is asked once, before the call."""
        raise NotImplementedError

    def watching(self) -> AbstractContextManager[object]:
        return nullcontext()

    def call(self) -> Any:
        return call_through(self.request.function, self.request.args, self.request.kwargs)

    def backward(self, output: Any) -> Sequence[Named]:
        """Runs the backward pass, and gives each gradient under the name of what it is of."""
        raise NotImplementedError

    def datum_of(self, tensor: object) -> ValueState | None:
        """None for a tensor of another framework."""
        raise NotImplementedError

    def explain(self, error: Exception) -> None:
        """Tells the journal where the call raised."""
        raise NotImplementedError

    def close(self) -> None:
        """Lets go of the call's tensors now, and not at the next garbage collection."""

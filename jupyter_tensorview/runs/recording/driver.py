"""Runs one call under the recorders of its frameworks."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from ...frames import interruptible
from ...graphs.model import Type, Value
from ...graphs.readers.registry import is_graph
from ...options import Options
from ...tensors.readers.registry import source_of
from ..events import (
    BoundaryEvent,
    BoundaryRole,
    EventConsumer,
    EventStream,
    Operand,
    ValueState,
)
from ..facts import CallFacts
from ..measure import measure
from ..probe.analysis import Outcome, analyze_run
from .calls import (
    Named,
    Recorder,
    UserCall,
    held_tensors,
    is_the_calls_own,
    leaves,
    message_of,
)


class Framework(Enum):
    TORCH = "torch"
    JAX = "jax"
    ONNX = "onnx"


_FRAMEWORK_OF_PACKAGE = {each.value: each for each in Framework} | {"jaxlib": Framework.JAX}


def run_probe(call: UserCall, options: Options, consumers: Sequence[EventConsumer] = ()) -> Outcome:
    """Makes the call once. `consumers` receive its events after the probe's own consumers."""
    recorders: list[Recorder] = []
    try:
        return interruptible(analyze_run)(partial(_record, call, recorders), options, consumers)
    except KeyboardInterrupt:
        for recorder in recorders:
            recorder.recover_from_interrupt()
        raise
    finally:
        for recorder in recorders:
            recorder.close()


def _record(
    call: UserCall, recorders: list[Recorder], events: EventStream
) -> tuple[Any, Exception | None, CallFacts]:
    """Fills `recorders`, so that the caller can close them whatever happens."""
    for framework in _frameworks(call):
        recorders.append(_open_recorder(framework, events, call))
    return _run(call, events, recorders)


def _open_recorder(framework: Framework, events: EventStream, call: UserCall) -> Recorder:
    """A recorder is imported only when it is needed, since it imports its framework."""
    match framework:
        case Framework.TORCH:
            from .torch.recorder import TorchRecorder

            return TorchRecorder(events, call)
        case Framework.JAX:
            from ...compat.jax.release import require_program_support

            require_program_support("probing a jax function")
            from .jax.recorder import JaxRecorder

            return JaxRecorder(events, call)
        case Framework.ONNX:
            from .onnx.recorder import OnnxRecorder

            return OnnxRecorder(events, call)


def _run(
    call: UserCall, events: EventStream, recorders: Sequence[Recorder]
) -> tuple[Any, Exception | None, CallFacts]:
    """The first recorder makes the call; the others only watch."""
    caller = recorders[0]
    facts = CallFacts(caller.title, caller.dialect)
    cross = partial(_cross_boundary, events, recorders)
    arguments = cross("argument", [pair for each in recorders for pair in each.arguments])
    facts.arguments = [*dict.fromkeys(state for _, state in arguments)]
    output = error = None
    gradients: Sequence[Named] = ()
    try:
        with ExitStack() as stack:
            for recorder in recorders:
                stack.enter_context(recorder.watching())
            output = caller.call()
            events.call_returned()
            if call.backward:
                gradients = caller.backward(output)
    except Exception as raised:
        if not is_the_calls_own(raised):
            raise
        error = raised
    for recorder in recorders:
        if recorder.own_error:
            raise recorder.own_error
    results = [*leaves([("", output)])]
    changed: list[Named] = []
    if error is None:
        held = [*held_tensors([("output", output), *call.arguments(), *call.captured()])]
        changed = [pair for each in recorders for pair in each.changed_state(held)]
    facts.results = [state for _, state in cross("output", results)]
    facts.gradients = cross("gradient", gradients)
    returned = {id(tensor) for _, tensor in results}
    cross("state", [(name, tensor) for name, tensor in changed if id(tensor) not in returned])
    if error is not None:
        caller.report_failure(error)
        facts.error = type(error).__name__, message_of(error)
    return output, error, facts


def _cross_boundary(
    events: EventStream, recorders: Sequence[Recorder], role: BoundaryRole, named: Sequence[Named]
) -> list[tuple[str, ValueState]]:
    """Emits the values that enter or leave the run, and returns the state of each."""
    known = [recorder.states_of([tensor for _, tensor in named]) for recorder in recorders]
    crossed = []
    for (name, tensor), *states in zip(named, *known, strict=True):
        tensor = np.asarray(tensor) if isinstance(tensor, float | complex) else tensor
        if state := next(filter(None, states), None) or _unrecorded_state(tensor):
            events.boundary(BoundaryEvent(role, name, Operand(state, tensor)))
            crossed.append((name, state))
    return crossed


def _unrecorded_state(tensor: object) -> ValueState | None:
    """None for a module, and for an array that it would take a computation to read."""
    source = source_of(tensor)
    if source is None or source.residence == "lazy":
        return None
    type = Type(source.metadata.dtype, source.metadata.shape)
    return ValueState(Value("result", type), measure(source))


def _frameworks(call: UserCall) -> list[Framework]:
    """Those of the function, its arguments and its variables; failing that, all imported ones."""
    function = call.function
    own = _frameworks_of([function])
    if not (callable(function) or (own and is_graph(function))):
        raise TypeError(
            f"cannot probe a {type(function).__name__}: expected a function, a module or a graph, "
            "followed by its arguments, as in probe(model, x)"
        )
    if not callable(function):
        return own
    reached = [value for _, value in (*leaves(call.arguments()), *call.captured())]
    eager = Framework.TORCH, Framework.JAX
    chosen = [each for each in dict.fromkeys(own + _frameworks_of(reached)) if each in eager]
    chosen = chosen or [each for each in eager if each.value in sys.modules]
    if not chosen:
        raise TypeError("probe records the ops of torch and jax, and neither has been imported")
    return chosen


def _frameworks_of(objects: Sequence[object]) -> list[Framework]:
    modules = []
    for obj in objects:
        modules += [cls.__module__ for cls in type(obj).__mro__]
        if isinstance(obj, type(sys)):
            modules.append(obj.__name__)
    packages = (str(module).partition(".")[0].partition("_")[0] for module in modules)
    return [*dict.fromkeys(filter(None, map(_FRAMEWORK_OF_PACKAGE.get, packages)))]

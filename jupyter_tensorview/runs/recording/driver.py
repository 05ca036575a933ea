"""Runs one call under the recorders of its frameworks."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from ...collections.leaves import Named, leaves
from ...frames import interruptible
from ...graphs.model import Value
from ...graphs.readers.registry import is_graph
from ...options import Options
from ..events import (
    BoundaryEvent,
    BoundaryRole,
    EventConsumer,
    EventStream,
    ExternalTensor,
    Operand,
    ValueState,
)
from ..facts import CallFacts
from ..probe.analysis import Outcome, analyze_run
from .arrays import measured_state
from .calls import Recorder, UserCall, contained, is_the_calls_own, message_of
from .outputs import OpenedOutput
from .state import Changes, HeldState, shown_name

_PLAIN = (np.ndarray, np.generic, float, complex)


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
    if not recorders:
        recorders.append(Recorder(events, call))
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
    paths = {key: path for each in recorders for key, path in each.module_paths().items()}
    held = HeldState(caller.user_call, paths)
    for recorder in recorders:
        recorder.begin(held)
    cross = partial(_cross_boundary, events, recorders, held)
    arguments = _arguments(recorders)
    facts.arguments = [*dict.fromkeys(state for _, state in cross("argument", arguments))]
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
    opened = OpenedOutput(output)
    changed: list[Named] = []
    changes = Changes()
    if error is None:
        changes = held.changes()
        gradients = [*gradients, *(pair for each in recorders for pair in each.gradients())]
        changed = [
            pair for each in recorders for pair in each.changed_state(changes, opened.values)
        ]
        changed += _changed_arrays(changes, arguments)
        facts.changed_values, facts.unwatched = changes.values, held.unwatched
    facts.result = opened.tree
    returned = [pair for pair in opened.values if pair[0] not in opened.in_objects]
    held_by_output = [(f"output{p}", x) for p, x in opened.values if p in opened.in_objects]
    facts.results = [state for _, state in cross("output", returned)]
    plain, held_states = iter(facts.results), (s for _, s in cross("state", held_by_output))
    facts.outputs = [
        (path, next(held_states if path in opened.in_objects else plain))
        for path, _ in opened.values
    ]
    facts.gradients = cross("gradient", gradients)
    facts.changes = [(changes.from_the_end(n), state) for n, state in cross("state", changed)]
    facts.seconds = events.seconds
    for recorder in recorders:
        recorder.describe(facts)
    if not events.op_count and all(isinstance(x, _PLAIN) for _, x in arguments + opened.values):
        facts.dialect, facts.sees_ops = Recorder.dialect, False
    if error is not None:
        caller.report_failure(error)
        facts.error = type(error).__name__, message_of(error)
    return output, error, facts


def _arguments(recorders: Sequence[Recorder]) -> list[Named]:
    """Those of each framework, and then the numpy arrays that none of them has taken."""
    named = [pair for each in recorders for pair in each.arguments]
    taken = {id(tensor) for _, tensor in named}
    given = contained(recorders[0].user_call.arguments())
    return named + [(n, x) for n, x in given if isinstance(x, np.ndarray) and id(x) not in taken]


def _changed_arrays(changes: Changes, arguments: Sequence[Named]) -> list[Named]:
    labels = {id(tensor): f"argument {name}" for name, tensor in reversed(arguments)}
    named: dict[int, Named] = {}
    for path, array in changes.tensors:
        is_changed = path in changes.replaced or id(array) in changes.written
        if is_changed and isinstance(array, np.ndarray | np.generic):
            named.setdefault(id(array), (labels.get(id(array), shown_name(path)), array))
    return [*named.values()]


def _cross_boundary(
    events: EventStream,
    recorders: Sequence[Recorder],
    held: HeldState,
    role: BoundaryRole,
    named: Sequence[Named],
) -> list[tuple[str, ValueState]]:
    """Emits the values that enter or leave the run, and returns the state of each."""
    known = [recorder.states_of([tensor for _, tensor in named]) for recorder in recorders]
    crossed = []
    for (name, tensor), *states in zip(named, *known, strict=True):
        tensor = np.asarray(tensor) if type(tensor) in (float, complex) else tensor
        state = next(filter(None, states), None)
        is_stale = role != "argument" and state and state.external and isinstance(tensor, _PLAIN)
        if state is None or is_stale:  # numpy may have written to it since
            state = _unrecorded_state(tensor, role, name, held.array_before(tensor))
        events.boundary(BoundaryEvent(role, name, Operand(state, tensor)))
        crossed.append((name, state))
    return crossed


def _unrecorded_state(tensor: object, role: BoundaryRole, name: str, before: object) -> ValueState:
    """For an array that no op has touched. `before` is a copy from before the call, or None."""
    state = measured_state(tensor, name if role == "argument" else "result")
    if role == "argument":
        state.external = ExternalTensor("argument", name, value=state.value)
    elif role == "state":
        # Only a NaN or an inf that the array has gained is the call's doing.
        state.external = ExternalTensor("result", value=state.value)
        had = measured_state(before, "").non_finite if before is not None else frozenset()
        if had and state.non_finite <= had:
            state.value = Value("", state.value.type)
            state.external = ExternalTensor("constant", value=state.value)
    return state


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
    reached = [value for _, value in (*contained(call.arguments()), *call.captured())]
    reached += [value for _, value in leaves(call.arguments())]
    eager = Framework.TORCH, Framework.JAX
    chosen = [each for each in dict.fromkeys(own + _frameworks_of(reached)) if each in eager]
    return chosen or [each for each in eager if each.value in sys.modules]


def _frameworks_of(objects: Sequence[object]) -> list[Framework]:
    modules = []
    for obj in objects:
        modules += [cls.__module__ for cls in type(obj).__mro__]
        if isinstance(obj, type(sys)):
            modules.append(obj.__name__)
    packages = (str(module).partition(".")[0].partition("_")[0] for module in modules)
    return [*dict.fromkeys(filter(None, map(_FRAMEWORK_OF_PACKAGE.get, packages)))]

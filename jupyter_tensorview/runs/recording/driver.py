"""Runs one call under the recorders of its frameworks."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from enum import Enum
from functools import partial
from typing import Any

from ...collections.leaves import Named, leaves
from ...frames import interruptible
from ...graphs.model import Apply, Global
from ...graphs.readers.registry import is_graph
from ...options import Options
from ..events import COMPILED, CallSite, EventConsumer, EventStream, OpCall
from ..facts import CallFacts
from ..probe.analysis import Outcome, analyze_run
from .boundary import Boundary, CallResults
from .calls import OnnxModel, Recorder, UserCall, contained, is_the_calls_own, message_of
from .compiled import CompiledResults
from .state import HeldState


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
    boundary = Boundary(events, recorders, held)
    boundary.enter(facts)
    results = _run_op_by_op(events, recorders, boundary)
    failed_op_by_op = results.error
    compiler = next((each for each in recorders if each.skipped_compiler), None)
    if compiler and (results.error is None or compiler.may_fail_op_by_op):
        compiled = CompiledResults(events, compiler.skipped_compiler)
        results = _run_compiled(recorders, held, boundary, results, compiled)
        facts.compiled = compiled.summary
    boundary.leave(results, facts)
    facts.seconds = events.seconds
    for recorder in recorders:
        recorder.describe(facts)
    if results.error is not None:
        if failed_op_by_op:
            caller.report_failure(results.error)
        else:
            events.fail(OpCall(COMPILED, CallSite(), lambda: Apply(Global(COMPILED))), ())
        facts.error = type(results.error).__name__, message_of(results.error)
    return results.output, results.error, facts


def _run_op_by_op(
    events: EventStream, recorders: Sequence[Recorder], boundary: Boundary
) -> CallResults:
    caller, output, error = recorders[0], None, None
    gradients: Sequence[Named] = ()
    try:
        with ExitStack() as stack:
            for recorder in recorders:
                stack.enter_context(recorder.watching())
            output = caller.call()
            events.call_returned()
            if caller.user_call.backward:
                gradients = caller.backward(output)
    except Exception as raised:
        if not is_the_calls_own(raised):
            raise
        error = raised
    for recorder in recorders:
        if recorder.own_error:
            raise recorder.own_error
    return boundary.gather(output, gradients) if error is None else CallResults.of(output, error)


def _run_compiled(
    recorders: Sequence[Recorder],
    held: HeldState,
    boundary: Boundary,
    stepped: CallResults,
    compiled: CompiledResults,
) -> CallResults:
    """Undoes the call, and makes it again as it really runs."""
    obstacles = [f"it could not rewind the iterator {path}" for path in held.iterators]
    if why := next(filter(None, [*obstacles, *(r.why_no_rerun() for r in recorders)]), ""):
        compiled.summary = replace(compiled.summary, why_not_run=why)
        return stepped
    copies = boundary.copies(stepped)
    is_random = any(each.drew_random_numbers() for each in recorders)
    compiled.summary = replace(compiled.summary, is_random=is_random)
    held.restore()
    for recorder in recorders:
        recorder.restore()
    try:
        output, gradients = recorders[0].call_compiled()
    except Exception as error:
        if not is_the_calls_own(error):
            raise
        compiled.note(differs=stepped.error is None)
        return CallResults.of(None, error)
    real = boundary.gather(output, gradients)
    if stepped.error is None and recorders[0].sees_ops:
        boundary.link(real, stepped, copies, compiled)
    return real


def _frameworks(call: UserCall) -> list[Framework]:
    """Those of the function, its arguments and its variables; failing that, all imported ones."""
    function = call.function
    own = [Framework.ONNX] if isinstance(function, OnnxModel) else _frameworks_of([function])
    if not (callable(function) or (own and is_graph(function)) or isinstance(function, OnnxModel)):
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
    return chosen or [each for each in eager if _is_ready(each)]


def _is_ready(framework: Framework) -> bool:
    """Whether it is imported, in a release that can be recorded."""
    if framework is Framework.JAX and "jax" in sys.modules:
        from ...compat.jax.release import UnsupportedRelease, require_program_support

        try:
            require_program_support("probing a jax function")
        except UnsupportedRelease:
            return False
    return framework.value in sys.modules


def _frameworks_of(objects: Sequence[object]) -> list[Framework]:
    modules = []
    for obj in objects:
        modules += [cls.__module__ for cls in type(obj).__mro__]
        if isinstance(obj, type(sys)):
            modules.append(obj.__name__)
    packages = (str(module).partition(".")[0].partition("_")[0] for module in modules)
    return [*dict.fromkeys(filter(None, map(_FRAMEWORK_OF_PACKAGE.get, packages)))]

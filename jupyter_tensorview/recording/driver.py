"""One probe, from the choice of a recorder to the snapshot."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..adapters.graphs import is_graph
from ..adapters.registry import source_of
from ..graphs.model import Type, Value
from ..options import Options
from ..runs.journal import Journal
from ..runs.reading import take_reading
from ..runs.records import Operand, ValueState
from ..runs.report import Run, report
from ..runs.snapshot import RunSnapshot
from ..runs.verdict import Verdict, judge
from .calls import Named, UserCall, is_the_calls_own, leaves
from .recorder import Recorder

#: The framework of each package whose objects give it away.
_FRAMEWORKS = {"torch": "torch", "jax": "jax", "jaxlib": "jax", "onnx": "onnx"}


@dataclass(frozen=True)
class Outcome:
    output: Any
    error: Exception | None
    verdict: Verdict
    snapshot: RunSnapshot


def run_probe(request: UserCall, options: Options) -> Outcome:
    journal = Journal(source_of, options)
    recorders: list[Recorder] = [
        _open_recorder(name, journal, request) for name in _frameworks(request)
    ]
    try:
        return _run(request, journal, recorders)
    finally:
        for recorder in recorders:
            recorder.close()


def _open_recorder(framework: str, journal: Journal, request: UserCall) -> Recorder:
    if framework == "torch":
        from .torch import recorder as torch_recorder

        return torch_recorder.open_recorder(journal, request)
    if framework == "jax":
        from .jax import recorder as jax_recorder

        return jax_recorder.open_recorder(journal, request)
    from .onnx import recorder as onnx_recorder

    return onnx_recorder.open_recorder(journal, request)


def _run(request: UserCall, journal: Journal, recorders: Sequence[Recorder]) -> Outcome:
    lead = recorders[0]
    run = Run(lead.title, lead.dialect, [d for each in recorders for d in each.arguments()])
    output = error = None
    gradients: Sequence[Named] = ()
    try:
        with ExitStack() as stack:
            stack.callback(journal.progress.close)
            for recorder in recorders:
                stack.enter_context(recorder.watching())
            output = lead.call()
            if request.backward:
                gradients = lead.backward(output)
    except Exception as raised:
        if not is_the_calls_own(raised):
            raise
        error = raised
        lead.explain(error)
        run.error = type(error).__name__, str(error)
    for _, tensor in leaves([("", output)]):
        run.results += _deliver(tensor, "the output", journal, recorders)
    for name, tensor in gradients:
        delivered = _deliver(tensor, f"the gradient of {name}", journal, recorders)
        run.gradients += [(name, datum) for datum in delivered]
    verdict = judge(journal)
    return Outcome(output, error, verdict, report(journal, run, verdict))


def _deliver(
    tensor: object, place: str, journal: Journal, recorders: Sequence[Recorder]
) -> list[ValueState]:
    datum = next(filter(None, (recorder.datum_of(tensor) for recorder in recorders)), None)
    if datum is None:
        tensor = np.asarray(tensor) if isinstance(tensor, float | complex) else tensor
        source = source_of(tensor)
        if source is None or source.residence == "lazy":
            return []
        type = Type(source.metadata.dtype, source.metadata.shape)
        datum = ValueState(Value("result", type), take_reading(source))
    journal.deliver(Operand(datum, tensor), place)
    return [datum]


def _frameworks(request: UserCall) -> list[str]:
    """The function or its arguments usually say. Otherwise any that is imported may be used."""
    function = request.function
    own = _frameworks_of([function])
    if not (callable(function) or (own and is_graph(function))):
        raise TypeError(
            f"cannot probe a {type(function).__name__}: expected a function, a module or a graph, "
            "followed by its arguments, as in probe(model, x)"
        )
    if not callable(function):
        return own
    found = own + _frameworks_of([leaf for _, leaf in leaves(request.arguments())])
    named = _frameworks_of([value for _, value in request.captured()])
    imported: list[str] = [name for name in ("torch", "jax") if name in sys.modules]
    chosen = [name for name in dict.fromkeys(found + named) if name != "onnx"] or imported
    if not chosen:
        raise TypeError("probe records the ops of torch and jax, and neither has been imported")
    return chosen


def _frameworks_of(objects: Sequence[object]) -> list[str]:
    modules = []
    for obj in objects:
        modules += [cls.__module__ for cls in type(obj).__mro__]
        if isinstance(obj, type(sys)):
            modules.append(obj.__name__)
    packages = (str(module).partition(".")[0].partition("_")[0] for module in modules)
    return [*dict.fromkeys(_FRAMEWORKS[package] for package in packages if package in _FRAMEWORKS)]

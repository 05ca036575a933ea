"""The verdict on a compiled call, and the search for its fault."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

from ...comparison.verdict import Verdict
from ...document.code import source_code
from ...document.line import Span
from ...document.report import ByMedium, Section
from ...document.words import format_count, shortened
from ...runs.divergence.closeness import ceiling_of, format_percent
from ...runs.layers.places import format_place
from ...runs.recording.calls import OnnxModel
from ...runs.values.model import KeptRun
from ...tensors.scan.progress import open_bar
from ..experiment import Experiment, invoke
from ..finding import CheckFinding, blamed, incomplete
from .results import ResultsVerdict, SeenResults, allowance_of, judge_results, results_of
from .windows import CannotPlace, GraphOp, SplitProgram, smallest_window

#: An error that rounding could just explain is a fault if so few ops cause half of it.
_FEW_OPS = 3
_MOST_NAMED = 8
_NOT_COMPILED = (
    "nothing was compiled in this call; give it what torch.compile or jax.jit returns, "
    "or an onnxruntime session"
)


class CompiledCheck:
    def __init__(self, experiment: Experiment, rtol: float | None) -> None:
        self._experiment, self._rtol = experiment, rtol
        self._is_session = isinstance(experiment.call.function, OnnxModel)
        self._compiles = 0
        #: The coarsest dtype of the call's products, once a result has given cause to look.
        self._computed_in = ""

    def run(self) -> CheckFinding:
        experiment, call = self._experiment, self._experiment.call
        if self._is_session:
            return self._check_session(call.function.session)
        with experiment.undone(jit=False):
            self._expected = results_of(experiment, self._call)
            is_random = experiment.state.drew_random_numbers()
        if experiment.state.unsaved:
            held = experiment.state.unsaved[0]
            return incomplete(f"the call cannot be repeated, since {held} cannot be put back")
        program = self._program(is_random)
        actual = self._results(self._call)
        if is_random and not self._judge(actual).worst.verdict:
            return self._check_random(program, actual)
        return self._finding(actual, program)

    def _call(self) -> object:
        return invoke(self._experiment.call)

    def _results(self, call: Callable[[], object]) -> SeenResults:
        try:
            return results_of(self._experiment, call)
        finally:
            self._experiment.restore()

    @cached_property
    def _eager_run(self) -> KeptRun:
        return self._experiment.record(self._experiment.call)

    def _program(self, is_random: bool) -> Callable[[], SplitProgram]:
        @cache
        def program() -> SplitProgram:
            if self._eager_run.framework == "jax":
                from .jax import JaxProgram

                return JaxProgram(self._experiment.call, self._results)
            if "torch" not in sys.modules:
                raise CannotPlace("it runs no op of torch or jax")
            from .torch import TorchProgram

            return TorchProgram(
                lambda: self._results(self._call), lambda: self._eager_run, is_random
            )

        return program

    def _check_session(self, session: Any) -> CheckFinding:
        if session is None:
            return incomplete(_NOT_COMPILED)
        from .onnx import OnnxProgram

        program = OnnxProgram(session, self._experiment.call)
        self._expected = program.run(range(0))
        return self._finding(program.compiled(), lambda: program)

    def _check_random(
        self, program: Callable[[], SplitProgram], actual: SeenResults
    ) -> CheckFinding:
        """A compiler draws other numbers from the same seed, unless it is told not to."""
        try:
            actual = program().run(range(sys.maxsize))
        except CannotPlace as why:
            return incomplete(
                f"the call draws random numbers, which differ when compiled, and {why}"
            )
        found = self._finding(actual, program)
        note = "The call draws random numbers, so it was compiled anew to draw those of eager code."
        return replace(found, notes=(*found.notes, note))

    def _judge(
        self, actual: SeenResults, limit: Callable[[str], float] = allowance_of
    ) -> ResultsVerdict:
        def limit_of(dtype: str) -> float:
            return max(limit(dtype), limit(self._computed_in)) if self._rtol is None else self._rtol

        return judge_results(actual, self._expected, self._unchanged, limit_of)

    def _finding(self, actual: SeenResults, program: Callable[[], SplitProgram]) -> CheckFinding:
        judged = self._judge(actual)
        if judged.worst.verdict is Verdict.MISMATCH and not self._is_session:
            self._computed_in = _coarsest_product(self._eager_run)
            judged = self._judge(actual)
        if judged.worst.verdict is Verdict.INCOMPLETE:
            return incomplete(f"{judged.worst.path} {judged.worst.reason}")
        if judged.worst.verdict:
            is_compiled = self._dynamo_changes(actual) or _compiles_anything(program)
            return self._passed(judged) if is_compiled else incomplete(_NOT_COMPILED)
        headline = f"compiled, {judged.worst.path} {judged.worst.reason}"
        could_be_rounding = bool(self._judge(actual, ceiling_of).worst.verdict)
        try:
            with closing(open_bar("placing the fault", " compiles")) as bar:
                return self._placed(program(), judged, headline, could_be_rounding, bar)
        except CannotPlace as why:
            verdict = Verdict.INCOMPLETE if could_be_rounding else Verdict.MISMATCH
            return CheckFinding(verdict, headline, (f"The fault was not placed: {why}.",))

    def _dynamo_changes(self, actual: SeenResults) -> bool:
        """Rounding of its own shows that compiled code ran, with no trace to add to its cache."""
        if "torch" not in sys.modules or self._is_session:
            return False
        with sys.modules["torch"].compiler.set_stance("force_eager"):
            plain = self._results(self._call)
        return judge_results(actual, plain, self._unchanged, allowance_of).error > 0

    def _unchanged(self, path: str) -> object:
        return dict(self._experiment.state.held.tensors).get(path)

    def _passed(self, judged: ResultsVerdict) -> CheckFinding:
        if not judged.error:
            return CheckFinding(Verdict.MATCH, "compiled and op by op, the results are identical")
        why = "as rounding explains" if self._rtol is None else "within rtol"
        apart = f"compiled and op by op, the results are {format_percent(judged.error)} apart"
        return CheckFinding(Verdict.MATCH, f"{apart}, {why}")

    def _placed(
        self,
        program: SplitProgram,
        whole: ResultsVerdict,
        headline: str,
        could_be_rounding: bool,
        bar: Any,
    ) -> CheckFinding:
        @cache
        def is_wrong(window: range) -> bool:
            with _placing():
                judged = self._judge(program.run(window))
            self._compiles += bool(window)
            bar.update()
            return not judged.worst.verdict and (
                judged.error > whole.error / 2 or not could_be_rounding
            )

        if is_wrong(range(0)):
            with _placing():
                at = program.first_traced_wrongly()
            if at is None:
                raise CannotPlace("the results are wrong as soon as the function is traced")
            if drawn := _random_op(program.described(range(at, at + 1))):
                return drawn
            note = "The backend is not at fault: tracing gave a graph that computes something else."
            return _blaming(program, range(at, at + 1), f"{headline}. Tracing goes wrong at", note)
        window = smallest_window(len(program.ops), is_wrong)
        if could_be_rounding and (window is None or len(window) > _FEW_OPS):
            return self._passed(whole)
        if window is None:
            raise CannotPlace("compiled anew, the function is right, so its compiled code is stale")
        ops = program.described(window)
        if drawn := _random_op(ops):
            return drawn
        how = "it is compiled alone" if len(ops) == 1 else "these are compiled together"
        cost = format_count(self._compiles, "compile")
        note = f"The result is wrong when {how}, and all else runs op by op ({cost})."
        found = _blaming(program, window, f"{headline}. The fault is in", note)
        code = source_code(program.reproduction(window).split("\n"))
        script = Section((Span("code that reproduces it", "faint"),), (code,))
        return replace(found, evidence=(ByMedium((replace(script, open=True),), (script,)),))


@contextmanager
def _placing() -> Iterator[None]:
    try:
        yield
    except CannotPlace:
        raise
    except Exception as error:  # noqa: BLE001 - a backend may refuse a part of a graph in any way
        cause = shortened(f"{type(error).__name__}: {error}".partition("\n")[0], 200)
        raise CannotPlace(f"compiling a part of it raised {cause}") from None


def _compiles_anything(program: Callable[[], SplitProgram]) -> bool:
    """True also where that cannot be told."""
    try:
        with _placing():
            return program().compiles_anything()
    except CannotPlace:
        return True


def _random_op(ops: Sequence[GraphOp]) -> CheckFinding | None:
    places = (format_place(op.site, op.name) for op in ops if op.is_random)
    place = next(places, None)
    return incomplete(f"compiled, {place} draws other random numbers") if place else None


def _blaming(program: SplitProgram, window: range, headline: str, note: str) -> CheckFinding:
    ops = program.described(window)
    last, names = ops[-1], [op.name for op in ops]
    if len(names) > _MOST_NAMED:
        names = [names[0], f"{len(names) - 2:,} more ops", names[-1]]
    place = format_place(last.site, " + ".join(names))
    found = CheckFinding(Verdict.MISMATCH, f"{headline} {place}", (note,))
    return blamed(found, last.name, last.site)


def _coarsest_product(run: KeptRun) -> str:
    """Results in float32 are only as exact as the products that led to them."""
    dtypes = {run.values[value].dtype for op in run.ops if op.flops for value in op.outputs}
    dtypes |= {run.precision.matmul, run.precision.convolution} - {"float32"}
    return max(
        ("float16" if each == "tf32" else each for each in dtypes), key=ceiling_of, default=""
    )

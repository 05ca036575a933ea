"""``tv.watch``."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from time import strftime
from types import TracebackType
from typing import TYPE_CHECKING, Any

from ..frames import Author, author_of
from ..options import Options
from ..training.display import TrainingSnapshot, lay_out_training
from ..training.findings import Anomaly, AnomalyList, Finding, Incident, worst_first
from ..training.logged import LoggedValues, logged_leaves
from ..training.measurements import Measurements
from ..training.monitor import Monitor
from ..training.phrases import format_incident
from ..view import Capture, Displayable
from .live_output import LiveOutput

if TYPE_CHECKING:
    from ..training.torch.hooks import TrainingHooks
    from .probe import Probe
    from .watch_probe import UnplacedFault


class Watch(Displayable):
    """The history of a training run. After its block it holds the model only if it met a NaN."""

    def __init__(self, model: Any, optimizers: list[Any], stop: bool) -> None:
        self._watched: tuple[Any, list[Any]] | None = model, optimizers
        self._title = "Training" if model is None else type(model).__name__
        self._stop, self._stop_error_id = stop, 0
        has_hooks = model is not None or bool(optimizers)
        self._monitor = Monitor(self._on_nonfinite, self._refresh, has_hooks)
        self._logged = LoggedValues(self._monitor)
        self._hooks: TrainingHooks | None = None
        self._output: LiveOutput | None = None
        self._logs_before_step: bool | None = None
        self._stall: Finding | None = None
        #: The NaN that `probe` is about, and the function that probes it or says why it cannot.
        self._spoiled: tuple[Incident, Callable[[], Probe | UnplacedFault] | str] | None = None

    def __enter__(self) -> Watch:
        if self._watched is None:
            raise RuntimeError("a watch serves one with block: call tv.watch again")
        (model, optimizers), self._watched = self._watched, None
        self._output = LiveOutput()
        if self._monitor.has_model:
            from ..training.torch.hooks import TrainingHooks

            self._hooks = self._monitor.guarded(TrainingHooks, model, optimizers, self._monitor)
        if self._hooks:
            self._monitor.guarded(self._hooks.install)
        return self

    def __exit__(
        self, cls: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._hooks:
            self._hooks.remove()
        if error is not None:
            self._stop = False
        if error is not None and id(error) == self._stop_error_id:
            _end_at_the_loop(traceback)
        output, monitor = self._output, self._monitor
        try:
            monitor.guarded(self._finish, error is None)
        except FloatingPointError as stop:
            raise stop.with_traceback(None) from None
        finally:
            self._hooks = self._output = None
            if output:
                monitor.guarded(output.finish, self._view, even_after_failure=True)

    def _finish(self, is_complete: bool) -> None:
        if self._hooks:
            self._hooks.finish()
        self._monitor.flush()
        self._stall = self._hooks.stall(is_over=is_complete) if self._hooks else None

    @property
    def findings(self) -> list[Anomaly]:
        """All that is wrong, worst first: a NaN, then what lasts, then what has recovered."""
        return AnomalyList(each.anomaly for each in self._report()[0])

    @property
    def notes(self) -> list[str]:
        """What may be deliberate, or did no harm."""
        return self._report()[1]

    @property
    def first_anomaly(self) -> Anomaly | None:
        """The earliest of the findings, or None."""
        return min(self.findings, key=lambda each: each.step, default=None)

    def log(self, **values: Any) -> None:
        """Adds values to the history. With no optimizer, each call is a step.

        Args:
            **values: Numbers, arrays of numpy, torch or jax, or containers of them. A scalar is
                kept as it is, and any other array as its root mean square. The names `loss`,
                `grads` and `params` say what a value is.
        """
        if self._output is None:
            raise RuntimeError("log inside the block: with tv.watch(...) as watch: ...")
        self._monitor.guarded(self._log, logged_leaves(values))

    def probe(self) -> Probe | UnplacedFault:
        """Repeats the step that made the first NaN or inf, and names the op.

        The step has its arguments, weights, buffers, random state and autocast again, and its
        backward pass if the NaN is in a gradient. The model is left as it was.

        Returns:
            A `Probe`. If no op of the model is to blame, a result that says where the fault is,
            whose `culprit` is None, with the step's `inputs`, `output` and `output_gradient`.

        Raises:
            RuntimeError: There has been no NaN or inf, or its step cannot be repeated.
        """
        self._report()
        if self._spoiled is None:
            raise RuntimeError("there is nothing to probe: the watch has found no NaN or inf")
        incident, repeat = self._spoiled
        if isinstance(repeat, str):
            raise RuntimeError(f"step {incident.step:,} cannot be repeated: {repeat}")
        with ExitStack() as stack:
            if self._hooks:  # The repeated call is no part of the training.
                stack.callback(setattr, self._hooks.forward, "is_paused", False)
                self._hooks.forward.is_paused = True
            return repeat()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the display as one HTML file that needs no network or kernel.

        Args:
            path: The file to write. A page that exists is replaced in one step.

        Raises:
            OSError: The file cannot be written, or it exists and is not a page.
        """
        self._view().save(path)

    def _log(self, named: list[tuple[str, Any]]) -> None:
        hooks, monitor = self._hooks, self._monitor
        if "torch" in sys.modules:
            from ..compat.torch.training import is_capturing_graph

            if is_capturing_graph():
                return
        has_optimizer = hooks is not None and hooks.has_optimizer
        late = has_optimizer and self._follows_its_step()
        self._logged.add(named, hooks.forward.last_call if hooks else None, late=late)
        if has_optimizer:
            return
        if hooks:
            hooks.step_by_hand()
        else:
            monitor.flush()
        if not monitor.stop_error:
            monitor.count("log")
            self._refresh()

    def _follows_its_step(self) -> bool:
        """Whether a call of `log` is about the step that the optimizer has just made."""
        has_forward = self._hooks and self._hooks.has_forward
        if has_forward is not None:
            return not has_forward
        if self._logs_before_step is None:
            self._logs_before_step = self._monitor.steps == 0
        return not self._logs_before_step

    def _on_nonfinite(self, incident: Incident, measurements: Measurements) -> None:
        is_of_buffer = incident.series.quantity == "buffer"
        if self._spoiled is None or (
            self._spoiled[0].series.quantity == "buffer" and not is_of_buffer
        ):
            self._spoiled = incident, self._repeater(incident, measurements)
        # A buffer spoils no update, and the weights that are being trained are still of use.
        if self._stop and not is_of_buffer and not self._monitor.stop_error:
            self._monitor.stop_error = FloatingPointError(self._stop_message(incident))
            self._stop_error_id = id(self._monitor.stop_error)

    def _repeater(
        self, incident: Incident, measurements: Measurements
    ) -> Callable[[], Probe | UnplacedFault] | str:
        hooks = self._hooks
        if hooks is None or hooks.index.model is None:
            return "no model was watched. Call tv.probe on your step function and that batch"
        from ..training.torch.replay import StepReplay
        from .watch_probe import probe_step

        is_late = incident.step < self._monitor.steps and not hooks.has_forward
        replay = StepReplay(hooks.index, [] if is_late else hooks.forward.calls)
        if not (replay.has_weights or self._stop):
            return "its weights could not be kept. Run again with stop=True"
        blamed: Any = measurements.parts[incident.series].call
        return partial(probe_step, replay, incident, blamed or hooks.forward.last_call)

    def _stop_message(self, incident: Incident) -> str:
        said = f"stopped at step {incident.step:,}: {format_incident(incident)}."
        if incident.series.quantity == "update":
            said += " That update has been made."
        elif self._hooks and self._hooks.has_optimizer and incident.step >= self._monitor.steps:
            said += " The update has not been made."
        earlier = (each.anomaly for each in self._monitor.detector.findings())
        causes = [each for each in earlier if each.step < incident.step and not each.recovered]
        if causes:
            said += f" It began at step {causes[-1].step:,}: {causes[-1].reason}."
        if self._spoiled and callable(self._spoiled[1]):
            return f"{said} To name the op, call watch.probe()"
        return f"{said} To name the op, call tv.probe on your step function and that batch"

    def _report(self) -> tuple[tuple[Finding, ...], list[str]]:
        monitor = self._monitor
        if not self._stop:  # or a NaN that is read here would raise in the reader's code
            monitor.guarded(monitor.catch_up)
        stall = self._hooks.stall(is_over=False) if self._hooks else self._stall
        findings, notes = monitor.facts.report()
        findings += [*([stall] if stall else []), *monitor.detector.findings()]
        notes += monitor.detector.notes()
        return worst_first(findings), notes

    def _snapshot(self) -> TrainingSnapshot:
        monitor = self._monitor
        findings, notes = self._report()
        return TrainingSnapshot(
            title=self._title,
            steps=monitor.steps,
            history=monitor.history.snapshot(),
            findings=findings,
            notes=tuple(notes),
            unlisted=monitor.detector.unlisted,
            has_model=monitor.has_model,
            has_loss=monitor.detector.has_loss,
            has_too_many_series=monitor.has_too_many_series,
            can_probe=self._spoiled is not None and callable(self._spoiled[1]),
            failure=monitor.failure,
            running_at=strftime("%H:%M:%S") if self._output else None,
        )

    def _capture(self, options: Options) -> Capture[TrainingSnapshot]:
        return Capture(self._snapshot(), lay_out_training)

    def _refresh(self) -> None:
        if self._output:
            self._output.refresh(self._view)


def _end_at_the_loop(traceback: TracebackType | None) -> None:
    """Cuts off the last frames, which are torch's hooks and ours."""
    last = traceback
    while traceback:
        if author_of(traceback.tb_frame.f_code.co_filename) < Author.FRAMEWORK:
            last = traceback
        traceback = traceback.tb_next
    if last:
        last.tb_next = None


def watch(model: Any = None, optimizer: Any = None, stop: bool = False) -> Watch:
    """Follows the training inside a ``with`` block, and finds what is wrong with it.

    Args:
        model: A torch module. The optimizers that step its weights are found by themselves.
        optimizer: A torch optimizer, a wrapper of one, or a list of them. If no optimizer steps,
            each call of `log` is a step.
        stop: Whether a NaN or inf raises FloatingPointError, before the update that follows it.

    Returns:
        A context manager with `findings`, `first_anomaly`, `notes`, `log`, `probe` and `save`,
        which displays as the run's history.

    >>> with watch() as run:
    ...     for step in range(50):
    ...         run.log(loss=900.0 if step == 30 else 1.0)
    >>> run.findings
    [Anomaly(step=30, module='loss', reason='loss jumped from 1 to 900. It recovered by step 31')]
    """
    if not isinstance(stop, bool):
        raise TypeError(f"stop must be True or False, not {stop!r:.80}")
    optimizers = []
    if model is not None or optimizer is not None:
        if "torch" not in sys.modules:
            raise TypeError("model and optimizer are torch's: for others, use tv.watch() and log")
        from ..training.torch.hooks import optimizers_of

        optimizers = optimizers_of(model, optimizer)
    return Watch(model, optimizers, stop)

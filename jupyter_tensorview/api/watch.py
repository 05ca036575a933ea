"""``tv.watch``."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from time import monotonic
from types import TracebackType
from typing import TYPE_CHECKING, Any

from ..options import Options
from ..training.anomalies import Incident
from ..training.display import lay_out_training
from ..training.logged import logged_values
from ..training.measurements import Inputs
from ..training.monitor import Monitor, TrainingSnapshot
from ..training.phrases import reason
from ..view import Capture, Displayable

if TYPE_CHECKING:
    from ..training.torch.hooks import TrainingHooks

#: A live display waits at least this many seconds, and this many times what it took to make.
_PAUSE, _PAUSE_RATIO = 2.0, 50


@dataclass(frozen=True)
class Anomaly:
    """The first thing that went wrong in a training run."""

    #: Counted from 0.
    step: int
    #: The path that ``named_modules()`` gives, ``""`` for the model itself and its inputs, or the
    #: path of a logged value.
    module: str
    reason: str
    #: A copy of the model's arguments at that step: a tuple, or a dict if any was a keyword.
    #: None if the model was not watched, or the step's inputs took more than 64 MiB.
    inputs: Inputs | None = field(repr=False, compare=False)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Without this, a notebook would show it as a table of its inputs."""
        printer.text(repr(self))


class Watch(Displayable):
    """The history of a training run. It holds the model only inside its ``with`` block."""

    def __init__(self, model: Any, optimizer: Any, stop: bool) -> None:
        self._watched: tuple[Any, Any] | None = model, optimizer
        self._title = "Training" if model is None else type(model).__name__
        self._has_optimizer, self._stop = optimizer is not None, stop
        self._monitor = Monitor(self._raise_if_asked, self._refresh)
        self._hooks: TrainingHooks | None = None
        self._is_running = False
        self._logs_before_step: bool | None = None
        self._output: Any = None
        self._next_refresh = 0.0

    def __enter__(self) -> Watch:
        if self._watched is None:
            raise RuntimeError("a watch serves one with block: call tv.watch again")
        (model, optimizer), self._watched = self._watched, None
        if model is not None or optimizer is not None:
            from ..training.torch.hooks import TrainingHooks

            self._hooks = TrainingHooks(model, optimizer, self._monitor)
        self._is_running, self._next_refresh = True, monotonic() + _PAUSE
        return self

    def __exit__(
        self, cls: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._hooks:
            self._hooks.remove()
        self._hooks, self._is_running = None, False
        incident = self._monitor.catch_up(finished_only=False)
        self._show()
        if incident and error is None:
            self._raise_if_asked(incident)

    @property
    def first_anomaly(self) -> Anomaly | None:
        """The earliest cause found so far, or None."""
        first = self._snapshot().first
        if first is None:
            return None
        module = "" if first.series.quantity == "input" else first.series.name
        return Anomaly(first.step, module, reason(first), first.inputs)

    def log(self, **values: Any) -> None:
        """Adds values to the history. With no optimizer, each call is a step.

        Args:
            **values: Numbers, arrays of numpy, torch or jax, or containers of them. A scalar is
                kept as it is, and any other array as its root mean square.
        """
        if not self._is_running:
            raise RuntimeError("log inside the block: with tv.watch(...) as watch: ...")
        monitor, late = self._monitor, self._has_optimizer and self._follows_its_step()
        for part in logged_values(values):
            monitor.add(part, late=late)
        if not self._has_optimizer:
            if self._hooks:
                self._hooks.measure_gradients()
                self._hooks.start_step()
            monitor.read()
            monitor.end_step()

    def _follows_its_step(self) -> bool:
        """Whether a call of `log` is about the step that the optimizer has just made."""
        has_forward = self._hooks and self._hooks.has_forward
        if has_forward is not None:
            return not has_forward
        if self._logs_before_step is None:
            self._logs_before_step = self._monitor.step == 0
        return not self._logs_before_step

    def _raise_if_asked(self, incident: Incident) -> None:
        if self._stop:
            raise FloatingPointError(_stop_message(incident, self._monitor, self._has_optimizer))

    def _snapshot(self) -> TrainingSnapshot:
        monitor = self._monitor
        if not self._stop:  # or a NaN that is read here would never stop the run
            monitor.catch_up(finished_only=True)
        history, first = monitor.history.snapshot(), monitor.detector.first
        return TrainingSnapshot(self._title, monitor.step, history, first, self._is_running)

    def _capture(self, options: Options) -> Capture[TrainingSnapshot]:
        return Capture(self._snapshot(), lay_out_training)

    def _refresh(self) -> None:
        start = monotonic()
        if start >= self._next_refresh:
            self._show()
            self._next_refresh = monotonic() + max(_PAUSE, _PAUSE_RATIO * (monotonic() - start))

    def _show(self) -> None:
        """Makes or updates the output of the current cell, if this runs in a notebook."""
        ipython = sys.modules.get("IPython")
        if self._output is not None:
            self._output.update(self._view())
        elif ipython and hasattr(ipython.get_ipython(), "kernel"):
            self._output = ipython.display.display(self._view(), display_id=True)


def _stop_message(incident: Incident, monitor: Monitor, has_optimizer: bool) -> str:
    first = monitor.detector.first
    said = f"stopped at step {incident.step:,}: {reason(incident)}."
    if incident.step < monitor.step:
        said += " That step's update has been made."
    elif has_optimizer:
        said += " The update has not been made, so the weights are as that batch met them."
    if first and first.step < incident.step:
        said += f" It began at step {first.step:,}: {reason(first)}."
    inputs = first.inputs if first and first.step == incident.step else None
    stars = "**" if isinstance(inputs, dict) else "*"
    batch = "batch" if inputs is None else f"{stars}watch.first_anomaly.inputs"
    call = {
        "input": f"tv.probe(model, {batch})",
        "activation": f"tv.probe(model, {batch})",
        "update": "tv.probe(train_step, batch) from the last checkpoint",
    }.get(incident.series.quantity, "tv.probe(compute_loss, batch, backward=True)")
    return f"{said} To name the op, probe that batch: {call}"


def watch(model: Any = None, optimizer: Any = None, stop: bool = False) -> Watch:
    """Follows the training inside a ``with`` block, and finds the step where it goes wrong.

    Args:
        model: A torch module, whose inputs, activations and dead units are measured.
        optimizer: A torch optimizer. It counts the steps, and its gradients and updates are
            measured. Without one, each call of `log` is a step.
        stop: Whether a NaN or inf raises FloatingPointError, before the update that follows it.

    Returns:
        A context manager with `first_anomaly` and `log`, which displays as the run's history.

    >>> with watch() as run:
    ...     for step in range(50):
    ...         run.log(loss=900.0 if step == 30 else 1.0)
    >>> run.first_anomaly
    Anomaly(step=30, module='loss', reason='loss jumped to 900× its usual size')
    """
    if not isinstance(stop, bool):
        raise TypeError(f"stop must be True or False, not {stop!r:.80}")
    if model is not None or optimizer is not None:
        if "torch" not in sys.modules:
            raise TypeError("model and optimizer are torch's: for others, use tv.watch() and log")
        from ..training.torch.hooks import check_arguments

        check_arguments(model, optimizer)
    return Watch(model, optimizer, stop)

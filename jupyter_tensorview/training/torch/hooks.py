"""Connects a model and its optimizers to a monitor."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from ...compat.torch.training import hook_all_modules, is_capturing_graph, optimizer_step_depth
from ..findings import Anomaly, Finding
from ..measurements import PendingValue, Series
from ..monitor import Monitor
from .audit import CarryAudit, GradientAudit, HolderAudit
from .calls import RecordedCall
from .forward import ForwardHooks
from .habits import Habits
from .model import ModelIndex
from .motion import RateAudit, RoundingAudit, decayed
from .parameters import Parameters, held_by
from .reductions import is_measurable, norm, plain
from .state import StateCheck

#: Values are read after this many calls of the model, even if no update comes.
_MOST_PENDING_CALLS = 128
#: After a GradScaler has skipped this many steps in a row, its scale is too small to be what
#: spoils the gradients.
_MOST_SKIPS = 32
#: The steps have stopped after this many times the backward passes that one used to take, which
#: is more than a GradScaler skips in a row. If there was never a step, this many calls show it.
_STALLED, _FEWEST_CALLS = 16, 3
#: Optimizers that have taken turns this often are adversaries, and no two stages of a training.
_FEWEST_TURNS = 3
#: The model is searched for new layers once in this many steps. So are its weights for a NaN, if
#: there are more than this many: one that is used shows in an output at once.
_PERIOD, _SMALL_MODEL = 16, 2**18


def optimizers_of(model: object, given: object) -> list[Any]:
    """Checks the arguments of `watch`, and lists the optimizers."""
    if model is not None and not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not a {type(model).__name__}")
    listed = [*given] if isinstance(given, list | tuple) else [] if given is None else [given]
    for each in listed:
        if not hasattr(each, "param_groups"):  # which a wrapper has too
            raise TypeError(
                f"optimizer must be a torch optimizer or a list, not a {type(each).__name__}"
            )
    return listed


class _Watched:
    """One optimizer, with the audits of its weights."""

    def __init__(self, hooks: TrainingHooks, optimizer: Any, name: str) -> None:
        self.trained = trained = Parameters(hooks.index, optimizer, name)
        self.gradients = GradientAudit(hooks.index, hooks.forward, trained)
        self.carry = CarryAudit(hooks.monitor, trained)
        self.rates, self.rounding = RateAudit(trained), RoundingAudit(hooks.monitor, trained)
        #: The norm of each gradient of the coming update, and the modules for which it is 0.
        self.sizes: list[float] = []
        self.silent: dict[str, bool] = {}
        self.is_skipped, self.last_step = False, 0


class TrainingHooks:
    """Everything is reduced as it comes, and read just before each update."""

    def __init__(self, model: Any, optimizers: Sequence[Any], monitor: Monitor) -> None:
        self.monitor, self.index = monitor, ModelIndex(model)
        self._state, self._habits = StateCheck(self.index, monitor), Habits(self.index, monitor)
        self.forward = ForwardHooks(self.index, monitor, self._called)
        self._given = optimizers
        self._watched: dict[int, _Watched] = {}
        self._has_stranger = False
        self._holders = HolderAudit(self.index)
        #: How deeply the step that is under way is nested, and its optimizer once it is measured.
        self._step_depth: int | None = None
        self._updating: _Watched | None = None
        #: How often an optimizer has had a call of the model to itself, after another's update.
        self._turns = 0
        self._calls = self._unread_calls = self._steps_with_inference = 0
        #: How many calls and backward passes the last few updates took.
        self._usual: deque[tuple[int, int]] = deque(maxlen=3)
        self._removers, self._gradient_removers = ExitStack(), ExitStack()
        self._by_hand = _Watched(self, None, "")
        self._removers.callback(self._by_hand.carry.remove)

    def install(self) -> None:
        if self.index.model is not None:
            self._removers.callback(hook_all_modules(self.forward.before, self.forward.after))
        for register, hook in (
            (register_optimizer_step_pre_hook, self._before),
            (register_optimizer_step_post_hook, self._after),
        ):
            eager = torch.compiler.disable(partial(self.monitor.guarded, hook))
            self._removers.callback(register(eager).remove)
        if not is_capturing_graph():
            self._check_state()

    def remove(self) -> None:
        self._gradient_removers.close()
        self._removers.close()
        self.forward.is_paused = True  # for the hooks on outputs, which last as long as their graph

    def finish(self) -> None:
        """Measures what the last step, and the calls after it, have left."""
        self.monitor.catch_up()
        if not self.monitor.steps:
            self.forward.settle()
        self._check_state(late=not self._calls)

    @property
    def has_optimizer(self) -> bool:
        return bool(self._given or self._watched)

    @property
    def has_forward(self) -> bool | None:
        """Whether the model has been called since the last update; None if that cannot be seen."""
        return bool(self._calls) if self.forward.order else None

    def step_by_hand(self) -> None:
        """For a loop with no optimizer, in which a call of `log` is a step."""
        self.forward.settle()
        self._check_state()
        watched = self._by_hand
        # Until the loop is seen to update the weights, a GradScaler may be skipping its steps.
        if self._state.has_changed:
            watched.trained.refresh()
            self._measure_gradients(watched)
        self.monitor.flush()
        if self._state.changed:  # Between two updates, gradients may accumulate.
            self._audit_carry(watched, self.monitor.steps)
            watched.carry.end_step()
        self._end_update()

    def stall(self, *, is_over: bool) -> Finding | None:
        """The finding that the training goes on with no update, if it does."""
        forward, monitor = self.forward, self.monitor
        passes = forward.backward_passes
        inputs = forward.calls[0].inputs if forward.calls else None
        if self._watched:
            if passes < _STALLED * max((each for _, each in self._usual), default=0) or not passes:
                return None
            said = (
                f"no step happens any more, in {passes:,} backward passes: optimizer.step() is "
                "not reached, or a GradScaler skips it each time"
            )
            return Finding(Anomaly(monitor.steps, "", said, inputs))
        weights = [each.tensor for each in self.index.weights.values() if each.tensor.requires_grad]
        has_gradients = any(each.grad is not None for each in weights)
        is_meant = has_gradients or self._given or (weights and (passes or self._has_stranger))
        calls = forward.count
        is_long = calls >= (_FEWEST_CALLS if is_over else _MOST_PENDING_CALLS)
        if self._state.has_changed or not (is_meant and is_long):
            return None
        why = (
            "an optimizer steps, but the model is in no optimizer. Was it built for another copy?"
            if self._has_stranger
            else "optimizer.step() is not called, or a GradScaler skips it each time"
        )
        said = f"no step happens, and no weight has moved in {calls:,} calls of the model: {why}"
        return Finding(Anomaly(0, "", said, inputs))

    def _check_state(self, *, late: bool = False) -> None:
        self._state.check_weights(self.forward.last_call, late=late)
        self._state.check_buffers(self.forward.last_call, late=late)

    def _called(self, call: RecordedCall) -> None:
        if not call.has_grad:
            self._state.check_buffers(call, late=not self._calls)
        else:
            self._calls += 1
        self._unread_calls += 1
        if self._unread_calls >= _MOST_PENDING_CALLS:
            self._check_state()
            self.monitor.flush()
            self._unread_calls = 0
            self.forward.forget_calls()
        # The optimizer sees nothing of a skipped step, so only the backward pass can tell why.
        usual = max((calls for calls, _ in self._usual), default=_MOST_PENDING_CALLS)
        if call.has_grad and self._calls == _MOST_SKIPS * usual:
            for tensor, _, owner, _ in self.index.weights.values():
                if tensor.requires_grad:
                    check = partial(self.monitor.guarded, self._check_gradient, owner)
                    self._gradient_removers.callback(tensor.register_hook(check).remove)

    def _check_gradient(self, owner: str, gradient: Any) -> None:
        if is_measurable(gradient) and not math.isfinite(size := float(norm(plain(gradient)))):
            series = Series("gradient", owner)
            self.monitor.add([PendingValue(series, size, 1, self.forward.last_call)])
            self.monitor.flush()

    def _find(self, optimizer: Any) -> _Watched | None:
        """An optimizer is watched if it holds a weight of the model or of one that was given."""
        if id(optimizer) in self._watched:
            return self._watched[id(optimizer)]
        if not self._watched:
            self.index.refresh()
        held = set(held_by(optimizer))
        if held.isdisjoint(chain(self.index.weights, *map(held_by, self._given))):
            self._has_stranger = True
            return None
        # A new optimizer for the same weights takes the place of the last.
        same = next((key for key, old in self._watched.items() if old.trained.held == held), None)
        if same is not None:
            watched = self._watched.pop(same)
            watched.trained.optimizer, watched.trained.rates = optimizer, {}
        else:
            if not self.has_optimizer:
                self.monitor.restart()
            elif any(held & each.trained.held for each in self._watched.values()):
                self.monitor.actors.clear()  # It begins a new stage, and so a new step.
            name = f"optimizer {len(self._watched) + 1}" if self._watched else ""
            watched = _Watched(self, optimizer, name)
            self._removers.callback(watched.carry.remove)
        self._watched[id(optimizer)] = watched
        return watched

    def _before(self, optimizer: Any, args: Any, kwargs: Any) -> tuple[Any, Any] | None:
        depth = optimizer_step_depth()
        if self._step_depth is not None and depth > self._step_depth:
            return None  # A subclass or a wrapper has called another step.
        watched = None if is_capturing_graph() else self._find(optimizer)
        if watched is None:
            return None
        self._step_depth, self._updating = depth, None
        # With a closure, the forward and backward passes run inside the step.
        if callable(closure := kwargs.get("closure")):
            return args, {**kwargs, "closure": partial(self._run_closure, watched, closure)}
        if len(args) > 1 and callable(args[1]):
            return (args[0], partial(self._run_closure, watched, args[1]), *args[2:]), kwargs
        self._before_update(watched)
        return None

    def _run_closure(self, watched: _Watched, closure: Callable[[], Any]) -> Any:
        loss = closure()
        if self._updating is None:
            self.monitor.guarded(self._before_update, watched, loss)
        return loss

    def _before_update(self, watched: _Watched, loss: Any = None) -> None:
        monitor, trained = self.monitor, watched.trained
        step = monitor.step_of(watched)
        self.forward.settle()
        call = self.forward.last_call
        if is_measurable(loss) and loss.numel() == 1:
            monitor.add([PendingValue(Series("loss", "loss"), plain(loss).reshape(()), 1, call)])
        is_first = step == monitor.steps
        has_checked_weights = is_first and self._begin_step(step)
        self._turns += not is_first and bool(self._calls)
        monitor.detector.is_adversarial = self._turns >= _FEWEST_TURNS
        trained.refresh()
        self._measure_gradients(watched)
        watched.rounding.measure(step, self.forward.inputs)
        measurements = monitor.read(step)
        is_spoiled = math.inf in watched.sizes or any(map(math.isnan, measurements.values.values()))
        if is_spoiled and not has_checked_weights:
            self._state.check_weights(call)
            monitor.judge(monitor.read(step))
        monitor.judge(measurements)
        self._unread_calls = 0
        if not (watched.is_skipped or monitor.stop_error):
            self._audit(watched, step, is_first)
            trained.copy_weights()
            self._updating = watched
            self.forward.is_paused = True  # the trials of a line search are not the step

    def _begin_step(self, step: int) -> bool:
        """Does what is done once for all optimizers. Returns whether the weights are checked."""
        call, detector = self.forward.last_call, self.monitor.detector
        if is_due := step % _PERIOD == _PERIOD - 1:
            self.index.refresh()
        if not step:
            dtypes = [each.tensor.dtype for each in self.index.weights.values()]
            dtypes += call.autocast.values() if call else ()
            detector.can_underflow = torch.half in dtypes
        if self.index.model is not None:
            self._habits.observe(step, self.forward.inputs)
        # Validation comes now and then. A model that acts or sets targets does so all the time.
        self._steps_with_inference += self.forward.has_inferred
        detector.has_moving_target = 2 * self._steps_with_inference > step + 1
        self._state.check_buffers(call)
        if checks_weights := is_due or self.index.size <= _SMALL_MODEL:
            self._state.check_weights(call)
        return checks_weights

    def _measure_gradients(self, watched: _Watched) -> None:
        # A GradScaler tells a fused optimizer to skip its step, where it would not call another.
        found_inf = getattr(watched.trained.optimizer, "found_inf", None)
        skipped = 0.0 if found_inf is None else found_inf.sum()
        receive = partial(self._receive_gradients, watched)
        self.monitor.ask([skipped, *watched.trained.gradient_norms()], receive)

    def _receive_gradients(self, watched: _Watched, numbers: list[float]) -> None:
        watched.is_skipped, watched.sizes = bool(numbers[0]), numbers[1:]
        if not watched.is_skipped:
            watched.silent, forward = watched.gradients.silent_modules(watched.sizes), self.forward
            idle = {Series("gradient", name) for name, is_idle in watched.silent.items() if is_idle}
            parts = watched.trained.gradients(watched.sizes, forward.order, forward.last_call)
            self.monitor.add(part for part in parts if part.series not in idle)

    def _audit(self, watched: _Watched, step: int, is_first: bool) -> None:
        name = watched.trained.name
        observe = partial(self.monitor.facts.observe, inputs=self.forward.inputs)
        watched.last_step = step
        if is_first:
            active = (each for each in self._watched.values() if each.last_step >= step - 1)
            held = {key for each in active for key in each.trained.held}
            observe("optimizer", step, self._holders.answers(held, self._state.changed))
        observe(f"gradient {name}", step, watched.gradients.missing())
        observe(f"rate {name}", step, watched.rates.answers())
        observe(f"decay {name}", step, decayed(watched.trained, self._state.kept))
        observe(f"zero {name}", step, watched.gradients.always_zero(watched.silent))
        self._audit_carry(watched, step)
        # Where optimizers take turns, one's backward pass leaves gradients for another to clear.
        if len(self._watched) == 1 and not self._has_stranger:
            observe("drop", step, watched.carry.dropped(self.forward.backward_passes))

    def _audit_carry(self, watched: _Watched, step: int) -> None:
        # The hooks came one step after the first gradient that may have been carried.
        topic, start = f"carry {watched.trained.name}", step - watched.carry.is_newly_hooked
        self.monitor.facts.observe(topic, start, watched.carry.answers(), self.forward.inputs)

    def _after(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        watched = self._updating
        if watched is None or optimizer_step_depth() != self._step_depth:
            return
        self._step_depth = None
        self.monitor.count(watched)
        self.monitor.add(watched.trained.updates(self.forward.last_call), late=True)
        watched.gradients.end_step()
        watched.carry.end_step()
        self._end_update()
        self.monitor.on_step()

    def _end_update(self) -> None:
        self._gradient_removers.close()
        forward = self.forward
        self._usual.append((max(self._calls, 1), max(forward.backward_passes, 1)))
        self._updating, self._calls, self._unread_calls = None, 0, 0
        forward.forget_calls()
        forward.backward_passes, forward.is_paused, forward.has_inferred = 0, False, False
        if self.monitor.steps % _PERIOD == 0 and len(self.monitor.actors) == len(self._watched):
            forward.reached.clear()

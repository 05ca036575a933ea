"""Finds the weights that have a gradient and do not move, or only decay, and says why."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from ..facts import Answers, Fact
from ..measurements import Inputs, LearningRate
from ..monitor import Monitor
from .model import WatchedWeight
from .parameters import Parameters
from .reductions import plain, sample

#: A learning rate that is this many times under its peak is as good as 0.
_OFF = 1e6
#: A schedule comes to 0 gently: its last rate is under this share of its peak.
_GENTLE = 0.35
#: It has ended too soon if the run then goes on for this many times as long.
_OUTLASTED = 3
#: Weights are compared with their first values once in this many steps.
_PERIOD = 8
#: A weight is free once this share of its elements has moved, and stuck under that share.
#: Rounding spares the elements that are close to zero.
_FREE, _STUCK = 0.5, 0.05
#: The whole model is stuck if less than this share of its elements has moved.
_MODEL_STUCK = 0.25
#: Weight decay is too strong if it is at least this, and most matrices keep under this share of
#: their first size. A gentle one shrinks them as far in a long healthy run.
_STRONG_DECAY, _DECAYED = 0.1, 0.1

_STILL = "{} has a gradient but does not move: "
_NEVER_ON = Fact(
    _STILL + "the learning rate is 0. If a warm-up starts there, scheduler.step() is not called", 5
)
_TURNED_OFF = Fact(_STILL + "the learning rate has dropped to 0", 10, afterwards="finding")
_ENDED = Fact("{} no longer moves: the schedule has brought the learning rate to 0", weight="note")
_ENDED_EARLY = Fact(
    _STILL + "the learning rate came to about 0 early in the run. The schedule is too short, or "
    "scheduler.step() is called too often"
)
_PUT_BACK = Fact(_STILL + "the optimizer updates it, and something writes the old values back", 1)


class RateAudit:
    def __init__(self, trained: Parameters) -> None:
        self._trained = trained
        #: For each group: its last rate that was not off, and how many steps it had made by then.
        self._last_on: dict[int, tuple[float, int]] = {}
        self._steps = 0

    def answers(self) -> Answers:
        self._steps += 1
        facts = {group: self._fact(group, rate) for group, rate in self._trained.rates.items()}
        return {each.name: facts.get(each.group) for each in self._trained.with_gradient}

    def _fact(self, group: int, rate: LearningRate) -> Fact | None:
        last, steps = self._last_on.get(group, (0.0, 0))
        if abs(rate.current) * _OFF > abs(rate.peak):
            self._last_on[group] = rate.current, self._steps
            return None
        if not last:
            return _NEVER_ON
        if last > _GENTLE * rate.peak:
            return _TURNED_OFF
        return _ENDED_EARLY if self._steps - steps > _OUTLASTED * steps else _ENDED


def decayed(trained: Parameters, kept: Mapping[str, float]) -> Answers:
    """Which weights decay has all but wiped out. `kept` has each one's share of its first norm."""
    decays = [group.get("weight_decay") or 0 for group in trained.groups]
    strong = [w for w in trained.with_gradient if decays[w.group] >= _STRONG_DECAY]
    matrices = [w for w in strong if w.tensor.ndim > 1 and w.name in kept]
    shrunk = [w for w in matrices if kept[w.name] < _DECAYED]
    if 2 * len(shrunk) <= len(matrices):
        return {"": None}
    said = (
        "most weight matrices of {} have shrunk to under a tenth of their first size: a "
        f"weight_decay of {decays[shrunk[0].group]:.3g} overwhelms their gradients"
    )
    return {"": Fact(said)}


@dataclass
class _Motion:
    """Of one weight since it first had a gradient."""

    since: int
    #: A sample of its first values, None once it is free; and which of them have had a gradient.
    first: Any
    had_gradient: Any
    #: How many of those there were at the last look, and how many had moved.
    total: float = 0
    moved: float = 0

    @property
    def share(self) -> float:
        return self.moved / (self.total or 1)


class RoundingAudit:
    """A weight that has moved and then comes to rest has converged, and is left alone."""

    def __init__(self, monitor: Monitor, trained: Parameters) -> None:
        self._monitor, self._trained = monitor, trained
        self._motions: dict[str, _Motion] = {}
        self._steps = 0

    def measure(self, step: int, inputs: Inputs | None) -> None:
        """Just before an update."""
        motions, due = self._motions, []
        for each in self._trained.with_gradient:
            tensor, name, _, group = each
            rate = self._trained.rates.get(group)
            if tensor.grad.layout != torch.strided:
                continue
            if name not in motions:
                if rate is None or rate.current:
                    first, gradient = sample(plain(tensor)).clone(), sample(plain(tensor.grad))
                    motions[name] = _Motion(step, first, gradient.bool())
            elif self._steps % _PERIOD == 0 and _is_due(motions[name], step, rate):
                due.append(each)
        self._steps += 1
        if due:
            counts = [count for each in due for count in self._counts(each)]
            self._monitor.ask(counts, partial(self._judge, due, inputs))

    def _counts(self, each: WatchedWeight) -> tuple[Any, Any]:
        """How many sampled elements have had a gradient, and how many of those have moved."""
        tensor, motion = each.tensor, self._motions[each.name]
        now, had = sample(plain(tensor)), motion.had_gradient.to(tensor.device)
        moved = had
        if now.shape == had.shape:  # or else the weight has been resized
            moved = had & (now != motion.first.to(now))
            motion.had_gradient = had | sample(plain(tensor.grad)).bool()
        return had.count_nonzero(), moved.count_nonzero()

    def _judge(self, due: list[WatchedWeight], inputs: Inputs | None, counts: list[float]) -> None:
        judged = {}
        for each, total, moved in zip(due, counts[::2], counts[1::2], strict=True):
            motion = self._motions[each.name]
            motion.total, motion.moved = total, moved
            motion.first = None if motion.share > _FREE else motion.first
            if total:
                judged[each.name] = each
        motions = self._motions
        is_model_stuck = sum(m.moved - _MODEL_STUCK * m.total for m in motions.values()) < 0
        moving = {name.rpartition(".")[0] for name, m in motions.items() if m.share > _STUCK}
        answers = {
            name: self._fact(each, is_model_stuck, each.owner in moving)
            for name, each in judged.items()
        }
        since = min((motions[name].since for name in judged), default=0)
        self._monitor.facts.observe(f"rounding {self._trained.name}", since, answers, inputs)

    def _fact(
        self, each: WatchedWeight, is_model_stuck: bool, is_module_moving: bool
    ) -> Fact | None:
        tensor, name, owner, _ = each
        share = self._motions[name].share
        is_narrow, rate = tensor.element_size() < 4, self._trained.rates.get(each.group)
        module = (o.tensor for o in self._trained.with_gradient if o.owner == owner)
        # In float32, a norm's scale of 1 may rest in a healthy run.
        is_stuck = not is_module_moving and (is_narrow or any(t.ndim > 1 for t in module))
        if share > _FREE or not (is_model_stuck or is_stuck or (is_narrow and share <= _STUCK)):
            return None
        has_any_moved = any(each.share for each in self._motions.values())
        if not has_any_moved and self._monitor.history.has_moved(owner):
            return _PUT_BACK
        dtype = str(tensor.dtype).removeprefix("torch.")
        remedy = (
            "Keep the weights in float32 and use autocast, or raise the learning rate"
            if is_narrow
            else "The learning rate is too low, or the gradient vanishes"
        )
        at_rate = f" at a learning rate of {rate.peak:.3g}" if rate else ""
        what = "hardly moves" if is_model_stuck else "does not move"
        said = f"{{}} has a gradient but {what}: its updates{at_rate} are lost in the rounding of "
        is_finding = is_model_stuck or is_stuck
        return Fact(f"{said}{dtype}. {remedy}", 1, "finding" if is_finding else "note", "nothing")


def _is_due(motion: _Motion, step: int, rate: LearningRate | None) -> bool:
    # During a warm-up, the updates have yet to reach their size.
    is_steady = rate is None or 0 < rate.current <= rate.peak
    return motion.first is not None and step - motion.since >= _PERIOD // 2 and is_steady

"""Judges the series of a run. A few of them show harm; the others say where it came from.

Harm is a NaN, a jump or drift of the loss, an input out of range, or a collapse. The jump of one
module's output, gradient or update is only ever its cause.
"""

from __future__ import annotations

import math
import statistics
from collections import deque
from dataclasses import replace

from .baselines import (
    CONVERGED,
    ENOUGH,
    JUMP,
    LEVEL,
    NOISE,
    Baseline,
    CollapseBaseline,
    DeadUnitsBaseline,
    DriftBaseline,
)
from .episodes import Episode, Recovery
from .findings import GREAT_CHANGE, Finding, Incident
from .measurements import Measurements, ModelCall, Quantity, Series
from .phrases import finding_of, note_of
from .roles import role_of

#: A jump harms the loss if it reaches both of one row: a factor, and the share that it undoes of
#: what the run has gained. A loss that is close to 0 jumps by great factors in a healthy run.
_HARMFUL_JUMPS = ((1.7, 1.0), (3.0, 0.15), (10.0, 0.02))
#: A drift harms it if it undoes this share.
_DRIFT_SHARE = 0.75
#: A brief jump was noise after all if later values leave it under this many times the noise.
_WITHIN_NOISE = 2
#: Where the model sets its own targets, a jump does harm only at this many times the peak.
_RENEWAL = 2
#: Any other series shows harm only far beyond all that it has been: this many times its peak at
#: once, or this many times its start slowly.
_BEYOND_PEAK, _BEYOND_START = 10, 1000
#: A deviation belongs to one in the step before. If it lasts, or follows harm or a leap of the
#: learning rate, it belongs to one this many steps before.
_SOON = 10
#: How many findings are kept, how many of them with their inputs, and how many possible causes.
_MOST_FINDINGS, _MOST_INPUTS, _MOST_CAUSES = 100, 8, 4


class Detector:
    def __init__(self) -> None:
        #: Whether optimizers take turns, as in a GAN, so that no loss is expected to fall.
        self.is_adversarial = False
        #: Whether the model makes its own data or targets, as in reinforcement learning, so that
        #: its loss may rise.
        self.has_moving_target = False
        #: Whether gradients are computed in float16, where they may all round to 0.
        self.can_underflow = False
        #: How many findings there was no room for.
        self.unlisted = 0
        self._baselines: dict[Series, Baseline] = {}
        self._losses: set[Series] = set()
        self._unknown_scalars: set[Series] = set()
        self._quantities: set[Quantity] = set()
        self._masks: set[Series] = set()
        self._batch_sizes: deque[int] = deque(maxlen=ENOUGH)
        self._causes: deque[Episode] = deque(maxlen=_MOST_CAUSES)
        self._harmful: list[Episode] = []
        self._nonfinite: list[Episode] = []
        self._recoveries: dict[Series, list[Recovery]] = {}
        self._drops: deque[Incident] = deque(maxlen=_MOST_CAUSES)
        self._harmless: dict[tuple[Series, str], list[Incident]] = {}

    @property
    def has_loss(self) -> bool:
        return bool(self._losses)

    def observe(self, measurements: Measurements) -> Incident | None:
        """Takes in values. Returns the first that is NaN or inf, unless that is old news."""
        step, values = measurements.step, measurements.values
        for series in values.keys() - self._baselines.keys():
            self._add_series(series)
        nonfinite = None
        for series, value in values.items():
            baseline = self._baselines[series]
            if math.isfinite(value):
                incident = baseline.observe(step, value)
                if series in self._losses:
                    incident = self._allow_for_batch(incident, measurements.parts[series].call)
            elif self._is_mask(series, values):
                incident = None
            else:
                incident = Incident(series, "nan" if math.isnan(value) else "inf", step, value)
            if followed := self._recoveries.get(series):
                for recovery in followed:
                    recovery.observe(step, value, baseline.level)
                followed[:] = [each for each in followed if each.step is None]
            if incident is None:
                continue
            if incident.step == step:
                inputs, rate = measurements.inputs_of(series), measurements.parts[series].rate
                incident = replace(incident, inputs=inputs, learning_rate=rate)
            if not incident.is_nonfinite:
                self._add_deviation(incident)
            elif self._add_nonfinite(incident) and nonfinite is None:
                nonfinite = incident
        for episode in [each for each in self._harmful if LEVEL <= step - each.cause.step < NOISE]:
            if all(map(self._was_noise, episode.harms.values())):
                self._retract(episode)
        return nonfinite

    def findings(self) -> list[Finding]:
        spoiled = [each for each in self._nonfinite if not _is_of_buffer(each.cause)]
        lasting = min((e.cause.step for e in spoiled if e.recovered_at is None), default=math.inf)
        buffers = [e for e in self._nonfinite if _is_of_buffer(e.cause) and e.cause.step < lasting]
        return [finding_of(each) for each in (*spoiled, *buffers, *self._harmful)]

    def notes(self) -> list[str]:
        """The deviations that did no harm, and are no part of a finding."""
        spans = [(e.cause.step, e.last + _SOON) for e in (*self._harmful, *self._nonfinite)]
        # Where the loss has jumped, that is the note, and the gradients only follow it.
        of_loss = (g for (series, _), g in self._harmless.items() if role_of(series) == "loss")
        shaken = {each.step for group in of_loss for each in group}
        groups = (
            [
                each
                for each in group
                if not any(first <= each.step <= last for first, last in spans)
                and (each.step not in shaken or each.series.quantity in ("loss", "scalar"))
            ]
            for group in self._harmless.values()
        )
        return [note_of(group, self.has_loss) for group in groups if group]

    def _add_series(self, series: Series) -> None:
        quantity, role = series.quantity, role_of(series)
        if quantity == "dead":
            self._baselines[series] = DeadUnitsBaseline(series)
        elif quantity in ("loss", "norm") or (quantity == "scalar" and role != "parameter"):
            self._baselines[series] = DriftBaseline(series)
        elif quantity in ("activation", "gradient", "array") and role != "aside":
            self._baselines[series] = CollapseBaseline(series)
        else:
            self._baselines[series] = Baseline(series)
        self._quantities.add(quantity)
        if role in ("loss", "term"):
            self._losses.add(series)
        elif role == "unknown" and quantity == "scalar":
            self._unknown_scalars.add(series)

    def _allow_for_batch(self, found: Incident | None, call: ModelCall | None) -> Incident | None:
        """The loss of a small batch, such as the last of an epoch, is noisier than the others."""
        if call is None or not call.elements:
            return found
        self._batch_sizes.append(call.elements)
        if found is None or found.kind != "jump":
            return found
        share = call.elements / statistics.median(self._batch_sizes)
        return found if share >= 1 or found.excess * math.sqrt(share) >= JUMP else None

    def _was_noise(self, harm: Recovery) -> bool:
        """Whether a jump was brief, and others like it have come since.

        A corrupt example also comes back in every epoch, so an input or a vast jump is never noise.
        """
        jump, baseline = harm.incident, self._baselines[harm.incident.series]
        return (
            jump.kind == "jump"
            and jump.series.quantity != "input"
            and harm.worst < _BEYOND_START * max(abs(jump.start), abs(jump.usual))
            and baseline.factor(jump.usual, harm.soon) < GREAT_CHANGE
            and baseline.excess(jump.usual, harm.worst) < _WITHIN_NOISE
        )

    def _retract(self, episode: Episode) -> None:
        self._harmful.remove(episode)
        for series, harm in episode.harms.items():
            if harm.incident.is_great:
                self._note(harm.incident)
            if harm in self._recoveries.get(series, ()):
                self._recoveries[series].remove(harm)

    def _is_mask(self, series: Series, values: dict[Series, float]) -> bool:
        """Whether a value is not finite by design, and does no harm.

        So is the inf of a mask, and a NaN that stands for missing data from the first step on.
        """
        if math.isnan(values[series]):
            others = [value for each, value in values.items() if each.quantity != "input"]
            is_always = series.quantity == "input" and not self._baselines[series].level
            has_gradients = any(each.quantity == "gradient" for each in values)
            return is_always and has_gradients and all(map(math.isfinite, others))
        if series.quantity in ("input", "activation") and series not in self._masks:
            gradients = [value for each, value in values.items() if each.quantity == "gradient"]
            has_nan = any(map(math.isnan, values.values()))
            is_new = not self._baselines[series].level
            if all(map(math.isfinite, gradients)) and not has_nan and (gradients or is_new):
                self._masks.add(series)
        return series in self._masks

    def _is_aside(self, series: Series) -> bool:
        """A scalar of unknown meaning stands for the loss only if nothing better does."""
        if series in self._unknown_scalars:
            return self.has_loss or "norm" in self._quantities
        return role_of(series) == "aside"

    def _add_nonfinite(self, incident: Incident) -> bool:
        """Returns whether it begins a finding."""
        series = incident.series
        # A loop that logs the norm of its gradients sees the overflows that a GradScaler skips.
        is_scaled = series.quantity == "scalar" and role_of(series) == "gradient"
        is_alone = len(self._baselines) == 1
        if (self._is_aside(series) and not is_alone) or (
            is_scaled and self._quantities & {"activation", "gradient"}
        ):
            self._note(incident)
            return False
        for episode in self._nonfinite:
            is_alike = _is_of_buffer(episode.cause) == _is_of_buffer(incident)
            if is_alike and episode.recovered_at is None:
                episode.blame_if_earlier(incident)
                # What it has spread to must recover as well.
                if not self._recoveries.get(series):
                    self._add_harm(episode, incident)
                episode.last = incident.step
                return False
        episode = Episode(incident, incident.step)
        self._list(episode, self._nonfinite)
        self._add_harm(episode, incident)
        # A NaN that comes with the data is its own cause.
        cause = self._episode_at(incident.step, 1)
        if cause and cause.cause.step < incident.step and series.quantity != "input":
            self._confirm(cause, incident)
        return True

    def _add_deviation(self, incident: Incident) -> None:
        series = incident.series
        if incident.kind == "drop":
            if not self._drops or self._drops[-1].step != incident.step:
                self._drops.append(incident)
            return
        if incident.kind == "collapse" and incident.inputs is None:
            inputs = next((d.inputs for d in self._drops if d.step == incident.step), None)
            incident = replace(incident, inputs=inputs)
        if incident.kind == "drift" and self._recoveries.get(series):
            return
        if self._is_aside(series):
            # A count or a learning rate rises by design.
            if incident.kind == "jump" and incident.is_great:
                self._note(incident)
            return
        is_lasting = incident.kind != "jump"
        episode = self._episode_at(incident.step, _SOON if is_lasting else 1)
        if episode and series.quantity == "input" and not episode.harms:
            episode = episode if episode.cause.step == incident.step else None
        is_harm = self._is_harm(incident, episode)
        if episode is None and (is_harm or not is_lasting):
            episode = Episode(incident, incident.step)
            self._causes.append(episode)
        if episode and (is_harm or not is_lasting):
            episode.last = max(episode.last, incident.step)
        if episode and is_harm:
            self._confirm(episode, incident)
        elif self._is_notable(incident):
            self._note(incident)

    def _episode_at(self, step: int, gap: int) -> Episode | None:
        for episode in (*self._harmful[::-1], *self._causes):
            leap_end = episode.cause.step + _SOON if episode.cause.rate_leap else 0
            end = episode.last + (_SOON if episode.recovered_at is None else gap)
            if episode.cause.step <= step <= max(end, leap_end):
                return episode
        return None

    def _is_harm(self, incident: Incident, episode: Episode | None) -> bool:
        series = incident.series
        value, usual, start = incident.value, incident.usual, incident.start
        if incident.kind == "collapse":
            return value < 0 or not self._has_converged()
        is_drift = incident.kind == "drift"
        may_rise = self.has_moving_target or self._baselines[series].is_signed
        if self._is_main_loss(series) and not (is_drift and may_rise):
            leap = episode.cause.rate_leap if episode else None
            # A restart of the schedule is meant to shake the run, though not back to its start.
            is_restart = leap is not None and leap.current <= leap.peak
            rise, gain = value - usual, start - usual
            # So is each renewal of the targets that a model sets for itself.
            is_renewal = self.has_moving_target and value < _RENEWAL * incident.peak
            if is_renewal or (is_restart and rise < gain):
                return False
            if is_drift:
                return rise >= _DRIFT_SHARE * gain
            return any(incident.factor >= f and rise >= s * gain for f, s in _HARMFUL_JUMPS)
        is_extreme = value > (
            _BEYOND_START * abs(start) if is_drift else _BEYOND_PEAK * incident.peak
        )
        if role_of(series) == "term" and any(role_of(each) == "loss" for each in self._losses):
            return False
        if series.quantity == "input" or series in self._losses or series in self._unknown_scalars:
            return is_extreme
        speaks_for_run = series.quantity in ("norm", "array") and role_of(series) != "gradient"
        return is_extreme and speaks_for_run and not self.has_loss

    def _is_main_loss(self, series: Series) -> bool:
        candidates = self._losses or self._unknown_scalars
        is_whole = role_of(series) == "loss" or candidates == {series}
        return is_whole and series.quantity != "array" and not self.is_adversarial

    def _has_converged(self) -> bool:
        """Whether the loss has all but vanished, so that its gradients may.

        If the loss is not known, gradients that are all 0 may be those of a hinge that is met.
        """
        norms = [each for each in self._baselines if each.quantity == "norm"]
        judged = self._losses or ([] if self.can_underflow else norms)
        share = 1 / CONVERGED if self.has_loss else 0
        baselines = (self._baselines[each] for each in judged)
        return bool(judged) and all(abs(each.last) <= share * each.start for each in baselines)

    def _is_notable(self, incident: Incident) -> bool:
        series = incident.series
        if incident.kind == "collapse":
            return not self.has_loss
        if series.quantity == "activation":
            return incident.value > _BEYOND_PEAK * incident.peak > 0 and incident.step >= _SOON
        if series.quantity == "norm" and incident.kind == "drift":
            return incident.value > _BEYOND_PEAK * incident.usual
        is_of_run = series.quantity in ("input", "loss", "norm") or series in self._losses
        return is_of_run and (incident.is_great or self._is_main_loss(series))

    def _note(self, incident: Incident) -> None:
        series, kind = incident.series, incident.kind
        # The outputs of later modules only repeat the first.
        key = Series(series.quantity, "") if series.quantity not in ("scalar", "norm") else series
        group = self._harmless.setdefault((key, kind), [])
        if kind == "drift":
            group.clear()
        if len(group) < _MOST_FINDINGS and not (group and group[-1].step == incident.step):
            group.append(replace(incident, inputs=None))

    def _confirm(self, episode: Episode, harm: Incident) -> None:
        if not episode.harms:
            self._causes.remove(episode)
            episode.blame_if_earlier(harm)
            self._list(episode, self._harmful)
        self._add_harm(episode, harm)

    def _list(self, episode: Episode, episodes: list[Episode]) -> None:
        if len(episodes) >= _MOST_FINDINGS:
            # The latest stays, since it may be the one that lasts.
            self.unlisted += 1
            del episodes[-1]
        if len(episodes) >= _MOST_INPUTS:
            episode.cause = replace(episode.cause, inputs=None)
        episodes.append(episode)

    def _add_harm(self, episode: Episode, harm: Incident) -> None:
        earlier = episode.harms.get(harm.series)
        if earlier is None or earlier.step is not None:
            recovery = Recovery(earlier.incident if earlier else replace(harm, inputs=None))
            recovery.worst = max(earlier.worst, harm.value) if earlier else harm.value
            episode.harms[harm.series] = recovery
            self._recoveries.setdefault(harm.series, []).append(recovery)


def _is_of_buffer(incident: Incident) -> bool:
    return incident.series.quantity == "buffer"

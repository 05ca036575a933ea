"""Tests a law about leaks: changes what must not matter, and sees whether the output moves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..comparison.verdict import Verdict
from ..document.report import ReportBlock
from ..document.words import shortened
from ..runs.divergence.closeness import ceiling_of, format_percent
from ..runs.layers.places import format_place
from ..runs.values.model import KeptOp, KeptRun
from ..tensors.dtypes import eps_of
from ..tensors.source import Array, Index
from .crossing import RunPair, first_crossing, leaves_its_positions
from .experiment import Experiment, FirstTensor, HostTensor, argument_tensors, host_tensor
from .finding import CheckFinding, blamed, incomplete
from .influence import influence_picture
from .laws import BatchLaw, CausalLaw, Law, PaddingLaw, Trial, padding_along
from .movement import are_equal, by_unit, other_values, placements, relative_moves

#: A sum in another order moves a float32 or float64 result by up to this many eps.
_REORDERING = 16
#: Rounding moves no one element by this many times what it may move a whole result.
_FAR_OUT = 4
#: With its batch axis, a summary of a sequence has at most so many axes.
_SUMMARY_AXES = 2
_COMPARISONS = ("eq", "ne", "gt", "ge", "lt", "le", "equal", "not_equal")

Outputs = dict[str, HostTensor]


@dataclass(frozen=True)
class _Move:
    """How far the protected part of one output moved."""

    path: str
    dtype: str
    #: Relative, at the place that moved most.
    size: float
    #: That place, in the axes of the input. None if the output does not have those.
    index: Index | None

    @property
    def is_rounding(self) -> bool:
        eps = eps_of(self.dtype)
        return eps <= eps_of("float32") and self.size <= _REORDERING * eps


class _Untestable(Exception):
    """Its message says why."""


class _Invalid(_Untestable):
    """The function does not take the values that it was given."""


class LeakCheck:
    def __init__(self, experiment: Experiment, first: FirstTensor, law: Law) -> None:
        self._experiment, self._first, self._law = experiment, first, law
        self._others = other_values(first.values)
        self._base: Outputs = {}
        #: The outputs that lack the law's axes, and those that were seen to follow the input.
        self._untested: set[str] = set()
        self._responsive: set[str] = set()
        self._rounding = 0.0
        #: Why some output allows no pass. A leak in another one is still a failure.
        self._doubt = ""
        self._real = _real_positions(experiment, first) if isinstance(law, CausalLaw) else None

    def run(self) -> CheckFinding:
        if why := self._law.why_untestable():
            return incomplete(f"nothing could be tested, since {why}")
        self._base = self._experiment.outputs(self._first.call_with(self._first.values))
        while True:
            try:
                return self._judge()
            except _Untestable as why:
                del self._others[0]
                if not (isinstance(why, _Invalid) and self._others):
                    return incomplete(str(why))

    def _judge(self) -> CheckFinding:
        for suspect, move in self._suspects():
            self._require_repeatable()
            for trial in self._law.narrower(suspect, move.index or (0,) * len(self._law.shape)):
                found = self._worst(self._base, self._outputs(trial.changed), trial)
                if found and (failure := self._failure(trial, found)):
                    return failure
        law = self._law
        if isinstance(law, CausalLaw) and law.examples > 1 and not self._tested():
            self._law, self._untested = CausalLaw(law.shape, law.axis, False), set()
            return self._judge()
        return self._pass()

    def _suspects(self) -> Iterator[tuple[Trial, _Move]]:
        """Any two calls are held against each other, where the examples in them are the same."""
        trials = self._law.trials()
        done = []
        for trial in trials:
            done.append((trial, self._outputs(trial.changed)))
            if move := self._worst(self._base, done[-1][1], trial):
                yield trial, move
        for (one, before), (other, after) in combinations(done, 2):
            if isinstance(self._law, BatchLaw):
                trial = Trial(one.changed != other.changed, one.changed == other.changed)
                if move := self._worst(before, after, trial):
                    yield trial, move

    @property
    def _main(self) -> str:
        """The first output that is not a scalar, such as a loss."""
        return next((path for path, each in self._base.items() if each.values.ndim), "")

    def _tested(self) -> list[str]:
        """None of the outputs, unless the main one is."""
        tested = [path for path in self._base if path not in self._untested]
        return [] if self._main in self._untested else tested

    def _pass(self) -> CheckFinding:
        name, law = self._first.name, self._law
        if self._doubt:
            raise _Untestable(self._doubt)
        if not self._tested():
            shape = self._base[self._main].values.shape if self._main else ()
            raise _Untestable(
                f"{self._main or 'the output'} has shape {shape}, with no axis of "
                f"{law.length:,} {law.unit}s as {name} has"
            )
        if not self._responsive.intersection(self._tested()):
            everything = np.ones([1] * len(law.shape), bool)
            self._worst(self._base, self._outputs(everything), Trial(everything, ~everything))
        if not self._responsive.intersection(self._tested()):
            raise _Untestable(f"the output does not depend on {name}, so it could show no leak")
        is_obvious = len(argument_tensors(self._experiment.call)) == 1
        notes = [] if is_obvious else [f"The values of {name} were changed."]
        if self._rounding:
            moved = format_percent(self._rounding)
            notes.append(f"The output moved by up to {moved}, as rounding explains.")
        if self._untested:
            paths = shortened(", ".join(sorted(self._untested)), 200)
            notes.append(f"Not tested, having no axis of {law.unit}s: {paths}.")
        if self._real is not None:
            notes.append("The outputs at padding, where attention_mask is 0, were not looked at.")
        return CheckFinding(Verdict.MATCH, law.passed(), tuple(notes))

    def _values(self, changed: Array) -> Array:
        return np.where(changed, self._others[0], self._first.values)

    def _outputs(self, changed: Array) -> Outputs:
        name = self._first.name
        try:
            outputs = self._experiment.outputs(self._first.call_with(self._values(changed)))
        except Exception as error:  # noqa: BLE001 - the user's function may raise anything
            cause = shortened(f"{type(error).__name__}: {error}", 200)
            raise _Invalid(f"with other values in {name} the call raised {cause}") from None
        if _shapes(outputs) != _shapes(self._base):
            raise _Invalid(f"the output changes its shape with the values of {name}")
        if self._others[1:] and _count_nonfinite(outputs) > _count_nonfinite(self._base):
            raise _Invalid(f"other values in {name} give NaN")
        return outputs

    def _require_repeatable(self) -> None:
        again = self._outputs(np.zeros([1] * len(self._law.shape), bool))
        for path, tensor in self._base.items():
            if not are_equal(tensor.values, again[path].values):
                raise _Untestable(f"{path} differs between two equal calls with the same seed")

    def _worst(self, before: Outputs, after: Outputs, trial: Trial) -> _Move | None:
        """The largest move of what is protected, unless it is plainly rounding."""
        protected = trial.protected if self._real is None else trial.protected & self._real
        moves = []
        for path, tensor in before.items():
            if path not in self._responsive and not are_equal(tensor.values, after[path].values):
                self._responsive.add(path)
            if move := self._move(path, tensor, after[path].values, trial, protected):
                moves.append(move)
        self._rounding = max([self._rounding, *(m.size for m in moves if m.is_rounding)])
        real = (move for move in moves if not move.is_rounding)
        return max(real, key=lambda move: (move.index is not None, move.size), default=None)

    def _move(
        self, path: str, before: HostTensor, after: Array, trial: Trial, protected: Array
    ) -> _Move | None:
        law, shape = self._law, before.values.shape
        if not (protected.any() and before.values.size):
            return None
        axes = tuple(at for at, length in enumerate(protected.shape) if length > 1)
        ways = list(placements(shape, law.shape, axes))
        if not ways:
            size = float(relative_moves(before.values.reshape(1, -1), after.reshape(1, -1))[0])
            if not law.protects_summaries:
                self._untested.add(path)
            elif size and len(shape) > _SUMMARY_AXES:
                self._doubt = self._doubt or (
                    f"{path} moves, and its shape {shape} does not tell which of it is padding"
                )
            elif size:
                return _Move(path, before.dtype, size, None)
            return None
        mask, found = protected.reshape([law.shape[at] for at in axes]), []
        for way in ways:
            kept, changed = by_unit(before.values, way)[mask], by_unit(after, way)[mask]
            moves = relative_moves(kept, changed)
            index = tuple(map(int, np.argwhere(protected)[moves.argmax()]))
            found.append(_Move(path, before.dtype, float(moves.max()), index))
            if not moves.any():
                if kept.dtype.kind in "fc" and np.isnan(kept).any():
                    self._doubt = self._doubt or f"{path} holds NaN, which would hide a leak"
                break
        # By chance, other axes may be as long as the law's.
        least, is_as_given = min(found, key=lambda move: move.size), ways[0] == (shape, axes)
        if path == self._main and is_as_given and least.is_rounding and not found[0].is_rounding:
            if len(axes) > 1:
                return found[0]  # a plainer trial will tell
            raise _Untestable(
                f"{path} obeys the law along its axis {ways[found.index(least)][1][0]} and not "
                f"{law.axis}; give an input whose axes differ in length"
            )
        if not (least.is_rounding or is_as_given or path == self._main or law.protects_summaries):
            self._untested.add(path)
            return None
        return least if least.size else None

    def _failure(self, trial: Trial, move: _Move) -> CheckFinding | None:
        """``None`` if kernels of another shape explain the move."""
        base = self._record(np.zeros_like(trial.changed))
        if isinstance(self._law, PaddingLaw) and _compares_its_input(base, self._first.name):
            raise _Untestable(
                f"the model finds its padding by the values of {self._first.name}, so changing "
                "those takes its mask away; check a function that is given the mask"
            )
        pair = RunPair(base, self._record(trial.changed))
        masks = _position_masks(trial.changed, self._law.axis)
        dtypes = {base.values[value].dtype for op in base.ops if op.flops for value in op.outputs}
        ceiling = max(map(ceiling_of, (move.dtype, *dtypes)))
        rounds = pair.changes_shapes or any("fft" in op.name for op in base.ops)
        tolerance = ceiling if rounds else 0.0
        if move.size <= tolerance and not self._leaks_inside(pair, masks, tolerance):
            self._rounding = max(self._rounding, move.size)
            return None
        law, op = self._law, self._place(pair, trial, move, masks, tolerance)
        amount = f"by {format_percent(move.size)}" if np.isfinite(move.size) else "altogether"
        notes = [f"With only {law.part} of {self._first.name} changed, {move.path} moves {amount}."]
        if op and "batch_norm" in op.name:
            notes.append("Batch norm uses the statistics of its input, unless it is in eval mode.")
        place = op and f"The first op to leak is {format_place(op.site, op.name.strip('_'))}"
        headline = f"{law.broken(move.index)}. {place or 'The op that leaks was not found'}"
        picture = self._picture(move, trial, tolerance)
        found = CheckFinding(Verdict.MISMATCH, headline, tuple(notes), evidence=picture)
        return blamed(found, op.name, op.site) if op else found

    def _record(self, changed: Array) -> KeptRun:
        return self._experiment.record(self._first.call_with(self._values(changed)))

    def _leaks_inside(self, pair: RunPair, masks: Sequence[Array], tolerance: float) -> bool:
        """A leak that is small in the output is large in the result of the layer that has it."""
        leading = self._law.shape[:2]
        results = (value for values in pair.base.modules.values() for value in values)
        shaped = (v for v in results if pair.base.values[v].shape[:-1] == leading)
        moves = (pair.moved(value, _FAR_OUT * tolerance) for value in shaped)
        return any(m is not None and leaves_its_positions(m.max(axis=-1), masks) for m in moves)

    def _place(
        self, pair: RunPair, trial: Trial, move: _Move, masks: Sequence[Array], tolerance: float
    ) -> KeptOp | None:
        output = next((v for path, v in pair.base.outputs if f"output{path}" == move.path), None)
        if output is None:
            return None

        def is_outside(value: int) -> bool | None:
            moved = pair.moved(value, tolerance)
            return None if moved is None else leaves_its_positions(moved, masks)

        if not isinstance(self._law, BatchLaw):
            return first_crossing(pair, output, is_outside, tolerance)
        # Whatever the layout, examples have mixed where two disjoint changes move one element.
        second = RunPair(pair.base, self._record(trial.protected))

        def is_mixed(value: int) -> bool | None:
            one, other = pair.moved(value, tolerance), second.moved(value, tolerance)
            return None if one is None or other is None else bool((one & other).any())

        return first_crossing(pair, output, is_mixed if is_mixed(output) else is_outside, tolerance)

    def _picture(self, move: _Move, trial: Trial, tolerance: float) -> tuple[ReportBlock, ...]:
        law, before = self._law, self._base[move.path].values
        way = next(placements(before.shape, law.shape, (law.axis,)), None)
        if way is None or move.index is None:
            return ()
        # Examples are padded differently, so only those of the trial are changed.
        examples = trial.changed.any(law.axis, keepdims=True)

        def influence(source: int) -> Array:
            changed = law.along(np.arange(law.length) == source) & examples
            after = self._outputs(changed)[move.path].values
            moves = relative_moves(by_unit(before, way), by_unit(after, way))
            return moves > max(tolerance, _REORDERING * eps_of("float32"))

        return influence_picture(law, trial, influence, move.index[law.axis])


def _shapes(outputs: Outputs) -> dict[str, Index]:
    return {path: each.values.shape for path, each in outputs.items()}


def _count_nonfinite(outputs: Outputs) -> int:
    return sum(int((~np.isfinite(each.values)).sum()) for each in outputs.values())


def _compares_its_input(run: KeptRun, name: str) -> bool:
    """Whether an op tests the input's values themselves, as ``ids == 0`` does."""
    given = {value for each, value in run.arguments if each == name}
    return any(op.name in _COMPARISONS and given.intersection(op.inputs) for op in run.ops)


def _position_masks(changed: Array, axis: int) -> list[Array]:
    """Which positions were changed: along the axis, and for an image also along all as one."""
    masks = [padding_along(changed, axis)]
    if axis > 1 and changed.shape[axis - 1] > 1:
        within = changed.any(axis=0).reshape(changed.shape[1 : axis + 1])
        masks = [within.min(axis=tuple(a for a in range(axis) if a != at)) for at in range(axis)]
        masks.append(within.ravel())
    return masks


def _real_positions(experiment: Experiment, first: FirstTensor) -> Array | None:
    """By the `attention_mask` of transformers. What a model gives at padding means nothing."""
    named = argument_tensors(experiment.call)
    mask = next((host_tensor(x) for name, x in named if name.endswith("attention_mask")), None)
    if mask is None or mask.values.shape != first.values.shape[:2] or mask.values.all():
        return None
    return mask.values.astype(bool).reshape(*mask.values.shape, *[1] * (first.values.ndim - 2))

"""Tracks for how long each fact of an audit has held, and of which weights."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from .baselines import ENOUGH, LONGER_THAN_PAUSES
from .findings import Anomaly, Finding
from .measurements import Inputs
from .phrases import format_list, format_module

#: Inputs are kept for this many of the steps at which a fact began to hold.
_MOST_INPUTS = 4


@dataclass(frozen=True)
class Fact:
    """Something that is true of a weight or a logged value at one step, and should not be."""

    #: What is so, and the likely slip. ``{}`` stands for the modules or values.
    sentence: str
    #: For how many steps it must hold, if it has from the start. Later it takes `ENOUGH`.
    patience: int = 3
    #: A "note" may be deliberate.
    weight: Literal["finding", "note"] = "finding"
    #: What it is once it has ended by itself, as a warm-up does.
    afterwards: Literal["finding", "note", "nothing"] = "note"
    #: Whether it counts only for a name with which all has never been well.
    is_from_start_only: bool = False
    #: Whether the names are paths of parameters, and so stand for their modules.
    is_of_parameters: bool = True


#: By name. None says that all is well, and a name that could not be judged is left out.
Answers = dict[str, Fact | None]


@dataclass
class _Streak:
    fact: Fact
    start: int
    is_from_start: bool
    longest_pause: int
    length: int = 0
    end: int | None = None

    @property
    def is_confirmed(self) -> bool:
        if self.is_from_start or self.fact.afterwards == "finding":
            return self.length >= self.fact.patience
        return self.length >= max(ENOUGH, LONGER_THAN_PAUSES * self.longest_pause)


class _Question:
    """One question of an audit, as it has been answered for each name."""

    def __init__(self) -> None:
        #: For each name that it was asked of, the longest streak that has ended.
        self.pauses: dict[str, int] = {}
        self.current: dict[str, _Streak] = {}
        self.ended: dict[str, _Streak] = {}
        self.last_answers: Answers = {}

    @property
    def streaks(self) -> list[tuple[str, _Streak]]:
        return [*self.ended.items(), *self.current.items()]


class Facts:
    def __init__(self) -> None:
        self._questions: dict[str, _Question] = defaultdict(_Question)
        self._inputs: dict[int, Inputs | None] = {}

    def observe(
        self, topic: str, step: int, answers: Answers, inputs: Inputs | None = None
    ) -> None:
        asked = self._questions[topic]
        if not asked.current and answers == asked.last_answers:  # All is still well.
            return
        asked.last_answers = answers
        for name, fact in answers.items():
            streak = asked.current.get(name)
            is_first = streak.is_from_start if streak else name not in asked.pauses
            pause = asked.pauses.setdefault(name, 0)
            if fact and (is_first or not fact.is_from_start_only):
                if streak is None:
                    streak = asked.current[name] = _Streak(fact, step, is_first, pause)
                    self._keep_inputs(step, inputs)
                streak.fact, streak.length = fact, streak.length + 1
            elif streak and not fact:
                del asked.current[name]
                streak.end, asked.pauses[name] = step, max(pause, streak.length)
                if streak.is_confirmed:
                    asked.ended.setdefault(name, streak)

    def _keep_inputs(self, step: int, inputs: Inputs | None) -> None:
        if step not in self._inputs:
            streaks = (s for q in self._questions.values() for _, s in q.streaks)
            starts = sorted({each.start for each in streaks if each.fact.weight == "finding"})
            kept = {**self._inputs, step: inputs}
            self._inputs = {start: kept.get(start) for start in (*starts[:_MOST_INPUTS], step)}

    def report(self) -> tuple[list[Finding], list[str]]:
        """One finding or note for all the names of which a fact has held over the same steps."""
        findings, notes = [], []
        for asked in self._questions.values():
            groups = defaultdict(list)
            for name, streak in asked.streaks:
                if streak.is_confirmed:
                    groups[streak.fact, streak.start, streak.end].append(name)
            for (fact, start, end), names in groups.items():
                module, subject = _subject(names, asked.pauses, fact.is_of_parameters)
                said = fact.sentence.replace("{}", subject)
                weight = fact.weight if end is None else fact.afterwards
                if weight == "finding":
                    said += "" if end is None else f". It recovered by step {end:,}"
                    inputs = self._inputs.get(start)
                    findings.append(Finding(Anomaly(start, module, said, inputs, end is not None)))
                elif weight == "note" and end is not None:
                    what = said.partition(": ")[0]
                    notes.append(f"in steps {start:,} to {end - 1:,} only, {what}")
                elif weight == "note":
                    notes.append(f"from step {start:,} on, {said}" if start else said)
        return findings, notes


def _subject(names: list[str], known: Collection[str], is_of_parameters: bool) -> tuple[str, str]:
    """The first module, and words for all of them. A module stands for all that it holds.

    >>> _subject(["a.0.w", "a.1.w", "b.w"], ["a.0.w", "a.1.w", "b.w", "b.bias"], True)
    ('a', 'a (like b.w)')
    """
    spared = {prefix for name in set(known) - set(names) for prefix in _prefixes(name)}
    trees = defaultdict(list)
    for name in names:
        trees[next((p for p in _prefixes(name) if p not in spared), name)].append(name)
    leaves = Counter(name.rpartition(".")[0] for name in known)
    paths = [*map(_common_path, trees.values())]
    if not is_of_parameters:
        return paths[0], _one_of(paths if all(paths) else names)
    owners = [path.rpartition(".")[0] if path in known else path for path in paths]
    # A module's only weight goes by the module's name.
    shown = [o if o and leaves[o] == 1 else path for o, path in zip(owners, paths, strict=True)]
    return owners[0], _one_of([*map(format_module, shown)])


def _one_of(names: list[str]) -> str:
    """A subject that takes a verb in the singular."""
    return f"{names[0]} (like {format_list(names[1:])})" if names[1:] else names[0]


def _common_path(names: list[str]) -> str:
    levels = zip(*(name.split(".") for name in names), strict=False)
    return ".".join(parts[0] for parts in takewhile(lambda parts: len({*parts}) == 1, levels))


def _prefixes(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:length]) for length in range(len(parts) + 1)]

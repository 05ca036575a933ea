"""Turns pairs of names whose values are alike into rules of renaming, and pairs names by them.

A rule maps one pattern to another, as ``h.*.attn`` to ``layers.*.attention``. It holds for every
layer and keeps their order, so two layers that were swapped are paired by place, and differ.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations, islice, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

_NUMBER, _SEPARATOR = re.compile(r"[0-9]{1,9}"), re.compile(r"[./_:\[\]]+")
_WORD = re.compile(r"[a-z]+")
#: A Sequential skips the numbers of layers that have no weights, but not more than so many.
_WIDEST_GAP = 5
#: Bounds on the search, which keep it linear for names that are hashes.
_MOST_RULES_TRIED, _MOST_ALIGNMENTS = 16, 32
#: Words that exclude each other, each with its spellings. No rename turns one into another.
_RIVALS = ("q/query/wq k/key/wk v/value/wv o/output/wo", "gate up down", "enc/encoder dec/decoder")
#: The same for the last word of a name, which says what a tensor is to its layer.
_ROLES = "weight/w/kernel/scale/gamma/g bias/b/beta mean var/variance"
#: The words that place a normalization in a transformer's block. One that is "post" comes next.
_PLACES = {"input": 0, "attn": 1, "attention": 1, "ffn": 3, "ffw": 3, "mlp": 3, "feedforward": 3}


@dataclass(frozen=True)
class Pairing:
    """The paths of two entries."""

    actual: str
    expected: str
    transposed: bool = False
    #: Whether one side stores the tensor once, under a name that has another pair too.
    is_repeat: bool = False

    @property
    def path(self) -> str:
        """Unique in a comparison: the one path of both entries, or their two."""
        return self.actual if self.actual == self.expected else f"{self.actual} ↔ {self.expected}"


class SplitName(NamedTuple):
    """``h.3.fc1`` as ``("h", "#", "fc#")`` and ``(3, 1)``.

    As the pattern of a rule, it has ``None`` for each number that counts layers.
    """

    parts: tuple[str, ...]
    numbers: tuple[Any, ...]

    @property
    def slots(self) -> tuple[int, ...]:
        return tuple(at for at, number in enumerate(self.numbers) if number is None)

    @property
    def words(self) -> list[str]:
        return _WORD.findall(" ".join(self.parts).lower())

    def prefix(self, length: int) -> SplitName:
        parts = self.parts[:length]
        return SplitName(parts, self.numbers[: "".join(parts).count("#")])

    def stack(self, slot: int) -> _Stack:
        """What names the stack of layers that a number counts: all that comes before it."""
        return "#".join(".".join(self.parts).split("#")[: slot + 1]), self.numbers[:slot]


def split_name(name: str) -> SplitName:
    name = name.replace("#", "♯")
    parts = _SEPARATOR.split(_NUMBER.sub("#", name))
    return SplitName(tuple(filter(None, parts)), tuple(map(int, _NUMBER.findall(name))))


def _pattern(name: SplitName, slots: Collection[int]) -> SplitName:
    numbers = (None if at in slots else number for at, number in enumerate(name.numbers))
    return SplitName(name.parts, tuple(numbers))


_Stack = tuple[str, tuple[int | None, ...]]


@dataclass(frozen=True)
class _Rule:
    source: SplitName
    target: SplitName

    @cached_property
    def stacks(self) -> tuple[tuple[_Stack, _Stack], ...]:
        slots = zip(self.source.slots, self.target.slots, strict=True)
        return tuple((self.source.stack(ours), self.target.stack(theirs)) for ours, theirs in slots)


class _Numbering:
    """How the layers of one stack are numbered in the other. The order is always kept."""

    def __init__(self, stacks: tuple[_Stack, _Stack], seen: Collection[tuple[int, int]]) -> None:
        ours, theirs = (sorted({pair[side] for pair in seen}) for side in (0, 1))
        last_words = [_WORD.findall(text.lower())[-1:] for text, _ in stacks]
        shifts = [other - one for one, other in zip(ours, theirs, strict=False)]
        is_renumbered = (
            last_words[0] != last_words[1]  # else the names differ only in a number
            and len(ours) == len(theirs)
            and 2 * shifts.count(0) <= len(shifts)
            and all(abs(one - other) <= _WIDEST_GAP for one, other in pairwise(shifts))
        )
        self._known = dict(zip(ours, theirs, strict=True)) if is_renumbered else {}
        self._shift = 0 if not is_renumbered else shifts[0] if len(set(shifts)) == 1 else None

    def of(self, number: int) -> int | None:
        return self._known.get(number, None if self._shift is None else number + self._shift)


class _RuleIndex:
    """Finds the rules whose source fits a name."""

    def __init__(self, rules: Iterable[_Rule]) -> None:
        self._slots: dict[tuple[str, ...], dict[tuple[int, ...], None]] = defaultdict(dict)
        self._rules: dict[SplitName, list[_Rule]] = defaultdict(list)
        for rule in rules:
            self._slots[rule.source.parts][rule.source.slots] = None
            self._rules[rule.source].append(rule)

    def fitting(self, name: SplitName) -> Iterator[_Rule]:
        for slots in self._slots.get(name.parts, ()):
            yield from self._rules.get(_pattern(name, slots), [])[:_MOST_RULES_TRIED]


class Renaming:
    """The rules that some pairs of names show.

    Args:
        alike: Pairs of names whose values are alike.
        kept: The names that both sides have.
        shape_of: The shape of an entry of actual.
    """

    def __init__(
        self, alike: Sequence[Pairing], kept: Iterable[str], shape_of: Callable[[str], object]
    ) -> None:
        self._split = cache(split_name)
        shown = list(self._rules_shown(alike))
        seen: dict[tuple[_Stack, _Stack], set[tuple[int, int]]] = defaultdict(set)
        for rule, pair in shown:
            ours, theirs = self._split(pair.actual).numbers, self._split(pair.expected).numbers
            for stacks, at, to in zip(
                rule.stacks, rule.source.slots, rule.target.slots, strict=True
            ):
                seen[stacks].add((ours[at], theirs[to]))
        self._numberings = {stacks: _Numbering(stacks, pairs) for stacks, pairs in seen.items()}
        votes = Counter((rule, pair.transposed) for rule, pair in shown)
        self._transposes = {rule for rule, _ in votes if votes[rule, True] > votes[rule, False]}
        shapes = {rule: shape_of(pair.actual) for rule, pair in shown}
        by_support = [rule for rule, _ in Counter(rule for rule, _ in shown).most_common()]
        plausible = _with_norms_in_order(_uncrossed(by_support, shapes), shapes)
        self._rules = list(self._without_exceptions(plausible, shapes, kept))

    def _rules_shown(self, alike: Iterable[Pairing]) -> Iterator[tuple[_Rule, Pairing]]:
        groups: dict[object, list[tuple[SplitName, SplitName, Pairing]]] = defaultdict(list)
        for pair in alike:
            ours, theirs = self._split(pair.actual), self._split(pair.expected)
            groups[ours.parts, theirs.parts].append((ours, theirs, pair))
        for members in groups.values():
            group = members
            slots = _counting_slots([(ours.numbers, theirs.numbers) for ours, theirs, _ in group])
            if slots is None:  # as where two levels of layers become one: only the order is known
                slots = (), ()
                in_order = zip(*(sorted(group, key=itemgetter(at)) for at in (0, 1)), strict=True)
                group = [(a[0], b[1], replace(a[2], expected=b[2].expected)) for a, b in in_order]
            for ours, theirs, pair in group:
                yield _Rule(_pattern(ours, slots[0]), _pattern(theirs, slots[1])), pair

    def _without_exceptions(
        self, rules: Sequence[_Rule], shapes: Mapping[_Rule, object], kept: Iterable[str]
    ) -> Iterator[_Rule]:
        """Drops a rule that treats some layers otherwise than the rest, as a typo in one does."""
        unrenamed = {self._split(name).parts for name in kept} if rules else set()
        taken: set[object] = set()
        for rule in rules:
            stacks, patterns = rule.stacks, (rule.source, rule.target)
            claims = {(side, each, stacks, shapes[rule]) for side, each in enumerate(patterns)}
            if stacks and (claims & taken or any(each.parts in unrenamed for each in patterns)):
                continue
            taken |= claims
            yield rule

    def by_name(self, ours: Iterable[str], theirs: Iterable[str]) -> Iterator[Pairing]:
        """Where each rule would send each name, those of the best supported rule first."""
        targets = {self._split(name): name for name in theirs}
        index, rank = _RuleIndex(self._rules), {rule: at for at, rule in enumerate(self._rules)}
        found = [
            (rank[rule], Pairing(name, targets[target], rule in self._transposes))
            for name in ours
            for rule in index.fitting(self._split(name))
            if (target := self._applied(rule, self._split(name))) in targets and target
        ]
        return (pair for _, pair in sorted(found, key=lambda each: each[0]))

    def by_prefix(self, ours: Iterable[str], theirs: Iterable[str]) -> Iterator[Pairing]:
        """For names that no rule fits whole, such as a bias of zeros beside a renamed weight."""
        targets = {self._split(name): name for name in theirs}
        index = _RuleIndex(dict.fromkeys(each for rule in self._rules for each in _prefixes(rule)))
        ends = ((rule.source.parts[-1:], rule.target.parts[-1:]) for rule in reversed(self._rules))
        renamed_ends = {one: other for one, other in ends if "#" not in "".join(one + other)}
        found = []
        for name in ours:
            split = self._split(name)
            for length in range(len(split.parts)):
                prefix, rest = split.prefix(length), split.parts[length:]
                for rule in index.fitting(prefix):
                    if (start := self._applied(rule, prefix)) is None:
                        continue
                    numbers = start.numbers + split.numbers[len(prefix.numbers) :]
                    for end in (rest[-1:], renamed_ends.get(rest[-1:], rest[-1:])):
                        target = SplitName(start.parts + rest[:-1] + end, numbers)
                        if target in targets:
                            found.append((len(rest), Pairing(name, targets[target])))
        return (pair for _, pair in sorted(found, key=lambda each: each[0]))

    def _applied(self, rule: _Rule, name: SplitName) -> SplitName | None:
        counted = (
            self._numberings[stacks].of(name.numbers[slot])
            for stacks, slot in zip(rule.stacks, rule.source.slots, strict=True)
        )
        numbers = [next(counted) if each is None else each for each in rule.target.numbers]
        return None if None in numbers else SplitName(rule.target.parts, tuple(numbers))


def _counting_slots(
    numbers: Sequence[tuple[tuple[int, ...], tuple[int, ...]]],
) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """Which numbers of two names stand for each other. The rest belong to a name, as in ln_1."""
    lengths = [len(side) for side in numbers[0]]
    longer, count = int(lengths[1] > lengths[0]), min(lengths)

    def fit(slots: tuple[int, ...]) -> tuple[int, int]:
        picked = [tuple(pair[longer][at] for at in slots) for pair in numbers]
        same = sum(each == pair[1 - longer] for each, pair in zip(picked, numbers, strict=True))
        return len(set(picked)), same

    best = max(islice(combinations(range(lengths[longer]), count), _MOST_ALIGNMENTS), key=fit)
    if count < lengths[longer] and fit(best)[0] < len(numbers):
        return None
    return (tuple(range(count)), best) if longer else (best, tuple(range(count)))


def _prefixes(rule: _Rule) -> Iterator[_Rule]:
    """The renames of modules that a rule implies, with its parts aligned from either end."""
    ours, theirs = len(rule.source.parts), len(rule.target.parts)
    for shift in dict.fromkeys((theirs - ours, 0)):
        for length in range(max(-shift, 0), min(ours, theirs - shift)):
            source, target = rule.source.prefix(length), rule.target.prefix(length + shift)
            if len(source.slots) == len(target.slots):
                yield _Rule(source, target)


@cache
def _meanings(*families: str) -> dict[str, tuple[str, str]]:
    """For each spelling, its family and its word."""
    words = ((family, word) for family in families for word in family.split())
    return {spelling: (family, word) for family, word in words for spelling in word.split("/")}


def _uncrossed(rules: Sequence[_Rule], shapes: Mapping[_Rule, object]) -> list[_Rule]:
    """Without rules that exchange two words, or turn a query into a key or a weight into a bias."""
    rivals, roles, changes = _meanings(*_RIVALS), _meanings(_ROLES), {}
    for rule in rules:
        common = {*rule.source.words} & {*rule.target.words}  # the b of lora_B.weight and lora_b
        ours, theirs = (
            {rivals.get(word, ("", word)) for word in words}
            | {roles[word] for word in words[-1:] if word in roles and word not in common}
            for words in (rule.source.words, rule.target.words)
        )
        changes[rule] = {(lost, gained) for lost in ours - theirs for gained in theirs - ours}
    seen = {(shapes[rule], change) for rule in rules for change in changes[rule]}
    return [
        rule
        for rule in rules
        if not any(
            (shapes[rule], (gained, lost)) in seen or lost[0] == gained[0] != ""
            for lost, gained in changes[rule]
        )
    ]


def _with_norms_in_order(rules: Sequence[_Rule], shapes: Mapping[_Rule, object]) -> list[_Rule]:
    """Without rules that reverse two norms of a block, as ``ln_1, ln_2`` to ``ffn_, attn_norm``."""
    blocks = defaultdict(list)
    for rule in rules:
        if rule.stacks and any(word == "ln" or "norm" in word for word in rule.source.words):
            blocks[rule.stacks, shapes[rule]].append(rule)
    crossed = {
        rule
        for block in blocks.values()
        for one, other in combinations(block[:_MOST_ALIGNMENTS], 2)
        if _order(one.source, other.source) * _order(one.target, other.target) < 0
        for rule in (one, other)
    }
    return [rule for rule in rules if rule not in crossed]


def _order(one: SplitName, other: SplitName) -> int:
    """Negative if the names say that `one` runs first, positive if `other`, and otherwise 0."""
    if one.parts == other.parts and one.slots == other.slots:
        return -1 if one.numbers < other.numbers else int(one.numbers > other.numbers)
    places = []
    for words in (one.words, other.words):
        known = [_PLACES[word] for word in words if word in _PLACES]
        places += [max(known, default=1) + 1] if "post" in words else sorted(known)[-1:]
    return places[0] - places[1] if len(places) == 2 and one.numbers == other.numbers else 0


def described(pairs: Iterable[Pairing]) -> list[str]:
    """The renames among these pairs, the commonest first.

    >>> described([Pairing(f"h.{n}.ln_1.bias", f"layers.{n}.norm.bias") for n in range(3)])
    ['h.*.ln_1 ↔ layers.*.norm (3 entries)']
    """
    groups: dict[tuple[str, ...], list[tuple[str, ...]]] = defaultdict(list)
    for pair in pairs:
        if pair.actual != pair.expected and not pair.is_repeat:
            names = _without_common_end(pair.actual, pair.expected)
            counting = max(min(len(_NUMBER.findall(name)) for name in names), 1)
            groups[tuple(_NUMBER.sub("*", name, counting) for name in names)].append(names)
    lines = []
    for group in sorted(groups.values(), key=len, reverse=True):
        line = " ↔ ".join(map(_with_stars, zip(*group, strict=True)))
        lines.append(f"{line} ({len(group):,} entries)" if len(group) > 1 else line)
    return lines


def _with_stars(names: Sequence[str]) -> str:
    """The first of names that differ only in numbers, with a star for each number that varies."""
    varies = (len(set(each)) > 1 for each in zip(*map(_NUMBER.findall, names), strict=False))
    return _NUMBER.sub(lambda number: "*" if next(varies, True) else number[0], names[0])


def _without_common_end(one: str, other: str) -> tuple[str, ...]:
    """Down to the last part that differs, and the layer's number after it."""
    ours, theirs = one.split("."), other.split(".")
    common: list[str] = []
    while ours and theirs and ours[-1] == theirs[-1]:
        common.insert(0, ours.pop())
        theirs.pop()
    if not (ours and theirs):
        return ".".join([*ours, "*"]), ".".join([*theirs, "*"])
    number = [part for part in common[:1] if part.isdigit()]
    return ".".join(ours + number), ".".join(theirs + number)

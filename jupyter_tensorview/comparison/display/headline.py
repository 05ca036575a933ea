"""The first line of a comparison: its verdict, and a sentence that says why."""

from __future__ import annotations

from collections.abc import Sequence

from ...document.line import Span, Tone
from ...document.words import format_count, shortened
from ...tensors.display.statistics import format_share
from ..rounding import rounding_of
from ..snapshot import CollectionComparison, FirstFew, TensorComparison
from ..verdict import ItemVerdict, Verdict

_TONES: dict[Verdict, Tone] = {
    Verdict.MATCH: "strong",
    Verdict.INCOMPLETE: "inf",
    Verdict.MISMATCH: "nan",
}
_LONGEST_NAME = 60


def _word(verdict: Verdict) -> Span:
    return Span(verdict.value, _TONES[verdict])


def tensor_headline(pair: TensorComparison) -> tuple[Span, str]:
    """The verdict in a word or two, and the rest of the sentence."""
    difference, word = pair.difference, _word(pair.verdict)
    if difference is None:
        start, _, why = (pair.why_not_compared or "").partition(": ")
        if start == "shapes differ":
            return Span(start, "nan"), why
        return word, pair.judged[0].reason if pair.judged else f"{start}: {why}"
    if difference.mismatched:
        count = _of(difference.mismatched, difference.size, "value", "values")
        said = f"{count} {_verb(difference.mismatched, 'differs', 'differ')}"
        if difference.size > 1:
            said += f" ({format_share(difference.mismatched, difference.size)})"
        rounding = rounding_of(pair)
        return word, f"{said}, {rounding.text}" if rounding and rounding.is_explained else said
    closeness = "within tolerance" if difference.norms.error else "identical"
    said = f"{_all(difference.size, 'value', 'values')} {closeness}"
    if not difference.size:
        said = "both are empty"
    if pair.verdict:
        return word, said
    if pair.verdict is Verdict.INCOMPLETE:
        return word, f"{said}, but part of a file was not compared"
    return word, f"{said}, but {'their files' if pair.judged[0].verdict else 'their labels'} differ"


def collection_headline(found: CollectionComparison) -> tuple[Span, str]:
    """As `tensor_headline`."""
    noun = "common " if found.only_actual.count or found.only_expected.count else ""
    nouns, uncompared = (f"{noun}entry", f"{noun}entries"), found.uncompared.count
    faults = [
        f"{format_count(paths.count, 'entry is', 'entries are')} only in {side}"
        for side, paths in (("actual", found.only_actual), ("expected", found.only_expected))
        if paths.count
    ]
    if others := found.other_differences.count:
        one = f"there is a difference in {_first_name(found.other_differences)}"
        faults.append(one if others == 1 else f"{others:,} other things differ")
    if uncompared:
        faults.append(f"{format_count(uncompared, 'entry was', 'entries were')} not compared")
    if others := found.other_uncompared.count:
        one = f"it was not possible to compare {_first_name(found.other_uncompared)}"
        faults.append(one if others == 1 else f"{others:,} other things were not compared")

    if found.differing:
        count = _of(found.differing, found.common, *nouns)
        said = _joined([f"{count} {_verb(found.differing, 'differs', 'differ')}", *faults])
    elif found.common == uncompared:
        said = _joined(faults) or "neither side has any entries"
    else:
        said = _matching(found, nouns) + (f", but {_joined(faults)}" if faults else "")
    counts = {
        "renamed": found.renamed,
        "transposed": found.transposed,
        "stored once": found.repeats.count,
    }
    paired = ", ".join(f"{count:,} {how}" for how, count in counts.items() if count)
    return _word(found.verdict), f"{said} ({paired})" if paired else said


def _matching(found: CollectionComparison, nouns: tuple[str, str]) -> str:
    if found.uncompared.count:
        matching = found.common - found.uncompared.count
        return f"{_of(matching, found.common, *nouns)} {_verb(matching, 'matches', 'match')}"
    if found.changed:
        return f"{_of(found.changed, found.common, *nouns)} changed, within tolerance"
    return f"{_all(found.common, *nouns)} identical"


def _first_name(verdicts: FirstFew[ItemVerdict]) -> str:
    return shortened(verdicts.first[0].path, _LONGEST_NAME)


def _of(part: int, whole: int, noun: str, plural: str) -> str:
    if whole == 1:
        return f"the one {noun}"
    return f"{part:,} of {format_count(whole, noun, plural)}"


def _all(count: int, noun: str, plural: str) -> str:
    if count == 1:
        return f"the one {noun} is"
    return f"both {plural} are" if count == 2 else f"all {count:,} {plural} are"


def _verb(count: int, singular: str, plural: str) -> str:
    return singular if count == 1 else plural


def _joined(clauses: Sequence[str]) -> str:
    return f"{', '.join(clauses[:-1])} and {clauses[-1]}" if clauses[1:] else "".join(clauses)

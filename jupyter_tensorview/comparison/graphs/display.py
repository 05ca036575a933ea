"""Lays out the difference between two graphs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...document.code import LineMark, source_code
from ...document.line import Line, Span, line_of
from ...document.report import Paragraph, PlainTable, Report, ReportBlock, Section
from ...document.words import format_count
from ...options import Options
from .diff import GraphDiff, Hunk, StatementRun
from .weights import WeightsDiff

#: Unchanged statements that stay in view on each side of a change.
_CONTEXT = 1
#: Changes after this many start folded, and unchanged statements past this many are only counted.
_OPEN_HUNKS, _MOST_UNCHANGED = 8, 600
_MOST_WEIGHTS, _FEW_WEIGHTS = 300, 12


def lay_out_graph_diff(diff: GraphDiff, options: Options) -> Report:
    blocks: list[ReportBlock] = [Paragraph(_headline(diff))]
    if diff.mismatched:
        key = f"- expected: {diff.titles[1]}   + actual: {diff.titles[0]}"
        blocks += [Paragraph((Span(key, "faint"),)), *_hunks(diff.hunks)]
    if diff.hunks_left_out:
        more = f"… and {format_count(diff.hunks_left_out, 'more change')}"
        blocks.append(Paragraph((Span(more, "faint"),)))
    return Report((*blocks, *_weights(diff.weights)))


def _headline(diff: GraphDiff) -> Line:
    weights, statements = diff.weights, format_count(diff.statements, "statement")
    if diff.mismatched:
        where = f", in {_listed(diff.modules)}" if diff.modules else ""
        verb = "differs" if diff.mismatched == 1 else "differ"
        facts = [f"{diff.mismatched:,} of {statements} {verb}{where}"]
    else:
        facts = [f"the same {statements}, apart from names"]
    compared = weights.paired - weights.unread
    if weights.changed:
        facts.append(f"{len(weights.changed):,} of {format_count(compared, 'weight')} changed")
    elif compared:
        facts.append(f"{format_count(compared, 'weight')} unchanged")
    for paths, what in ((weights.added, "added"), (weights.removed, "removed")):
        facts += [f"{format_count(len(paths), 'weight')} {what}"] * bool(paths)
    for count, what in ((weights.unread, "weight"), (diff.unread_constants, "constant")):
        facts += [f"{format_count(count, what)} could not be compared"] * bool(count)
    sign = Span("✓ match:", "strong") if diff.matches else Span("mismatch:", "nan")
    if diff.matches and (weights.unread or diff.unread_constants):
        sign = Span("same program:", "strong")
    return line_of(sign, " · ".join(facts))


def _module_name(path: str) -> str:
    """A path such as "3" would read as a count."""
    return f"module {path}" if path.isdigit() else path


def _listed(modules: Sequence[str]) -> str:
    more = f" and {len(modules) - 3:,} more" if len(modules) > 3 else ""
    return ", ".join(map(_module_name, modules[:3])) + more


def _hunks(hunks: Sequence[Hunk]) -> Iterator[ReportBlock]:
    room, led = _MOST_UNCHANGED, 0
    for at, hunk in enumerate(hunks):
        # Each unchanged statement is shown once: after a change, before one, or in a fold.
        texts, count = hunk.unchanged.texts[led:], hunk.unchanged.count - led
        before = texts[-_CONTEXT:] if hunk.mismatched else ()
        folded = texts[: len(texts) - len(before)]
        if folded:
            room -= len(folded)
            yield _unchanged(folded if room > 0 else (), count - len(before), hunk.unchanged)
        if hunk.mismatched:
            after = hunks[at + 1].unchanged.texts[:_CONTEXT] if at + 1 < len(hunks) else ()
            led = len(after)
            yield _change(hunk, before, after, is_open=at < _OPEN_HUNKS)


def _unchanged(texts: Sequence[str], count: int, run: StatementRun) -> ReportBlock:
    ends = dict.fromkeys(run.modules[:1] + run.modules[-1:])
    said = " · ".join(
        filter(
            None, [format_count(count, "unchanged statement"), " … ".join(map(_module_name, ends))]
        )
    )
    summary = (Span(said, "faint"),)
    if not texts:
        return Paragraph(summary)
    return Section(summary, (source_code(_marked("", texts, count)),))


def _change(hunk: Hunk, before: Sequence[str], after: Sequence[str], is_open: bool) -> Section:
    removed, added = hunk.removed, hunk.added
    place = added.location or removed.location
    summary = line_of(
        Span(_listed(hunk.modules) or "top level", "strong"),
        Span(str(place.shortened()), "faint") if place else None,
    )
    lines = [*_marked("-", removed.texts, removed.count), *_marked("+", added.texts, added.count)]
    return Section(summary, (source_code([*before, *lines, *after]),), is_open)


def _marked(mark: LineMark, texts: Sequence[str], count: int) -> list[tuple[LineMark, str]]:
    """With a comment in the middle if there are `count` statements and fewer texts."""
    middle = len(texts) // 2
    gap = [f"    # … {count - len(texts):,} more"] * (count > len(texts))
    shown = [*texts[:middle], *gap, *texts[middle:]]
    return [(mark, row) for text in shown for row in text.split("\n")]


def _weights(weights: WeightsDiff) -> Iterator[ReportBlock]:
    rows = [
        (
            each.path,
            each.change.text + f" (was {each.expected_path})" * (each.path != each.expected_path),
        )
        for each in weights.changed
    ]
    rows += [(path, "added") for path in weights.added]
    rows += [(path, "removed") for path in weights.removed]
    if not rows:
        return
    cells = tuple(((path,), (change,)) for path, change in rows[:_MOST_WEIGHTS])
    cut = f", the first {_MOST_WEIGHTS}" * (len(rows) > _MOST_WEIGHTS)
    summary = (Span("weights that differ", "strong"), Span(f" {len(rows):,}{cut}", "faint"))
    yield Section(summary, (PlainTable((), cells),), len(rows) <= _FEW_WEIGHTS)

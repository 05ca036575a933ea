"""Lays out the difference between two graphs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from ...document.code import LineMark, source_code
from ...document.line import Line, Span, line_of
from ...document.report import Paragraph, Report, ReportBlock, Section
from ...document.table import plain_table
from ...document.words import format_count
from ...options import Options
from ..verdict import Verdict
from .data import DataVerdict
from .diff import GraphDiff, Hunk, StatementRun
from .weights import WeightsDiff

#: Unchanged statements that stay in view on each side of a change.
_CONTEXT = 1
#: Changes after this many start folded, and unchanged statements past this many are only counted.
_OPEN_HUNKS, _MOST_UNCHANGED = 8, 600
#: A table is cut after the first number of rows, and starts folded after the second.
_MOST_ROWS, _FEW_ROWS = 300, 12
#: A sentence lists this many names.
_MOST_NAMES = 3
_SIGNS = {
    Verdict.MATCH: Span("✓ match:", "strong"),
    Verdict.INCOMPLETE: Span("incomplete:", "strong"),
    Verdict.MISMATCH: Span("mismatch:", "nan"),
}
_Row = tuple[str, str]


def lay_out_graph_diff(diff: GraphDiff, options: Options) -> Report:
    blocks: list[ReportBlock] = [Paragraph(_headline(diff))]
    if diff.mismatched:
        key = f"- expected: {diff.titles[1]}   + actual: {diff.titles[0]}"
        blocks += [Paragraph((Span(key, "faint"),)), *_hunks(diff.hunks)]
    if diff.hunks_left_out:
        more = f"… and {format_count(diff.hunks_left_out, 'more change')}"
        blocks.append(Paragraph((Span(more, "faint"),)))
    return Report((*blocks, *_tables(diff)))


def _headline(diff: GraphDiff) -> Line:
    facts = [*_program_facts(diff), *_data_facts(diff.weights)]
    if settings := [row[0] for row in _different_settings(diff)]:
        facts.append(f"{_listed(settings)} {'differs' if len(settings) == 1 else 'differ'}")
    if unread := [row[0] for row in _not_compared(diff)]:
        facts.append(f"{_listed(unread)} could not be compared")
    return line_of(_SIGNS[diff.verdict], " · ".join(facts))


def _program_facts(diff: GraphDiff) -> Iterator[str]:
    layers = {"removed": diff.removed_layers, "added": diff.added_layers}
    for what, paths in layers.items():
        if paths:
            yield f"{_listed(paths)} {'was' if len(paths) == 1 else 'were'} {what}"
    statements = format_count(diff.statements, "statement")
    if diff.mismatched:
        named = [f"{path}." for paths in layers.values() for path in paths]
        modules = [each for each in diff.modules if not f"{each}.".startswith(tuple(named))]
        where = f", {'also ' if named else ''}in {_listed(modules)}" if modules else ""
        verb = "differs" if diff.mismatched == 1 else "differ"
        yield f"{diff.mismatched:,} of {statements} {verb}{where}"
    elif diff.parts_at:
        op, scope = diff.parts_at.op, diff.parts_at.scope
        place = f" in {_module_name(scope[-1].path)}" if scope else ""
        where = f"at or near {op}{place}" if op else "in their inputs, results or unused code"
        yield f"the programs differ {where}, though no statement reads differently"
    else:
        yield f"the same {statements}, apart from names"


def _data_facts(weights: WeightsDiff) -> Iterator[str]:
    changed = Counter(each.kind for each in weights.changed)
    compared = format_count(weights.compared, "weight")
    if changed["weight"]:
        yield f"{changed['weight']:,} of {compared} changed"
    elif weights.compared and not weights.close:
        yield f"{compared} unchanged"
    if weights.close:
        yield f"{format_count(weights.close, 'tensor')} changed within the tolerance"
    counts = {
        "constant changed": changed["constant"],
        "weight added": len(weights.added),
        "weight removed": len(weights.removed),
    }
    for fact, count in counts.items():
        noun, verb = fact.split()
        if count:
            yield f"{format_count(count, noun)} {verb}"


def _module_name(path: str) -> str:
    """A path such as "3" would read as a count."""
    return f"module {path}" if path.isdigit() else path


def _listed(modules: Sequence[str]) -> str:
    more = f" and {len(modules) - _MOST_NAMES:,} more" if len(modules) > _MOST_NAMES else ""
    return ", ".join(map(_module_name, modules[:_MOST_NAMES])) + more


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
    gap = [f"    # … {count - len(texts):,} more"] if count > len(texts) else []
    shown = [*texts[:middle], *gap, *texts[middle:]]
    return [(mark, row) for text in shown for row in text.split("\n")]


def _different_settings(diff: GraphDiff) -> list[_Row]:
    rows = [(v.path, v.reason) for v in diff.others if v.verdict is Verdict.MISMATCH]
    return rows + [_row(each) for each in diff.weights.changed if each.kind == "setting"]


def _not_compared(diff: GraphDiff) -> list[_Row]:
    rows = [(v.path, v.reason) for v in diff.others if v.verdict is Verdict.INCOMPLETE]
    return rows + [_row(each) for each in diff.weights.not_compared]


def _row(data: DataVerdict) -> _Row:
    renamed = f" (was {data.expected_path})" if data.path != data.expected_path else ""
    return data.path, data.reason + renamed


def _tables(diff: GraphDiff) -> Iterator[ReportBlock]:
    weights = diff.weights
    tables = {
        "settings that differ, actual against expected": _different_settings(diff),
        "not compared": _not_compared(diff),
        "weights that differ": [
            *(_row(each) for each in weights.changed if each.kind != "setting"),
            *((path, "added") for path in weights.added),
            *((path, "removed") for path in weights.removed),
        ],
    }
    for title, rows in tables.items():
        if rows:
            cut = f", the first {_MOST_ROWS}" if len(rows) > _MOST_ROWS else ""
            summary = (Span(title, "strong"), Span(f" {len(rows):,}{cut}", "faint"))
            yield Section(summary, (plain_table((), rows[:_MOST_ROWS]),), len(rows) <= _FEW_ROWS)

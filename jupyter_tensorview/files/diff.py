"""What two files are compared by besides their entries: metadata, graphs and other files."""

from __future__ import annotations

import filecmp
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from ..collections.short_repr import brief
from ..comparison.graphs.diff import diff_graphs
from ..comparison.graphs.display import lay_out_graph_diff
from ..comparison.judge import judge, within
from ..comparison.tolerance import GivenTolerance
from ..comparison.verdict import ItemVerdict, Verdict, overall
from ..document.words import format_count
from ..graphs.model import Graph
from ..graphs.readers.registry import read_graph
from .access import UnreadableFile
from .contents import FileContents, LeftOut
from .display import listed_names
from .folders import read_path

#: The settings of a run, such as where it writes, and no part of the state that it resumes from.
_SETTINGS = "training_args.bin"


def unread_parts(contents: FileContents) -> Iterator[ItemVerdict]:
    """The files that a folder leaves out, when the other side is not a file."""
    for role in ("other", "copy", "training"):
        if names := [name for name, each in contents.left_out.items() if each.role == role]:
            verdict = Verdict.INCOMPLETE if role == "other" else Verdict.MATCH
            yield ItemVerdict("left out", verdict, listed_names(names), 0)


def differences(
    actual: FileContents, expected: FileContents, given: GivenTolerance, are_folders: bool
) -> Iterator[ItemVerdict]:
    """Files of different formats have no metadata or graph in common."""
    if actual.format_name == expected.format_name:
        yield from _metadata(actual, expected)
    for folder in actual.graphs:
        if type(actual.graphs[folder]) is type(expected.graphs.get(folder)):
            yield from _graphs(folder, actual, expected, given)
    if are_folders:
        yield from _beside(actual.left_out, expected.left_out, given)
    else:
        yield from (*unread_parts(actual), *unread_parts(expected))


def _metadata(actual: FileContents, expected: FileContents) -> Iterator[ItemVerdict]:
    ours, theirs, defining = actual.metadata, expected.metadata, actual.defining | expected.defining
    # By repr, under which a NaN equals itself.
    keys = [key for key in {**ours, **theirs} if repr(ours.get(key)) != repr(theirs.get(key))]
    for key in keys:
        if key in defining:
            reason = _how_it_differs(ours.get(key), theirs.get(key))
            yield ItemVerdict(f"metadata {key}", Verdict.MISMATCH, reason)
    if descriptive := [str(key) for key in keys if key not in defining]:
        yield ItemVerdict("metadata differs", Verdict.MATCH, listed_names(descriptive))


def _how_it_differs(actual: object, expected: object) -> str:
    if actual is None or expected is None:
        return f"only in {'expected' if actual is None else 'actual'}"
    if isinstance(actual, list) and isinstance(expected, list):
        for at, pair in enumerate(zip(actual, expected, strict=False)):
            if repr(pair[0]) != repr(pair[1]):
                return f"item {at:,} is {_how_it_differs(*pair)}"
        return f"{len(actual):,} items against {len(expected):,}"
    return f"{brief(actual)} against {brief(expected)}"


def _graphs(
    folder: str, actual: FileContents, expected: FileContents, given: GivenTolerance
) -> Iterator[ItemVerdict]:
    diff = diff_graphs(_graph(actual, folder), _graph(expected, folder), given)
    if diff.verdict:
        return
    if diff.mismatched:
        reason = f"differ in {format_count(diff.mismatched, 'statement')}"
    elif diff.verdict is Verdict.INCOMPLETE:
        reason = "could not be compared whole"
    elif paths := [each.path for each in diff.others if each.verdict is Verdict.MISMATCH]:
        reason = f"differ in {listed_names(paths)}"
    else:
        reason = "the same ops read other values"
    yield ItemVerdict(
        f"the graphs of {folder}" if folder else "the graphs",
        diff.verdict,
        reason,
        diff.mismatched,
        lambda options: lay_out_graph_diff(diff, options).blocks,
    )


def _graph(contents: FileContents, folder: str) -> Graph:
    graph, entries = contents.graphs[folder], contents.entries
    if type(graph).__name__ != "ModelProto":
        return read_graph(graph)
    from ..graphs.readers.onnx.graph import read_graph as read_onnx_graph

    for name in filter(None, folder.split("/")):
        entries = cast(Any, entries.get(name, {}))
    return read_onnx_graph(graph, entries)


def _beside(
    actual: Mapping[str, LeftOut], expected: Mapping[str, LeftOut], given: GivenTolerance
) -> Iterator[ItemVerdict]:
    """Two folders are compared whole, but a copy of the weights need not be in both."""
    named = []
    for name, each in {**actual, **expected}.items():
        is_in_both = name in actual and name in expected
        if each.path.name == _SETTINGS or (each.role == "copy" and not is_in_both):
            named.append(name)
        elif is_in_both:
            yield from _compared(name, actual[name].path, expected[name].path, given)
        else:
            side = "actual" if name in actual else "expected"
            reason = f"only in {side}; name the weights' own files to compare those alone"
            yield ItemVerdict(name, Verdict.INCOMPLETE, reason, 0)
    if named:
        yield ItemVerdict("left out", Verdict.MATCH, listed_names(named))


def _compared(
    name: str, actual: Path, expected: Path, given: GivenTolerance
) -> Iterator[ItemVerdict]:
    if actual.is_file() and expected.is_file() and filecmp.cmp(actual, expected, shallow=False):
        return
    try:
        ours, theirs = read_path(actual, False), read_path(expected, False)
    except (UnreadableFile, ImportError):
        yield ItemVerdict(name, Verdict.INCOMPLETE, "its bytes differ, and it cannot be read", 0)
        return
    found: list[ItemVerdict] = []
    if isinstance(ours, FileContents) and isinstance(theirs, FileContents):
        found += differences(ours, theirs, given, actual.is_dir())
        ours, theirs = ours.entries, theirs.entries
    found += judge(ours, theirs, within(*given)).items
    if failed := [each for each in found if not each.verdict]:
        more = f", and {len(failed) - 1:,} more" if failed[1:] else ""
        verdict = overall(each.verdict for each in failed)
        yield ItemVerdict(name, verdict, f"{failed[0]}{more}", sum(each.count for each in failed))

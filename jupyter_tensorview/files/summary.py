"""The statistics of all the tensors of a checkpoint together."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..collections.tree import Leaf, flatten
from ..collections.walk import ALL_ENTRIES, walk
from ..tensors.scan.passes import scan
from ..tensors.scan.progress import progress
from ..tensors.scan.result import ScanRequest
from ..tensors.scan.statistics import FIRST_FEW, Statistics
from ..tensors.summary import Summary, summary_of, why_no_statistics


def summarize_entries(entries: object, exact: bool) -> Summary:
    """Each tensor is read as `summarize` reads it alone. An index is ``(path, index)``."""
    tree = walk(entries, ALL_ENTRIES)
    leaves = [node for node in flatten(tree) if isinstance(node, Leaf)] if tree else []
    numeric = [leaf for leaf in leaves if leaf.source.metadata.kind != "other"]
    total, complete = Statistics(), True
    nan: list[Any] = []
    inf: list[Any] = []
    with progress(sum(leaf.source.metadata.size or 0 for leaf in numeric)) as advance:
        for leaf in numeric:
            if why_no_statistics(leaf.source):
                complete = False
                continue
            found = scan(leaf.source, ScanRequest(), exact=exact).statistics
            total, complete = total + found, complete and found.exact
            nan += ((leaf.path, index) for index in found.nan.first)
            inf += ((leaf.path, index) for index in found.inf.first)
            advance(leaf.source.metadata.size or 0)
    first_nan, first_inf = tuple(nan[:FIRST_FEW]), tuple(inf[:FIRST_FEW])
    return replace(summary_of(total), nan_indices=first_nan, inf_indices=first_inf, exact=complete)

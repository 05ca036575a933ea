"""Pairs the values that two runs call by one name: a module's path, or a line of code."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace

from .dataflow import Dataflow, Node
from .linear import is_folded
from .matching import Match, match_in_order
from .shortlist import Arranged


def named_matches(actual: Dataflow, expected: Dataflow) -> dict[Node, Match]:
    """However far apart their values are. A module's name wins over a line's."""
    matches: dict[Node, Match] = {}
    for our_form, their_form in (*_module_outputs(actual, expected), *_same_ops(actual, expected)):
        ours, theirs = actual.node_of[our_form], expected.node_of[their_form]
        if ours in matches or not (ours.is_live and theirs.is_live) or ours.is_weight:
            continue
        is_kept = our_form in ours.kept_forms and their_form in theirs.kept_forms
        is_alike = actual.run.values[our_form].shape == expected.run.values[their_form].shape
        if is_kept and is_alike and ours.op and theirs.op and not is_folded(ours, theirs):
            match = match_in_order(ours, our_form, theirs, their_form)
            matches[ours] = replace(match, is_named=True)
    return matches


def misshapen_outputs(
    actual: Dataflow, expected: Dataflow, matches: Mapping[Node, Match]
) -> dict[Node, Match]:
    """The outputs of modules that make values of two sizes from values of one."""
    found = {}
    for our_form, their_form in _module_outputs(actual, expected):
        ours, theirs = actual.node_of[our_form], expected.node_of[their_form]
        given = [[n.size for n in node.inputs if not n.is_weight] for node in (ours, theirs)]
        is_new = ours.size != theirs.size and ours not in matches
        if is_new and given[0] and given[0] == given[1] and ours.is_live:
            sides = Arranged(ours, our_form), Arranged(theirs, their_form)
            found[ours] = Match(*sides, math.inf, math.inf, math.inf, is_named=True)
    return found


def _module_outputs(actual: Dataflow, expected: Dataflow) -> Iterator[tuple[int, int]]:
    """Call by call. A number in a path is a name only if its list is as long in both runs."""
    ours, theirs = _numbered_children(actual), _numbered_children(expected)
    shifted = tuple(parent for parent in ours if ours[parent] != theirs[parent])
    for path, values in actual.run.modules.items():
        others = expected.run.modules.get(path, ())
        is_shifted = any(parent in shifted for parent, _ in _numbered_steps(path))
        if len(values) == len(others) and not is_shifted:
            for pair in zip(values, others, strict=True):
                if pair[0] in actual.node_of and pair[1] in expected.node_of:
                    yield pair


def are_renumbered(actual: Dataflow, expected: Dataflow) -> bool:
    """Whether some list of modules has other members, so that one path may mean two layers."""
    ours, theirs = _numbered_children(actual), _numbered_children(expected)
    return any(numbers != theirs[parent] for parent, numbers in ours.items() if parent in theirs)


def _numbered_children(flow: Dataflow) -> dict[str, set[str]]:
    children = defaultdict(set)
    for path in flow.run.modules:
        for parent, number in _numbered_steps(path):
            children[parent].add(number)
    return children


def _numbered_steps(path: str) -> Iterator[tuple[str, str]]:
    """
    >>> list(_numbered_steps("h.3.mlp.0"))
    [('h', '3'), ('h.3.mlp', '0')]
    """
    steps = path.split(".")
    return ((".".join(steps[:at]), step) for at, step in enumerate(steps) if step.isdecimal())


def _same_ops(actual: Dataflow, expected: Dataflow) -> Iterator[tuple[int, int]]:
    """The results of the ops that one line ran equally often, in the same modules."""
    ours, theirs = _by_line(actual), _by_line(expected)
    for key, values in () if are_renumbered(actual, expected) else ours.items():
        if len(values) == len(theirs[key]):
            yield from zip(values, theirs[key], strict=True)


def _by_line(flow: Dataflow) -> dict[Hashable, list[int]]:
    values: dict[Hashable, list[int]] = defaultdict(list)
    for node in flow.nodes:
        if node.op and (site := node.op.site).location and node.kind != "move":
            line = os.path.basename(site.location.file), site.location.line
            values[site.module, site.forward, line, node.op.name].append(node.forms[0])
    return values

"""Snapshots of what a compiler made of a function."""

from __future__ import annotations

import re
from dataclasses import dataclass
from textwrap import dedent

from .model import Location
from .snapshot import GraphSnapshot

_MOST_LINES = 800
_LONGEST_LINE = 400
_FUNCTION = re.compile(r'\s*func\.func (?:\w+ )?(@"[^"]*"|@[^(]+)')
#: A location is an alias or a quoted name. Exported text has one on every op and argument.
_LOCATION = re.compile(r' loc\((?:#loc\d*|unknown|"(?:[^"\\]|\\.)*"(?:\(#loc\d*\))?)\)')


@dataclass(frozen=True)
class GraphBreak:
    reason: str
    details: tuple[str, ...]
    location: Location | None


@dataclass(frozen=True)
class CompiledGraph:
    ops: int
    #: None once the graphs before it have filled the output.
    snapshot: GraphSnapshot | None
    ended_by: GraphBreak | None


@dataclass(frozen=True)
class Explanation:
    """The result of ``torch._dynamo.explain``."""

    graph_count: int
    break_count: int
    graphs: tuple[CompiledGraph, ...]


@dataclass(frozen=True)
class MlirFunction:
    #: Empty for what stands outside the functions, such as a device mesh.
    name: str
    lines: tuple[str, ...]


@dataclass(frozen=True)
class MlirModule:
    title: str
    facts: tuple[str, ...]
    functions: tuple[MlirFunction, ...]
    line_count: int
    #: The call that gives the whole text.
    whole: str


def read_mlir(text: str, title: str, facts: tuple[str, ...], whole: str) -> MlirModule:
    """The start of a module's text, by function, without its debug locations."""
    lines = [line for line in text.split("\n") if line.startswith("  ")]
    groups: list[tuple[str, list[str]]] = []
    for line in lines[:_MOST_LINES]:
        heading = _FUNCTION.match(line)
        if heading or not groups:
            groups.append((heading[1] if heading else "", []))
        groups[-1][1].append(_LOCATION.sub("", line[: 10 * _LONGEST_LINE]))
    functions = (
        MlirFunction(name, tuple(dedent("\n".join(body)).split("\n"))) for name, body in groups
    )
    return MlirModule(title, facts, tuple(functions), len(lines), whole)

"""Where equations came from: their named scopes, their source lines and the names given there."""

from __future__ import annotations

import linecache
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

from jax.extend.core import Literal

from ....compat.jax.graphs import user_frame
from ...model import Location, Origin, Scope
from .equations import Equation

_ASSIGNMENT = re.compile(r"\s*(?P<targets>[\w\s,()]+?)\s*(?P<sign>[-+*/@]?)=\s*(?!=)")


def function_name(jaxpr: Any) -> str:
    name = getattr(jaxpr.debug_info, "func_name", "")
    return name.lstrip("_") if name.isidentifier() and name.strip("_") else "function"


def argument_names(jaxpr: Any) -> list[str]:
    names = getattr(jaxpr.debug_info, "arg_names", None) or ()
    if len(names) != len(jaxpr.invars):
        names = ("",) * len(jaxpr.invars)
    return [name or "x" for name in names]


def trace_origins(
    equations: Sequence[Equation], results: Sequence[Any], outer: Origin
) -> tuple[list[Origin], dict[Any, str]]:
    """An origin for each equation, and the variables that had a name in the user's source."""
    frames = [user_frame(equation.source.source_info) for equation in equations]
    origins = [
        Origin(
            equation.source.primitive.name,
            _scopes(equation.source.source_info.name_stack, outer.scope),
            _location(frame.file_name, frame.start_line) if frame else outer.location,
        )
        for equation, frame in zip(equations, frames, strict=True)
    ]
    return origins, _names(equations, frames, results)


@lru_cache(maxsize=256)
def _scopes(name_stack: Any, outer: tuple[Scope, ...]) -> tuple[Scope, ...]:
    scopes = list(outer)
    for entry in name_stack.stack:
        if type(entry).__name__ == "Scope":
            scopes.append(Scope(f"{scopes[-1].path}.{entry.name}" if scopes else entry.name))
    return tuple(scopes)


def _location(file: str, line: int) -> Location:
    return Location(file, line, linecache.getline(file, line).strip())


def _names(
    equations: Sequence[Equation], frames: Sequence[Any], results: Sequence[Any]
) -> dict[Any, str]:
    """Gives an assignment's target names to those of its outputs that later lines read."""
    forward = [
        (frame, equation)
        for frame, equation in zip(frames, equations, strict=True)
        # The backward pass carries the source lines of the forward pass.
        if all(entry.name != "transpose" for entry in equation.source.source_info.name_stack.stack)
    ]
    readers = defaultdict(list)
    for frame, atoms in [*((f, e.inputs) for f, e in forward), (None, results)]:
        for atom in atoms:
            if not isinstance(atom, Literal):
                readers[atom].append(frame)
    names: dict[Any, str] = {}
    for frame, run in groupby(forward, key=lambda pair: pair[0]):
        targets = _targets(frame) if frame else []
        made = [output for _, equation in run for output in equation.outputs] if targets else []
        leaving = [output for output in made if any(r != frame for r in readers[output])]
        wanted = [target for target in targets if target != "_"]
        if len(wanted) == len(leaving):
            names.update(zip(leaving, wanted, strict=True))
    return names


def _targets(frame: Any) -> list[str]:
    """The names assigned by the statement whose whole right side this frame is running."""
    line = linecache.getline(frame.file_name, frame.start_line)
    found = _ASSIGNMENT.match(line)
    if not found:
        return []
    targets = re.findall(r"\w+", found["targets"])
    if (frame.start_column, frame.end_column) == found.span("targets") and len(targets) > 1:
        return targets  # it is unpacking an array
    if frame.start_column != (found.start("targets") if found["sign"] else found.end()):
        return []
    rest = linecache.getline(frame.file_name, frame.end_line)[frame.end_column :].strip()
    return targets if not rest or rest.startswith("#") else []

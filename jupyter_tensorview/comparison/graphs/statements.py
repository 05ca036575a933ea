"""The statements of a printed graph, in a form that does not depend on any name."""

from __future__ import annotations

import re
from collections import ChainMap
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...document.code import STRING
from ...graphs.expressions import spell_path
from ...graphs.lines import CodeLine
from ...graphs.mentions import linked
from ...graphs.model import Constant, Graph, Location, Op, Weight
from ...graphs.printer import TABLE, Listing, print_graph
from .data import Data, leaf_module

_ONE_LINE = 10**9
_COMMENT = re.compile(rf"({STRING})|\s*#.*")
_TRAILER_NAME = re.compile(r"\w+: ")


class Definition(NamedTuple):
    """A value, by the statement that defines it and its position among that one's results."""

    statement: int
    position: int


@dataclass(frozen=True, eq=False)
class NamelessStatement:
    text: str
    #: The text with a placeholder for each variable, function, weight and constant.
    pattern: str
    operands: tuple[Definition, ...]
    #: The weights, constants and leaf modules that it reads.
    state: tuple[Data, ...]
    module: str
    location: Location | None
    #: Whether moving another statement past it could change the result.
    is_barrier: bool


def statements_of(graph: Graph) -> list[NamelessStatement]:
    """One for each op and clause, in printed order."""
    listing = print_graph(graph, linewidth=_ONE_LINE, inline=False)
    pure = {id(node.origin) for node in graph.entry.body if isinstance(node, Op)}
    pure -= {id(node.origin) for node in graph.entry.body if getattr(node, "effect", True)}
    functions: dict[str, Definition] = {}
    statements: list[NamelessStatement] = []
    for segment in listing.segments:
        if segment.kind != "header":
            functions[segment.name] = Definition(len(statements), -1)
            names = dict(functions)
            for line in segment.lines:
                if line.text.strip():
                    statements.append(_statement(line, listing, names, len(statements), pure))
    return statements


def _statement(
    line: CodeLine, listing: Listing, names: dict[str, Definition], index: int, pure: set[int]
) -> NamelessStatement:
    """Also enters what the line defines in `names`."""
    targets = {variable.name: Definition(index, at) for at, variable in enumerate(line.defines)}
    weights = {spell_path(each.path): each for each in line.uses if isinstance(each, Weight)}
    table = {f"{TABLE}.{listing.constants[c]}": c for c in line.uses if isinstance(c, Constant)}
    # The types of the inputs are part of the program. All others follow from them.
    is_heading = line.text.lstrip().startswith(("def ", "class ", "@"))
    code = _COMMENT.sub(
        lambda found: found[1] or (_TRAILER_NAME.sub("", found[0]) if is_heading else ""),
        re.sub(r"^def \w+", "def %", line.text),
    )
    pieces = linked(code, ChainMap[str, Any](weights, table, names), targets)
    pattern = "".join(
        p if type(p) is str else "%" if type(p) is Definition else "@" for p in pieces
    )
    operands = [each for each in pieces if type(each) is Definition and each.statement != index]
    state = [each for each in pieces if isinstance(each, Weight | Constant)]
    # A path that has to be spelled with getattr is no one token.
    state += [each for path, each in weights.items() if "getattr(" in path]
    names.update(targets)
    leaves = [module for module in map(leaf_module, state) if module is not None]
    settings = [" ".join(map(_settings, leaf.modules())) for leaf in leaves]
    origin = line.origins[-1] if line.origins else None
    return NamelessStatement(
        line.text + "".join(f"  # {each}" for each in settings),
        pattern + "".join(settings),
        tuple(operands),
        tuple(state),
        origin.scope[-1].path if origin and origin.scope else "",
        origin.location if origin else None,
        is_barrier=id(origin) not in pure,
    )


def _settings(module: Any) -> str:
    plain = (
        f"{name}={value!r}"
        for name, value in vars(module).items()
        if name[0] != "_" and isinstance(value, int | float | str | tuple)
    )
    return f"{type(module).__name__}({', '.join(plain)})"

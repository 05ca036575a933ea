"""The statements of a printed graph, in a form that does not depend on any name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...document.code import STRING
from ...graphs.expressions import spell_path
from ...graphs.lines import CodeLine
from ...graphs.model import Constant, Graph, Location, Op, Weight
from ...graphs.printer import TABLE, Listing, print_graph
from .data import Data, leaf_module

_ONE_LINE = 10**9
_TOKEN = re.compile(
    rf"(?P<comment>\s*#.*)|{STRING}|(?<![\w.])(?:"
    rf"(?P<state>(?:self|{TABLE})(?:\.\w+|\[\d+\])+)"
    r"|(?P<name>[^\W\d]\w*)(?![\w]|=(?!=)))"
)
_LAST_STEP = re.compile(r"(?:\.\w+|\[\d+\])$")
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
    targets = [variable.name for variable in line.defines]
    data = dict(_state_of(line, listing))
    is_heading = line.text.lstrip().startswith(("def ", "class ", "@"))
    operands, state, unseen = [], [], list(targets)

    def placeholder(token: re.Match[str]) -> str:
        text = token[0]
        if token.lastgroup == "comment":
            # The types of the inputs are part of the program. All others follow from them.
            return _TRAILER_NAME.sub("", text) if is_heading else ""
        if token.lastgroup == "state":
            path = text  # which may go on to a method of the weight: self.weight.t
            while path not in data and (step := _LAST_STEP.search(path)):
                path = path[: step.start()]
            if path in data:
                state.append(data[path])
                return "@" + text.removeprefix(path)
        if token.lastgroup == "name" and text in unseen:
            unseen.remove(text)
            return "$"
        if token.lastgroup == "name" and text in names:
            if names[text].statement != index:
                operands.append(names[text])
            return "%"
        return text

    pattern = _TOKEN.sub(placeholder, line.text)
    # A path that has to be spelled with getattr is no one token.
    state += [each for path, each in data.items() if "getattr(" in path]
    names.update((name, Definition(index, at)) for at, name in enumerate(targets))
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


def _state_of(line: CodeLine, listing: Listing) -> Iterator[tuple[str, Weight | Constant]]:
    for used in line.uses:
        if isinstance(used, Weight):
            yield spell_path(used.path), used
        elif isinstance(used, Constant):
            yield f"{TABLE}.{listing.constants[used]}", used

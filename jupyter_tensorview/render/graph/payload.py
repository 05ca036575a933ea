"""A graph as JSON: its statements, their folds, and the symbols that link them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Generic, TypeVar

from ...graphs.model import Location
from ...graphs.printer import TABLE
from ...graphs.snapshot import Fold, GraphSnapshot, Statement, Symbol
from ...graphs.wrap import STRING
from ...options import Options
from ...runs.program import labelled
from ..payload import Json, present
from ..tensor.payload import tensor_payload
from .document import GraphDocument
from .html import to_html
from .phrases import closing_notes, code_of, fact_phrases, parts_of
from .text import to_text

#: Bytes for a whole bundle, and for a payload that fits beside any static output.
_BUNDLE, _SURE_TO_FIT = 500_000, 150_000
NO_SOURCES = "Modules and source lines are left out to save space"
_TOKEN = re.compile(rf"{STRING}|#.*|((\w+)(?:\.\w+|\[\d+\])*)(=?)|\.\w+")
_LAST_STEP = re.compile(r"(?:\.\w+|\[\d+\])$")

Item = TypeVar("Item", bound=Hashable)


def to_payload(document: GraphDocument) -> Json | None:
    snapshot, options = document.snapshot, document.options
    return fitted(
        lambda sources: graph_payload(snapshot, options, sources=sources),
        lambda: [to_text(document), to_html(document)],
    )


def fitted(write: Callable[[bool], Json], static: Callable[[], list[str]]) -> Json | None:
    """What `write` gives with sources, or else without, if the bundle has room for either."""
    payload = write(True)
    if _bytes(payload) <= _SURE_TO_FIT:
        return payload
    room = _BUNDLE - _bytes(static())
    if _bytes(payload) > room:
        payload = write(False)
    return payload if _bytes(payload) <= room else None


def _bytes(data: object) -> int:
    return len(json.dumps(data))


def graph_payload(snapshot: GraphSnapshot, options: Options, *, sources: bool) -> Json:
    writer = _Writer(snapshot, sources)
    statements = list(writer.statements(0, len(snapshot.statements), snapshot.segments, None))
    symbols = {
        "names": [symbol.name for symbol in snapshot.symbols],
        "types": [writer.types(symbol.type) for symbol in snapshot.symbols],
        "kinds": [symbol.kind for symbol in snapshot.symbols],
    }
    segments = [writer.fold(segment) for segment in snapshot.segments]
    facts = snapshot.facts
    return {
        "statements": statements,
        "segments": segments,
        "symbols": symbols,
        "types": list(writer.types.numbers),
        "origins": [_origin(*origin) for origin in writer.origins.numbers],
        "sources": [_source(labelled(place) or place) for place in writer.sources.numbers],
    } | present(
        title=facts and facts.title,
        facts=facts and fact_phrases(facts, options.trailer),
        constants=[
            present(name=name, tensor=tensor_payload(constant, options))
            for name, constant in snapshot.constants
        ],
        constantCount=snapshot.constant_count or None,
        notes=closing_notes(snapshot) + ([] if sources else [NO_SOURCES]),
    )


def _source(place: Location) -> Json:
    return present(file=place.file, line=place.line, text=place.text)


def _origin(ops: Sequence[str], module: str, relative: bool, kind: str, source: int | None) -> Json:
    return present(ops=list(ops), module=module, relative=relative, kind=kind, source=source)


class _Table(Generic[Item]):
    """Numbers items by first use, so that each is written once."""

    def __init__(self) -> None:
        self.numbers: dict[Item, int] = {}

    def __call__(self, item: Item) -> int:
        return self.numbers.setdefault(item, len(self.numbers))


class _Writer:
    def __init__(self, snapshot: GraphSnapshot, with_sources: bool) -> None:
        self.snapshot, self.with_sources = snapshot, with_sources
        self.types: _Table[str] = _Table()
        self.sources: _Table[Location] = _Table()
        self.origins: _Table[tuple[Sequence[str], str, bool, str, int | None]] = _Table()

    def statements(
        self, start: int, stop: int, folds: Sequence[Fold], module: str | None
    ) -> Iterator[Json]:
        """`module` names the innermost module fold: "" within a segment, None outside."""
        for part in parts_of(self.snapshot, start, stop, folds):
            if isinstance(part, Fold):
                inner = "" if module is None else part.name if part.repeats == 1 else module
                yield from self.statements(part.start, part.stop, part.children, inner)
            else:
                yield from (self.statement(statement, module or "") for statement in part)

    def statement(self, statement: Statement, module: str) -> Json:
        code = _linked(statement, self.snapshot.symbols)
        implied = set(code) - set(statement.defines)
        return {"code": code} | present(
            defines=list(statement.defines),
            uses=[symbol for symbol in statement.uses if symbol not in implied],
            origin=self.origin(statement, module),
            omitted=statement.omitted or None,
        )

    def origin(self, statement: Statement, module: str) -> int | None:
        path, kind, source = "", "", None
        if statement.scope and self.with_sources:
            path, kind = statement.scope.path, statement.scope.kind
        if statement.location and self.with_sources:
            source = self.sources(statement.location)
        if not (statement.ops or path or source is not None):
            return None
        # With relative paths, the layers of a model share their origins.
        relative = bool(module) and f"{path}.".startswith(f"{module}.")
        path = path.removeprefix(module) if relative else path
        return self.origins((statement.ops, path, relative, kind, source))

    def fold(self, fold: Fold) -> Json:
        return {"name": fold.name, "start": fold.start, "stop": fold.stop} | present(
            kind=fold.kind,
            size=fold.size if fold.size != fold.stop - fold.start else None,
            result=fold.result,
            repeats=fold.repeats if fold.repeats > 1 else None,
            open=fold.open,
            children=[self.fold(child) for child in fold.children],
        )


def _linked(statement: Statement, symbols: Sequence[Symbol]) -> list[str | int]:
    """The code, with each symbol's number in place of its name."""
    text = code_of(statement)
    uses = {symbols[number].name: number for number in statement.uses}
    targets = {symbols[number].name: number for number in statement.defines}
    mentions = _mentions(text, uses | targets)
    # In `x = f(x)` the target is the first x; in `with f(x) as x:` it is the last.
    order = mentions[::-1] if text.lstrip().startswith("with ") else mentions
    numbers = {at: targets.pop(name) if name in targets else uses.get(name) for at, name in order}
    pieces: list[str | int] = []
    position = 0
    for at, name in mentions:
        if (number := numbers[at]) is not None:
            pieces += [text[position:at], number]
            position = at + len(name)
    return [piece for piece in (*pieces, text[position:]) if piece != ""]


def _mentions(text: str, names: dict[str, int]) -> list[tuple[int, str]]:
    """Where the names stand, outside strings, comments and the keywords of calls."""
    is_signature = text.lstrip().startswith("def ")
    found = []
    for token in _TOKEN.finditer(text, text.find("(") + 1 if is_signature else 0):
        path, root, keyword = token.groups()
        if root in ("self", TABLE):
            while path not in names and (step := _LAST_STEP.search(path)):
                path = path[: step.start()]
        name = path if path in names else root
        if name in names and (is_signature or not keyword):
            found.append((token.start(), name))
    return found

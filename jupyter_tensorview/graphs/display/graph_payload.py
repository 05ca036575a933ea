"""A graph as JSON: its statements, their folds, and the symbols that link them."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterator, Sequence
from typing import Generic, TypeVar

from ...document.payload import Json, present
from ...tensors.display.tensor_payload import to_payload as tensor_payload
from ..mentions import linked
from ..model import Location, Scope
from ..snapshot import Fold, Statement
from .document import GraphDocument

NO_SOURCES = "Modules and source lines are left out to save space"
#: The JSON gets what the text and the HTML leave of the whole output.
_BUNDLE_BYTES, _LEAST_PAYLOAD_BYTES = 500_000, 150_000

Item = TypeVar("Item", bound=Hashable)


def to_payload(document: GraphDocument) -> Json | None:
    """With sources, or else without, if either fits."""
    static = len(json.dumps([document.to_text(), document.to_html()]))
    room = max(_BUNDLE_BYTES - static, _LEAST_PAYLOAD_BYTES)
    payloads = (_payload(document, sources=sources) for sources in (True, False))
    return next((each for each in payloads if len(json.dumps(each)) <= room), None)


def _payload(document: GraphDocument, *, sources: bool) -> Json:
    """Without `sources`, statements lose their module, their source line and each call's shapes."""
    writer = _Writer(document, sources)
    statements = list(writer.statements(None, ""))
    symbols: Json = {
        "names": [symbol.name for symbol in document.graph.symbols],
        "types": [writer.types(symbol.type) for symbol in document.graph.symbols],
        "kinds": [symbol.kind for symbol in document.graph.symbols],
    }
    by_call = [writer.by_call(symbol.by_call) for symbol in document.graph.symbols]
    if any(each is not None for each in by_call):
        symbols["byCall"] = by_call
    rows = [list(map(writer.types, row)) for row in writer.type_rows.numbers]
    constants = ((name, tensor_payload(constant)) for name, constant in document.constants)
    return {
        "statements": statements,
        "segments": [_fold(segment, sources) for segment in document.graph.segments],
        "symbols": symbols,
        "types": list(writer.types.numbers),
        "origins": [_origin(*origin) for origin in writer.origins.numbers],
        "sources": [_source(place.shortened()) for place in writer.sources.numbers],
    } | present(
        title=document.graph.title,
        facts=list(document.graph.facts),
        constants=[{"name": name, "tensor": tensor} for name, tensor in constants if tensor],
        typesByCall=rows,
        copyNote=document.graph.copy_note,
        constantCount=document.graph.constant_count or None,
        notes=[*document.notes, *([] if sources else [NO_SOURCES])],
    )


def _fold(fold: Fold, with_modules: bool) -> Json:
    return {"name": fold.name, "start": fold.start, "stop": fold.stop} | present(
        kind=fold.kind,
        size=fold.size if fold.size != fold.stop - fold.start else None,
        result=fold.result,
        repeats=fold.repeats if fold.repeats > 1 else None,
        open=fold.open,
        children=[_fold(child, with_modules) for child in fold.children],
        moduleKind=fold.module and fold.module.kind,
        modules=with_modules and fold.module and list(fold.module.members),
        calls=with_modules and fold.module and _calls(fold.module),
    )


def _calls(module: Scope) -> list[int]:
    """Empty if each module is called once."""
    return [] if module.calls == module.members else list(map(module.members.index, module.calls))


def _result(result: Statement, by_call: int | None) -> Json:
    return {"code": result.text, "uses": list(result.uses)} | present(
        label=result.label,
        type=result.type,
        ops=list(result.ops),
        levels=list(result.levels),
        call=_call(result),
        byCall=by_call,
    )


def _call(statement: Statement) -> Json | None:
    arguments = list(map(list, statement.arguments))
    return {"function": statement.callee, "arguments": arguments} if statement.callee else None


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
    def __init__(self, document: GraphDocument, with_sources: bool) -> None:
        self.document, self.with_sources = document, with_sources
        self.types: _Table[str] = _Table()
        self.type_rows: _Table[tuple[str, ...]] = _Table()
        self.sources: _Table[Location] = _Table()
        self.origins: _Table[tuple[Sequence[str], str, bool, str, int | None]] = _Table()

    def by_call(self, types: tuple[str, ...]) -> int | None:
        return self.type_rows(types) if types and self.with_sources else None

    def statements(self, outer: Fold | None, module: str) -> Iterator[Json]:
        """`module` names the innermost module fold around `outer`'s contents, if there is one."""
        for part in self.document.parts(outer):
            if isinstance(part, Fold):
                is_module = outer is not None and part.repeats == 1
                yield from self.statements(part, part.name if is_module else module)
            else:
                yield from (self.statement(statement, module) for statement in part)

    def statement(self, statement: Statement, module: str) -> Json:
        symbols = self.document.graph.symbols
        uses = {symbols[number].name: number for number in statement.uses}
        targets = {symbols[number].name: number for number in statement.defines}
        code = linked(statement.text, uses, targets)
        implied = set(code) - set(statement.defines)
        return {"code": code} | present(
            defines=list(statement.defines),
            uses=[symbol for symbol in statement.uses if symbol not in implied],
            origin=self.origin(statement, module),
            omitted=statement.omitted or None,
            levels=list(statement.levels),
            results=[_result(r, self.by_call(r.by_call)) for r in statement.results],
            call=_call(statement),
            byCall=self.by_call(statement.by_call),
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

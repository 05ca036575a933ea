"""All that a display of a graph needs: plain, bounded and frozen. It holds no weights."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..options import Options, without_axes
from ..tensors import snapshot as tensors
from ..tensors.source import Source
from . import model
from .cutting import clipped, kept_lines
from .expressions import spell_path
from .lines import CodeLine, LineResult, printable, type_text
from .model import Constant, Location, Scope, Weight
from .nodes import every_node
from .outline import Region, fold_scopes, open_to_fit, scopes_of, without_wrappers
from .passes.variables import Variable
from .printer import TABLE, Listing, Segment
from .walk import PARTS, is_atom

_MOST_PORTS, _MOST_CONSTANTS, _MOST_PICTURES, _MOST_DIGITS = 16, 8, 2, 64
_MOST_LINKS, _LONGEST_LABEL, _MOST_MODULES = 64, 160, 512


@dataclass(frozen=True, slots=True)
class Symbol:
    """A variable, weight or constant, under the name that the code uses for it.

    Two symbols may have one name, as in `x = f(x)`. A branch's result or a loop's carry is one
    symbol with several defining statements. `type` is "" where it is unknown.
    """

    name: str
    type: str
    kind: Literal["input", "local", "weight", "constant"]
    #: Its type in each of the calls of its function, where those differ.
    by_call: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Statement:
    """One printed statement, clause heading or blank line; or a gap, if `omitted` is not 0.

    `text` has its indentation and its trailer comment, and several rows where it was wrapped.
    `defines` and `uses` index `GraphSnapshot.symbols`; a `def` defines the parameters. `ops` has
    the inlined ops first. `scope` is the innermost one.
    """

    text: str
    depth: int = 0
    scope: Scope | None = None
    location: Location | None = None
    ops: tuple[str, ...] = ()
    defines: tuple[int, ...] = ()
    uses: tuple[int, ...] = ()
    omitted: int = 0
    #: As `CodeLine` has them, for `ops`. Empty if each op feeds the next.
    levels: tuple[int, ...] = ()
    results: tuple[StatementResult, ...] = ()
    callee: str = ""
    arguments: tuple[tuple[int, ...], ...] = ()
    #: As a symbol has it, for what `return f(x)` or one of its results gives.
    by_call: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class StatementResult:
    """One of the results of `return a, f(b)` or `a, b = b, f(a)`, as a statement of its own."""

    label: str
    type: str
    statement: Statement


@dataclass(frozen=True, slots=True)
class Fold:
    """`statements[start:stop]`: a segment or a module, or `repeats` like modules at once.

    A segment's `kind` is "header", "function", "class" or "method"; a module's is its class. `size`
    counts its statements, omitted ones too, and `result` is the name and type of its last result.
    """

    name: str
    kind: str
    start: int
    stop: int
    size: int
    result: str = ""
    repeats: int = 1
    open: bool = False
    children: tuple[Fold, ...] = ()
    #: The modules that a function or a loop over layers stands for.
    module: Scope | None = None


@dataclass(frozen=True)
class GraphFacts:
    """What the summary line says. Only the first few inputs and outputs are listed."""

    title: str
    dialect: str
    inputs: tuple[str, ...]
    input_count: int
    outputs: tuple[str, ...]
    output_count: int
    op_count: int
    parameter_count: int
    #: Whether the code reads weights from a `self` that only the user's own module can be.
    needs_module: bool


@dataclass(frozen=True)
class GraphSnapshot:
    #: Absent when a segment is shown alone.
    facts: GraphFacts | None
    statements: tuple[Statement, ...]
    #: In order, with the entry last. Only gaps lie between them.
    segments: tuple[Fold, ...]
    symbols: tuple[Symbol, ...]
    #: The first few tensors of the table, by their printed names.
    constants: tuple[tuple[str, tensors.TensorSnapshot], ...] = ()
    constant_count: int = 0

    @property
    def omitted(self) -> int:
        return sum(statement.omitted for statement in self.statements)


def take_snapshot(
    listing: Listing, options: Options, source_of: Callable[[object], Source | None]
) -> GraphSnapshot:
    # The header lists the other constants (callables, tree specs), which have nothing to show.
    table = {
        c: name for c, name in listing.constants.items() if not c.type or c.type.shape is not None
    }
    return replace(
        snapshot_segments(listing, listing.segments, options),
        facts=_facts(listing),
        constants=tuple(_constants(table, options, source_of)),
        constant_count=len(table),
    )


def snapshot_segments(
    listing: Listing, segments: Sequence[Segment], options: Options
) -> GraphSnapshot:
    lines = [line for segment in segments for line in segment.lines]
    scopes = scopes_of(lines)
    roots: list[Region] = []
    for segment in segments:
        start = roots[-1].stop if roots else 0
        span = range(start, start + len(segment.lines))
        children = without_wrappers(fold_scopes(lines, scopes, span), len(span))
        roots.append(
            Region(segment.name, segment.kind, start, span.stop, children, module=segment.module)
        )
    open_to_fit(roots, lines)
    kept = kept_lines(roots, lines, options.threshold)
    return _SnapshotBuilder(listing, lines, scopes, kept, options.trailer).snapshot(roots)


class _SnapshotBuilder:
    """Copies the kept lines, with a gap for each run of the others."""

    def __init__(
        self,
        listing: Listing,
        lines: Sequence[CodeLine],
        scopes: Sequence[tuple[Scope, ...]],
        kept: Sequence[bool],
        trailer: str,
    ) -> None:
        self.listing, self.lines, self.scopes, self.kept = listing, lines, scopes, kept
        self.trailer = trailer
        self.statements: list[Statement] = []
        self.symbols: list[Symbol] = []
        self.numbers: dict[object, int] = {}

    def snapshot(self, roots: Sequence[Region]) -> GraphSnapshot:
        segments = self.contents(Region("", "", 0, len(self.lines), list(roots)))
        return GraphSnapshot(None, tuple(self.statements), segments, tuple(self.symbols))

    def contents(self, region: Region) -> tuple[Fold, ...]:
        folds, position = [], region.start
        for child in region.children:
            if any(self.kept[child.start : child.stop]):
                self.copy(range(position, child.start))
                folds.append(self.fold(child))
                position = child.stop
        self.copy(range(position, region.stop))
        return tuple(folds)

    def fold(self, region: Region) -> Fold:
        start = len(self.statements)
        children = self.contents(region)
        last = self.lines[region.stop - 1].defines
        parts = [last[0].name, type_text(last[0].type, self.trailer)] if len(last) == 1 else []
        result = " ".join(parts).strip()
        return Fold(
            _label(region.name),
            _label(region.kind),
            start,
            len(self.statements),
            sum(bool(line.text) for line in self.lines[region.start : region.stop]),
            _label(result),
            len(region.module.members) if region.module else region.repeats,
            region.open,
            children,
            region.module and _bounded(region.module),
        )

    def copy(self, span: range) -> None:
        gap = depth = 0
        for index in span:
            line = self.lines[index]
            if not self.kept[index]:
                gap, depth = gap + bool(line.text), depth if gap else line.depth
                continue
            if gap:
                self.statements.append(Statement("", depth, omitted=gap))
            self.statements.append(self.statement(line, self.scopes[index]))
            gap = 0
        if gap:
            self.statements.append(Statement("", depth, omitted=gap))

    def statement(self, line: CodeLine, scope: tuple[Scope, ...]) -> Statement:
        origins = [origin for origin in line.origins if origin.op][-_MOST_LINKS:]
        levels = [n for o, n in zip(line.origins, line.levels, strict=False) if o.op][-_MOST_LINKS:]
        linked = len(line.uses) <= _MOST_LINKS
        place = next((o.location for o in reversed(line.origins) if o.location), None)
        signature = line.text.lstrip().startswith("def ")
        return Statement(
            clipped(line.text),
            line.depth,
            Scope(_label(scope[-1].path), _label(scope[-1].kind)) if scope else None,
            place and Location(_label(place.file), place.line, _label(place.text)),
            tuple([_label(origin.op) for origin in origins]),
            tuple([self.number(v, signature) for v in line.defines[:_MOST_LINKS]]),
            tuple([self.number(v, False) for v in line.uses[:_MOST_LINKS]]),
            levels=tuple(levels) if len(set(levels)) < len(levels) else (),
            results=tuple(map(self.result, line.results))
            if linked and len(line.results) <= _MOST_LINKS
            else (),
            callee=line.callee if linked else "",
            arguments=tuple(
                tuple(self.number(v, False) for v in given) for given in line.arguments if linked
            ),
            by_call=_by_call(line.returns),
        )

    def result(self, result: LineResult) -> StatementResult:
        line = replace(result.line, text=_label(result.line.text), returns=result.type)
        return StatementResult(
            _label(result.label), _label(type_text(result.type)), self.statement(line, ())
        )

    def number(self, thing: Variable | Weight | Constant, is_input: bool) -> int:
        if thing not in self.numbers:
            self.numbers[thing] = len(self.symbols)
            type, by_call = _label(type_text(thing.type)), _by_call(thing.type)
            if isinstance(thing, Weight):
                symbol = Symbol(_label(spell_path(thing.path)), type, "weight", by_call)
            elif isinstance(thing, Constant):
                symbol = Symbol(f"{TABLE}.{self.listing.constants[thing]}", type, "constant")
            else:
                symbol = Symbol(_label(thing.name), type, "input" if is_input else "local", by_call)
            self.symbols.append(symbol)
        return self.numbers[thing]


def _label(text: str) -> str:
    """Printable and bounded. Long text keeps its end, which for a path is the specific part."""
    if len(text) <= _LONGEST_LABEL and text.isprintable():
        return text
    text = printable(text)
    return text if len(text) <= _LONGEST_LABEL else f"…{text[1 - _LONGEST_LABEL :]}"


def _by_call(type: model.Type | None) -> tuple[str, ...]:
    if type is None or len(type.by_call) > _MOST_MODULES:
        return ()
    return tuple([_label(type_text(each)) for each in type.by_call])


def _bounded(module: Scope) -> Scope:
    members = tuple(map(_label, module.members[:_MOST_MODULES]))
    calls = tuple(map(_label, module.calls)) if len(module.calls) <= _MOST_MODULES else ()
    return Scope(_label(module.path), _label(module.kind), members=members, calls=calls)


def _facts(listing: Listing) -> GraphFacts:
    graph = listing.original
    inputs = [parameter.value for parameter in graph.entry.parameters]
    outputs = list(_outputs(graph.entry.result))
    # The ops of a recovered function are counted where they were, in the original entry.
    printed = [owner for owner in listing.names if isinstance(owner, model.Function)]
    functions = [graph.entry if f is listing.graph.entry else f for f in printed if not f.module]
    functions += [
        m for owner in listing.names if isinstance(owner, model.Class) for m in owner.methods
    ]
    return GraphFacts(
        _label(graph.title or graph.entry.name),
        _label(graph.dialect),
        tuple(_label(type_text(value.type)) for value in inputs[:_MOST_PORTS]),
        len(inputs),
        tuple(_label(type_text(value.type)) for value in outputs[:_MOST_PORTS]),
        len(outputs),
        sum(bool(node.origin.op) for function in functions for node in every_node(function.body)),
        sum(_size(weight.type) for weight in graph.weights if weight.kind == "parameter"),
        bool(graph.weights) and not graph.synthetic_self,
    )


def _outputs(result: model.Expr) -> Iterator[model.Value | Weight | Constant]:
    """The values in a result, without the classes and tree specs that put them together."""
    if isinstance(result, model.Value | Weight | Constant):
        yield result
    elif not is_atom(result):
        parts = PARTS[type(result)](result)
        for part in parts[1:] if isinstance(result, model.Apply) else parts:
            yield from _outputs(part)


def _size(type: model.Type | None) -> int:
    shape: Any = type.shape if type else None
    return math.prod(shape) if shape is not None and all(isinstance(n, int) for n in shape) else 0


def _constants(
    table: Mapping[Constant, str], options: Options, source_of: Callable[[object], Source | None]
) -> Iterator[tuple[str, tensors.TensorSnapshot]]:
    # The graph's threshold counts statements, and a table of several tensors must stay small.
    brief = replace(without_axes(options), threshold=_MOST_DIGITS, edgeitems=2)
    pictures = _MOST_PICTURES
    for constant, name in list(table.items())[:_MOST_CONSTANTS]:
        source = source_of(constant.read()) if constant.read else None
        if source is not None:
            snapshot = tensors.take_snapshot(source, brief, pictures=pictures > 0)
            pictures -= snapshot.elided
            yield f"{TABLE}.{name}", snapshot

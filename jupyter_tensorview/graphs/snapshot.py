"""All that a display of a graph needs: plain, bounded and frozen. It holds no weights."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, Literal

from ..document.words import format_count, printable
from ..options import Options, without_axes
from ..tensors import snapshot as tensors
from ..tensors.readers.registry import source_of
from . import model
from .cutting import clipped, kept_lines
from .expressions import spell_path
from .lines import CodeLine, type_text
from .model import Constant, Location, Scope, Weight
from .nodes import every_node
from .outline import Region, fold_scopes, open_to_fit, scopes_of, without_wrappers
from .passes.variables import Variable
from .printer import TABLE, Listing, Segment
from .walk import PARTS, is_atom
from .wrap import INDENT

_NEEDS_MODULE = "# Needs the original model: `self` is that, or the module that a function names."
_MOST_TYPES, _MOST_CONSTANTS, _MOST_PICTURES, _MOST_DIGITS = 2, 8, 2, 64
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
    results: tuple[Statement, ...] = ()
    callee: str = ""
    arguments: tuple[tuple[int, ...], ...] = ()
    #: Of a statement that is one of `results`.
    label: str = ""
    #: As a symbol has them, for what `return f(x)` or one of its results gives.
    type: str = ""
    by_call: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Fold:
    """`statements[start:stop]`: a segment or a module, or `repeats` like modules at once.

    A segment's `kind` is "header", "function", "class" or "method"; a module's is its class. `size`
    counts its statements, omitted ones too, and `result` is the name and type of its last result.
    """

    name: str
    #: The name without the path of the module around it.
    short_name: str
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
class GraphSnapshot:
    statements: tuple[Statement, ...]
    #: In order, with the entry last. Only gaps lie between them.
    segments: tuple[Fold, ...]
    symbols: tuple[Symbol, ...]
    #: Empty, like the phrases of the summary line, when a segment is shown alone.
    title: str = ""
    facts: tuple[str, ...] = ()
    #: What a copy of the code needs in order to run, as a comment to go above it.
    copy_note: str = "# One part of a program: it needs the rest of tv.to_python(graph).source."
    #: The first few tensors of the table, by their printed names.
    constants: tuple[tuple[str, tensors.TensorSnapshot], ...] = ()
    constant_count: int = 0


def take_snapshot(listing: Listing, options: Options) -> GraphSnapshot:
    graph = listing.original
    # The header lists the other constants (callables, tree specs), which have nothing to show.
    table = {
        c: name for c, name in listing.constants.items() if not c.type or c.type.shape is not None
    }
    return replace(
        snapshot_segments(listing, listing.segments, options),
        title=_label(graph.title or graph.entry.name),
        facts=_facts(listing, options.trailer),
        copy_note=_NEEDS_MODULE if graph.weights and not graph.synthetic_self else "",
        constants=tuple(_constants(table, options)),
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
    builder = _SnapshotBuilder(listing, lines, scopes, kept, options.trailer)
    folds = builder.contents(Region("", "", 0, len(lines), roots), None)
    return GraphSnapshot(tuple(builder.statements), folds, tuple(builder.symbols))


@dataclass
class _SnapshotBuilder:
    """Copies the kept lines, with a gap for each run of the others."""

    listing: Listing
    lines: Sequence[CodeLine]
    scopes: Sequence[tuple[Scope, ...]]
    kept: Sequence[bool]
    trailer: str
    statements: list[Statement] = field(default_factory=list)
    symbols: list[Symbol] = field(default_factory=list)
    numbers: dict[object, int] = field(default_factory=dict)

    def contents(self, region: Region, parent: str | None) -> tuple[Fold, ...]:
        """`parent` is the path of the module around them: "" in a segment, None for segments."""
        folds, position = [], region.start
        for child in region.children:
            if any(self.kept[child.start : child.stop]):
                self.copy(range(position, child.start))
                folds.append(self.fold(child, parent))
                position = child.stop
        self.copy(range(position, region.stop))
        return tuple(folds)

    def fold(self, region: Region, parent: str | None) -> Fold:
        start, name = len(self.statements), _label(region.name)
        repeats = len(region.module.members) if region.module else region.repeats
        children = self.contents(region, "" if parent is None else name if repeats == 1 else parent)
        last = self.lines[region.stop - 1].defines
        parts = [last[0].name, type_text(last[0].type, self.trailer)] if len(last) == 1 else []
        return Fold(
            name,
            name.removeprefix(f"{parent}.") if parent else name,
            _label(region.kind),
            start,
            len(self.statements),
            sum(bool(line.text) for line in self.lines[region.start : region.stop]),
            _label(" ".join(parts).strip()),
            repeats,
            region.open,
            children,
            region.module and _bounded(region.module),
        )

    def copy(self, span: range) -> None:
        for is_kept, run in groupby(span, self.kept.__getitem__):
            if is_kept:
                self.statements += [self.statement(self.lines[at], self.scopes[at]) for at in run]
            elif gap := [self.lines[at] for at in run if self.lines[at].text]:
                # Not a comment: a copy of the code must fail here, and not return a wrong number.
                text = f'assert False, "{format_count(len(gap), "statement")} left out"'
                depth = gap[0].depth
                self.statements.append(Statement(INDENT * depth + text, depth, omitted=len(gap)))

    def statement(self, line: CodeLine, scope: tuple[Scope, ...]) -> Statement:
        origins = [origin for origin in line.origins if origin.op][-_MOST_LINKS:]
        levels = [n for o, n in zip(line.origins, line.levels, strict=False) if o.op][-_MOST_LINKS:]
        linked = len(line.uses) <= _MOST_LINKS
        results = line.results if linked and len(line.results) <= _MOST_LINKS else ()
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
            results=tuple(self.statement(replace(r, text=_label(r.text)), ()) for r in results),
            callee=line.callee if linked else "",
            arguments=tuple(
                tuple(self.number(v, False) for v in given) for given in line.arguments if linked
            ),
            label=_label(line.label),
            type=_label(type_text(line.returns)),
            by_call=_by_call(line.returns),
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


def _facts(listing: Listing, trailer: str) -> tuple[str, ...]:
    """``("torch.export", "1 input float32{2}", "1 output", "3 ops", "10 parameters")``"""
    graph = listing.original
    # The ops of a recovered function are counted where they were, in the original entry.
    printed = [owner for owner in listing.names if isinstance(owner, model.Function)]
    functions = [graph.entry if f is listing.graph.entry else f for f in printed if not f.module]
    functions += [
        m for owner in listing.names if isinstance(owner, model.Class) for m in owner.methods
    ]
    ops = sum(bool(node.origin.op) for function in functions for node in every_node(function.body))
    parameters = sum(_size(weight.type) for weight in graph.weights if weight.kind == "parameter")
    return (
        _label(graph.dialect),
        _ports([parameter.value.type for parameter in graph.entry.parameters], "input", trailer),
        _ports([value.type for value in _outputs(graph.entry.result)], "output", trailer),
        format_count(ops, "op"),
        *([format_count(parameters, "parameter")] if parameters else []),
    )


def _ports(types: Sequence[model.Type | None], noun: str, trailer: str) -> str:
    shaped = all(type and type.shape is not None for type in types)
    listed = types if shaped and trailer != "off" and len(types) <= _MOST_TYPES else ()
    return " ".join([format_count(len(types), noun), *(_label(type_text(t)) for t in listed)])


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
    table: Mapping[Constant, str], options: Options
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

"""Prints a graph as a Python module: one segment for each function and class, and a header."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

from .expressions import IMPLICIT_BUILTINS, quote
from .flow import Body, operands_in
from .lines import CodeLine, CodeStyle, FunctionPrinter, type_text
from .model import (
    SELF,
    Apply,
    Attribute,
    Class,
    Constant,
    Expr,
    Function,
    Global,
    Graph,
    Helper,
    Op,
    Path,
    Scope,
    Unavailable,
    Weight,
)
from .names import Namer, identifier
from .nodes import every_node
from .passes.pipeline import tidy
from .passes.variables import assign_variables
from .steps import to_steps
from .structure.recover import recover_structure
from .walk import subexpressions
from .wrap import INDENT, wrap

LINEWIDTH = 100
TABLE = "CONSTANTS"
_HEADER = "header"
_SELF_NOTE = "# `self` holds the weights. Only tv.to_python(graph).load() supplies it."

_Reference = Global | Helper | Unavailable | Function | Class
_REFERENCE_TYPES = (Global, Helper, Unavailable, Function, Class)


@dataclass(frozen=True)
class Segment:
    name: str
    kind: Literal["header", "function", "class", "method"]
    lines: Sequence[CodeLine]
    methods: Sequence[Segment] = ()
    #: Of a function that was recovered from some like modules.
    module: Scope | None = None

    @cached_property
    def source(self) -> str:
        text = "".join([f"{line.text}\n" for line in self.lines])
        return textwrap.dedent(text) if self.kind == "method" else text


@dataclass(frozen=True)
class Listing:
    """A printed graph. The entry's segment comes last.

    `names` gives the printed name of each function and class, and `renamed` that of each of the
    entry's parameters which could not keep its own. `original` is the graph as it was read, before
    its structure was recovered.
    """

    graph: Graph
    segments: Sequence[Segment]
    names: Mapping[Any, str]
    constants: Mapping[Constant, str]
    renamed: Mapping[str, str]
    original: Graph

    @cached_property
    def source(self) -> str:
        return "\n\n".join(segment.source for segment in self.segments)


def print_graph(
    graph: Graph, *, linewidth: int | None = None, trailer: str = "short", inline: bool = True
) -> Listing:
    """With `inline=False`, every op keeps a line of its own."""
    return _ModulePrinter(graph, CodeStyle(linewidth or LINEWIDTH, trailer), inline).listing()


def print_structured(graph: Graph, *, linewidth: int | None, trailer: str) -> Listing:
    """As `print_graph`, with a function for each module and a loop over like layers."""
    listing = print_graph(recover_structure(graph), linewidth=linewidth, trailer=trailer)
    return replace(listing, original=graph)


class _ModulePrinter:
    def __init__(self, graph: Graph, style: CodeStyle, inline: bool) -> None:
        self.graph, self.style, self.inline = graph, style, inline
        self.bodies: dict[Function, Body] = {}
        self.mentions: dict[_Reference, list[_Reference]] = {}
        self.names: dict[Any, str] = {}
        self.constants: dict[Constant, str] = {}
        self.renamed: dict[str, str] = {}
        self.owners = {m: path for path, cls in graph.objects.items() for m in cls.methods}
        self.root = graph.objects.get((), graph.entry)
        # Deeper objects first, so that a class is defined before the class that holds it.
        for path in sorted(graph.objects, key=len, reverse=True):
            self.discover(graph.objects[path])
        self.discover(self.root)
        imported = [r for r in self.mentions if isinstance(r, Global | Helper)]
        self.reserved = {TABLE, "self", "_", *IMPLICIT_BUILTINS}
        self.reserved.update(reference.name.partition(".")[0] for reference in imported)
        self.namer = Namer({*self.reserved, _HEADER})

    def discover(self, reference: _Reference) -> None:
        """Fill `mentions`, in which everything comes after all that it mentions."""
        if reference in self.mentions:
            return
        mentioned: Iterable[Any] = ()
        if isinstance(reference, Function):
            mentioned = self.mentions_of(reference)
        elif isinstance(reference, Class):
            mentioned = [r for method in reference.methods for r in self.mentions_of(method)]
        elif isinstance(reference, Helper):
            mentioned = reference.needs
        # A method may mention its own class.
        mentioned = [other for other in dict.fromkeys(mentioned) if other is not reference]
        for other in mentioned:
            self.discover(other)
        self.mentions[reference] = mentioned

    def mentions_of(self, function: Function) -> list[_Reference]:
        body = self.bodies[function] = tidy(function, inline_temporaries=self.inline)
        signature = [(p.annotation, p.default) for p in function.parameters]
        parts = subexpressions([*signature, *operands_in(body)])
        found = [part for part in parts if type(part) in _REFERENCE_TYPES]
        if not any(type(part) is Function and part.module for part in found):
            return found
        # The functions of modules are defined in the order in which they first run.
        calls = (node.expr for node in every_node(function.body) if isinstance(node, Op))
        callees = (call.function for call in calls if type(call) is Apply)
        return [*(callee for callee in callees if type(callee) is Function), *found]

    def listing(self) -> Listing:
        self.names[self.root] = self.namer.fresh(self.root.name)
        printed: dict[tuple[str, str], Segment] = {}
        for reference in self.mentions:
            if isinstance(reference, Helper):
                self.names[reference] = reference.name
            elif isinstance(reference, Unavailable):
                self.names[reference] = self.namer.fresh(reference.op)
            elif isinstance(reference, Function | Class) and reference is not self.root:
                self.print_once(reference, printed)
        segments = [*printed.values(), self.segment(self.root, self.names[self.root])]
        header = self.header()
        if header:
            segments.insert(0, Segment(_HEADER, "header", header))
        return Listing(self.graph, segments, self.names, self.constants, self.renamed, self.graph)

    def print_once(self, owner: Function | Class, printed: dict[tuple[str, str], Segment]) -> None:
        name = identifier(owner.name)
        segment = self.segment(owner, name)
        key = name, segment.source
        if key not in printed:
            fresh = self.namer.fresh(name)
            printed[key] = segment if fresh == name else self.segment(owner, fresh)
        self.names[owner] = printed[key].name

    def segment(self, owner: Function | Class, name: str) -> Segment:
        called = {self.names[other] for other in self.mentions[owner] if other in self.names}
        reserved = self.reserved | called
        if isinstance(owner, Function):
            return Segment(
                name, "function", self.function(owner, name, reserved, 0), (), owner.module
            )
        self.names[owner] = name
        reserved.add(name)
        methods = [
            Segment(f"{name}.{m.name}", "method", self.function(m, m.name, reserved, 1))
            for m in owner.methods
        ]
        lines = [line for method in methods for line in (CodeLine(""), *method.lines)][1:]
        lines = lines or [CodeLine(f"{INDENT}pass", 1)]
        return Segment(name, "class", [CodeLine(f"class {name}:"), *lines], methods)

    def function(
        self, function: Function, name: str, reserved: set[str], depth: int
    ) -> list[CodeLine]:
        parameters = [parameter.value for parameter in function.parameters]
        body = self.bodies[function]
        variables = assign_variables(parameters, body, Namer(reserved))
        if function is self.graph.entry:
            self.renamed = {p.hint: variables[p].name for p in parameters}
        callee_of = partial(self.callee_of, self.owners.get(function, ()))
        printer = FunctionPrinter(variables, self.name_of, callee_of, self.style)
        signature = printer.signature(name, function, depth)
        return [signature, *printer.block(to_steps(body, variables), depth + 1)]

    def callee_of(self, owner: Path, function: Expr) -> tuple[str, int]:
        """As `FunctionPrinter` asks, in a method of the object at `owner`."""
        if type(function) is Function:
            return self.names[function], function.method
        receiver = function.owner if type(function) is Attribute else None
        if receiver is SELF or type(receiver) is Weight:
            cls = self.graph.objects.get(owner + getattr(receiver, "path", ()))
            if cls in self.names:
                return f"{self.names[cls]}.{function.name}", 0
        return "", 0

    def name_of(self, reference: Any) -> str:
        if type(reference) is Constant:
            return f"{TABLE}.{self.constants.setdefault(reference, f'c{len(self.constants)}')}"
        if type(reference) not in _REFERENCE_TYPES:
            raise TypeError(f"a front end left a {type(reference).__name__} in an expression")
        return self.names[reference]

    def header(self) -> list[CodeLine]:
        imports = {r.imports for r in self.mentions if isinstance(r, Global) and r.imports}
        groups = [sorted(imports, key=lambda line: (line.startswith("from"), line))]
        if self.graph.synthetic_self and self.graph.entry.method:
            groups.append([_SELF_NOTE])
        if self.constants:
            table = [f"#   {n}  {type_text(c.type)}".rstrip() for c, n in self.constants.items()]
            groups.append([f"# load() supplies {TABLE}:", *table])
        for reference in self.mentions:
            if isinstance(reference, Helper):
                groups.append(["", *textwrap.dedent(reference.source).strip().splitlines()])
            elif isinstance(reference, Unavailable):
                groups.append(["", *self.stub(reference)])
        rows = [row for group in groups if group for row in ("", *group)]
        return [CodeLine(row) for row in "\n".join(rows).strip().splitlines()]

    def stub(self, missing: Unavailable) -> list[str]:
        error = f"NotImplementedError({quote(f'{missing.op} cannot run: {missing.reason}')})"
        rows = [f"{INDENT}raise {error}"]
        if len(rows[0]) > self.style.linewidth:
            rows = wrap("raise ", error, "", INDENT, self.style.linewidth)
        return [f"def {self.names[missing]}(*args, **kwargs):", *rows]

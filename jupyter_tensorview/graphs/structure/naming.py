"""Names the values of the recovered functions.

A value is named after the variable in the author's source, else after the module that made it,
and else it keeps the name that its reader gave it, which is usually that of its op.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from ..model import Expr, Loop, Node, Op, Value, Weight, path_of
from ..nodes import defined_by, every_node, operands_of
from ..walk import PARTS, is_atom, values_in
from .loops import item_name
from .positions import Positions
from .signatures import ModuleSignature, is_size
from .source_lines import Assignment, SourceNames
from .templates import Instance, Template, template_of

_MOST_NODES_IN_LINE = 16
#: These give the same data in another shape or dtype, in any of the dialects.
_RESHAPING = re.compile(
    r"(?:^|aten\W+_?)(?:(?:un)?squeeze|expand|reshape|view|unsafe_view|transpose|permute|flatten"
    r"|contiguous|to|to_copy|cast)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class SavedValue:
    """`residual = x`: the second name of a value, given before a line takes its first."""

    value: Value
    name: str
    #: The first node of that line.
    before: Node


@dataclass
class Naming:
    """The names in one function."""

    names: dict[Value, str]
    #: The values whose names are the author's.
    authors: set[Value]
    #: The value that each of the author's names stands for, so far.
    holders: dict[str, Value]
    #: By the node that takes the value's first name.
    saved: dict[Node, SavedValue] = field(default_factory=dict)

    #: For each call of a module, the source's variable that holds each argument at that time.
    arguments: dict[Node, dict[Value, str]] = field(default_factory=dict)

    def assign(self, value: Value, name: str) -> None:
        self.names[value], self.holders[name] = name, value
        self.authors.add(value)


class ValueNamer:
    def __init__(self, positions: Positions, source: SourceNames, inputs: Sequence[Value]) -> None:
        self._positions, self._source, self._inputs = positions, source, set(inputs)
        #: The modules of which a value is the only result, outermost first.
        self._modules: defaultdict[Value, list[Assignment]] = defaultdict(list)
        self._note_modules([node for node in positions.nodes if node and node.origin.op], 0)

    def _note_modules(self, nodes: Sequence[Node], level: int) -> None:
        for scope, group in groupby(nodes, lambda node: node.origin.scope[level : level + 1]):
            if scope:
                members = list(group)
                if isinstance(name := path_of(scope[0].path)[-1], str):
                    span = self._positions.span(members)
                    if len(results := self._positions.results_of(span)) == 1:
                        self._modules[results[0]].append(Assignment(name, span))
                self._note_modules(members, level + 1)

    def parameter_names(self, template: Template, signature: ModuleSignature) -> list[str]:
        """As the module's own source calls them, or else as most of its callers do.

        A caller's name may be that of another parameter. Unless it is known not to be, it is
        marked as ours by a suffix.
        """
        inputs = template.instances[0].pattern.inputs
        own = {} if signature.parameters else self._own_names(template.instances[0])
        names: list[str] = []
        for alike in zip(*(each.pattern.inputs for each in template.instances), strict=True):
            inside = own.get(alike[0], frozenset())
            # A line that reads one variable, and no other input, says what this one is called.
            is_told = len(inside) == [*own.values()].count(inside) == 1 and not is_size(alike[0])
            if alike[0] in signature.names or is_told:
                names.append(signature.names.get(alike[0]) or min(inside))
                continue
            given = Counter(filter(None, map(self._name_in_caller, alike))).most_common()
            choices = [name for name, _ in given]
            choices.append(self._plain_name(alike[0]) if len(inputs) > 1 else "x")
            may_clash = len(inputs) > 1 and isinstance(alike[0], Value) and not is_size(alike[0])
            taken = signature.parameters or (choices if may_clash else ())
            choices = [f"{name}_in" if name in taken else name for name in choices]
            names.append(next((name for name in choices if name not in names), choices[-1]))
        return names

    def _own_names(self, instance: Instance) -> dict[Value | Weight, frozenset[str]]:
        values = (each for each in instance.pattern.inputs if isinstance(each, Value))
        return {value: self._source.names_of_input(value, instance.span) for value in values}

    def _name_in_caller(self, given: Value | Weight) -> str:
        if isinstance(given, Weight):
            names = [step for step in given.path if isinstance(step, str)]
            return "_".join(names[-2:]) or item_name(given.path)
        assignments = self._source.assignments.get(given)
        return assignments[-1].name if assignments else given.hint if given in self._inputs else ""

    def _plain_name(self, given: Value | Weight) -> str:
        if isinstance(given, Weight):
            return "x"
        modules = self._modules.get(given)
        return modules[0].name if modules else self._inner_name(given) or "x"

    def _inner_name(self, value: Value) -> str:
        """What the function that made it calls it, as in `return cos.to(dtype), sin.to(dtype)`."""
        if assignments := self._source.assignments.get(value):
            return assignments[0].name
        definer = self._positions.definers.get(value)
        if isinstance(definer, Op) and _RESHAPING.search(definer.origin.op):
            for source in _tensors_in(definer.expr)[:1]:
                replaces = not self._positions.is_read_from(
                    source, self._positions.spans[definer].stop
                )
                if replaces and (assignments := self._source.assignments.get(source)):
                    return assignments[0].name
        return value.hint

    def name_function(
        self, nodes: Sequence[Node], result: Expr, span: range, inputs: Mapping[Value, str]
    ) -> Naming:
        """`span` is where the function's nodes were in the flat graph."""
        local = Positions(nodes, result)
        naming = Naming({**inputs}, {*inputs}, {name: value for value, name in inputs.items()})
        callees = {t.name for t in map(template_of, every_node(nodes)) if t}
        places = {node: place for place, node in enumerate(nodes)}
        # A value keeps its printed name when the source gives its variable to another.
        variables = dict(inputs)
        for node in every_node(nodes):
            variables |= self._name_carries(node, span, naming)
            if template_of(node):
                given = values_in(operands_of(node))
                naming.arguments[node] = {v: variables[v] for v in given if v in variables}
            stop = places.get(node, -1) + 1
            recent = nodes[max(stop - _MOST_NODES_IN_LINE, 0) : stop]
            for value in (value for value in defined_by(node) if value not in naming.names):
                line = self._line_of(value, node, span)
                if line:
                    variables = {v: name for v, name in variables.items() if name != line.name}
                    variables[value] = line.name
                if line and self._free_name(line, node, recent, local, naming):
                    naming.assign(value, line.name)
                else:
                    name = self._derived_name(value, node, span, naming.names, local)
                    naming.names[value] = _other_name(name, node) if name in callees else name
        return naming

    def _free_name(
        self, line: Assignment, node: Node, recent: Sequence[Node], local: Positions, naming: Naming
    ) -> bool:
        """Whether the line's name is free, or was freed by giving its holder a second name.

        `recent` ends with the node. It is empty inside a block, where a copy might not run.
        """

        def is_taken(name: str) -> bool:
            holder = naming.holders.get(name)
            return holder is not None and local.is_read_from(holder, local.spans[node].stop)

        if not is_taken(line.name):
            return True
        holder = naming.holders[line.name]
        choices = [name for name in self._source.later_names(holder, line) if not is_taken(name)]
        if len(choices) != 1 or not recent or node in naming.saved:
            return False
        defined = local.spans[local.definers[holder]].stop if holder in local.definers else 0
        in_line = (
            each
            for each in recent
            if self._positions.spans[each].start in line.span and local.spans[each].start >= defined
        )
        naming.saved[node] = SavedValue(holder, choices[0], next(in_line, node))
        naming.holders[choices[0]] = holder
        return True

    def _name_carries(self, node: Node, span: range, naming: Naming) -> dict[Value, str]:
        """A loop over layers has one variable for each value that they hand on."""
        if not isinstance(node, Loop) or not any(scope.members for scope in node.origin.scope[-1:]):
            return {}
        taken: dict[Value, str] = {}
        for carry in node.carries:
            definer = next(inner for inner in node.body if carry.next in defined_by(inner))
            line = self._line_of(carry.next, definer, span)
            values = carry.inner, carry.next, carry.output
            if line and line.name not in taken.values():
                for value in values:
                    taken[value] = line.name
                    naming.assign(value, line.name)
            else:
                name = naming.names[carry.initial] if carry.initial in naming.authors else "x"
                naming.names.update(dict.fromkeys(values, name))
        return taken

    def _line_of(self, value: Value, node: Node, span: range) -> Assignment | None:
        return next(iter(self._in_function(self._source.assignments, value, node, span)), None)

    def _in_function(
        self, table: Mapping[Value, list[Assignment]], value: Value, node: Node, span: range
    ) -> list[Assignment]:
        """The table's entries for a value, but for the caller's and those inside a callee."""
        called = self._positions.spans.get(node) if template_of(node) else None
        value, called = self._positions.copies.get(value, (value, called))
        inside = (each for each in table.get(value, ()) if _is_inside(each.span, span))
        return [each for each in inside if not (called and _is_inside(each.span, called))]

    def _derived_name(
        self, value: Value, node: Node, span: range, names: Mapping[Value, str], local: Positions
    ) -> str:
        if value.named or not isinstance(node, Op):
            return value.hint
        if modules := self._in_function(self._modules, value, node, span):
            return modules[0].name
        if template_of(node):
            if len(node.outputs) > 1:
                return self._inner_name(value)
            is_layer = node.origin.scope[-1].path[-1:].isdecimal()
            return "x" if is_layer else "output"
        source = next(iter(_tensors_in(node.expr)), None)
        # An op that writes in place returns the tensor that it wrote.
        in_place = node.effect and source and source.hint == value.hint
        replaces = source and not local.is_read_from(source, local.spans[node].stop)
        next_version = in_place or (replaces and _RESHAPING.search(node.origin.op))
        return names.get(source, value.hint) if source and next_version else value.hint


def _tensors_in(expr: Expr) -> list[Value]:
    """In the order in which they are written, so that a method's receiver comes first."""
    if type(expr) is Value:
        return [] if expr.type and expr.type.shape is None else [expr]
    parts = () if is_atom(expr) else PARTS[type(expr)](expr)
    return [value for part in parts for value in _tensors_in(part)]


def _other_name(name: str, node: Node) -> str:
    """A variable cannot have the name of a function that is called beside it."""
    if isinstance(node, Loop):
        return "module" if name == "layer" else "layer"
    return f"{name}_out"


def _is_inside(inner: range, outer: range) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop and len(inner) < len(outer)

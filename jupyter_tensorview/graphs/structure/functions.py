"""Builds the entry, and a function for each template, from the outlined nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..model import (
    Expr,
    Function,
    Node,
    Op,
    Origin,
    Parameter,
    Path,
    Scope,
    Type,
    Value,
    Weight,
    path_of,
)
from ..nodes import rewritten
from ..walk import replace_atoms, substitute
from .collected import with_whole_lists
from .naming import Naming, ValueNamer
from .positions import Positions
from .templates import Template


class FunctionBuilder:
    def __init__(self, positions: Positions, inputs: Sequence[Value]) -> None:
        self._span = range(len(positions.nodes) - 1)
        self._namer = ValueNamer(positions, inputs)
        self._functions: dict[Template, Function] = {}

    def entry(self, entry: Function, nodes: Sequence[Node]) -> Function:
        inputs = {parameter.value: parameter.value.hint for parameter in entry.parameters}
        naming = self._namer.name_function(nodes, entry.result, self._span, inputs)
        atoms = _renamed(naming, {}) | {value: value for value in inputs}
        body = rewritten(nodes, lambda atom: self._atom(atom, atoms))
        result = replace_atoms(entry.result, lambda atom: self._atom(atom, atoms))
        entry = replace(entry, body=body, result=result)
        return with_whole_lists(_with_saved_values(entry, nodes, naming, atoms))

    def _function(self, template: Template) -> Function:
        first, types = template.instances[0], template.common_types()
        module = first.scope[-1]
        paths = tuple(dict.fromkeys(instance.scope[-1].path for instance in template.instances))
        result = first.outputs[0] if len(first.outputs) == 1 else first.outputs or None
        inputs = dict(zip(first.pattern.inputs, self._namer.parameter_names(template), strict=True))
        given = {each: name for each, name in inputs.items() if isinstance(each, Value)}
        naming = self._namer.name_function(first.nodes, result, first.span, given)
        atoms = _renamed(naming, types)
        atoms |= {each: Value(name, types[each], named=True) for each, name in inputs.items()}
        atoms |= _relative_weights(first.pattern.weights, path_of(module.path), types)
        body = rewritten(
            first.nodes,
            lambda atom: self._atom(atom, atoms),
            lambda origin: _relative_origin(origin, first.scope, is_shared=len(paths) > 1),
        )
        function = Function(
            template.name,
            tuple(Parameter(atoms[each]) for each in inputs),
            body,
            substitute(result, atoms),
            method=bool(first.pattern.weights),
            module=Scope(module.path, module.kind, members=paths),
        )
        return with_whole_lists(_with_saved_values(function, first.nodes, naming, atoms))

    def _atom(self, old: Expr, atoms: Mapping[Expr, Expr]) -> Expr:
        if type(old) is not Template:
            return atoms.get(old, old) if isinstance(old, Value | Weight) else old
        if old not in self._functions:
            self._functions[old] = self._function(old)
        return self._functions[old]


def _renamed(naming: Naming, types: Mapping[Value | Weight, Type | None]) -> dict[Expr, Expr]:
    return {
        value: Value(name, types.get(value, value.type), value.named or value in naming.authors)
        for value, name in naming.names.items()
    }


def _with_saved_values(
    function: Function, old_nodes: Sequence[Node], naming: Naming, atoms: Mapping[Expr, Expr]
) -> Function:
    """Adds each `residual = x`. What follows the node that takes the name `x` reads the copy."""
    if not naming.saved:
        return function
    added: defaultdict[Node, list[Node]] = defaultdict(list)
    nodes: list[Node] = []
    copies: dict[Value, Expr] = {}
    for old, node in zip(old_nodes, function.body, strict=True):
        nodes += rewritten([node], lambda atom: substitute(atom, copies))
        if saved := naming.saved.get(old):
            value = atoms[saved.value]
            copy = Value(saved.name, value.type, named=True)
            # The printer would drop a copy that has no effect.
            added[saved.before].append(Op((copy,), value, effect=True))
            copies[value] = copy
    pairs = zip(old_nodes, nodes, strict=True)
    body = tuple(each for old, node in pairs for each in (*added[old], node))
    return replace(function, body=body, result=substitute(function.result, copies))


def _relative_weights(
    weights: Sequence[Weight], module: Path, types: Mapping[Value | Weight, Type | None]
) -> dict[Weight, Weight]:
    by_path = {w.path: replace(w, path=w.path[len(module) :], type=types[w]) for w in weights}
    return {weight: by_path[weight.path] for weight in weights}


def _relative_origin(origin: Origin, outer: tuple[Scope, ...], is_shared: bool) -> Origin:
    """With its modules named from the function's own. A loop in just one module keeps its path."""
    prefix = f"{outer[-1].path}."
    inner = origin.scope[len(outer) :] if origin.scope[: len(outer)] == outer else ()
    scope = tuple(
        Scope(
            each.path.removeprefix(prefix) if is_shared or not each.members else each.path,
            each.kind,
            each.call,
            tuple([member.removeprefix(prefix) for member in each.members]),
        )
        for each in inner
    )
    return Origin(origin.op, scope, origin.location, origin.key)

"""Builds the entry, and a function for each template, from the outlined nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from ..model import (
    Apply,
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
from ..nodes import every_node, map_blocks, rewritten, with_atoms
from ..walk import substitute
from .collected import with_whole_lists
from .naming import Naming, ValueNamer
from .positions import Positions
from .signatures import CallOfModule, ModuleSignature, SignatureReader
from .source_lines import SourceNames
from .templates import Template, template_of

Item = TypeVar("Item")


class FunctionBuilder:
    def __init__(self, positions: Positions, inputs: Sequence[Value]) -> None:
        self._span, source = range(len(positions.nodes) - 1), SourceNames(positions)
        self._namer = ValueNamer(positions, source, inputs)
        self._reader = SignatureReader(positions, source)
        self._functions: dict[Template, Function] = {}
        self._signatures: dict[Function, ModuleSignature] = {}

    def entry(self, entry: Function, nodes: Sequence[Node]) -> Function:
        inputs = {parameter.value: parameter.value.hint for parameter in entry.parameters}
        naming = self._namer.name_function(nodes, entry.result, self._span, inputs)
        self._build_callees(nodes, naming, (), 0)
        atoms = {**_renamed(naming, {}), **{value: value for value in inputs}, **self._functions}
        entry = with_atoms(replace(entry, body=tuple(nodes)), atoms)
        entry = replace(entry, body=self._in_modules_order(entry.body))
        return with_whole_lists(_with_saved_values(entry, nodes, naming, atoms))

    def _build_callees(
        self, nodes: Sequence[Node], naming: Naming, guessed: Collection[Value], depth: int
    ) -> None:
        """`guessed` are the inputs whose names are not the source's."""
        for node in every_node(nodes):
            template = template_of(node)
            if template and template not in self._functions and isinstance(node, Op):
                names = {v: name for v, name in naming.arguments[node].items() if v not in guessed}
                signature = self._reader.read(template, CallOfModule(node, names, depth))
                function = self._functions[template] = self._function(template, signature)
                self._signatures[function] = signature

    def _function(self, template: Template, signature: ModuleSignature) -> Function:
        first, types = template.instances[0], template.common_types()
        module, calls = first.scope[-1], [each.scope[-1].path for each in template.instances]
        paths = tuple(dict.fromkeys(calls))
        outputs = _ordered(first.outputs, signature.output_order)
        result = outputs[0] if len(outputs) == 1 else outputs or None
        names = self._namer.parameter_names(template, signature)
        inputs = dict(zip(first.pattern.inputs, names, strict=True))
        given = {each: name for each, name in inputs.items() if isinstance(each, Value)}
        naming = self._namer.name_function(first.nodes, result, first.span, given)
        guessed = [value for value in given if value not in signature.names]
        self._build_callees(first.nodes, naming, guessed, signature.depth)
        atoms = _renamed(naming, types)
        atoms |= {each: Value(name, types[each], named=True) for each, name in inputs.items()}
        atoms |= _relative_weights(first.pattern.weights, path_of(module.path), types)
        body = rewritten(
            first.nodes,
            lambda atom: self._functions.get(atom) or atoms.get(atom, atom),
            lambda origin: _relative_origin(origin, first.scope, is_shared=len(paths) > 1),
        )
        is_ours = {
            "arguments": len(inputs) > max(len(signature.names), 1),
            "results": len(outputs) > max(len(signature.output_order), 1),
        }
        function = Function(
            template.name,
            tuple(Parameter(atoms[each]) for each in _ordered([*inputs], signature.input_order)),
            self._in_modules_order(body),
            substitute(result, atoms),
            method=bool(first.pattern.weights),
            module=Scope(module.path, module.kind, members=paths, calls=tuple(calls)),
            reordered=tuple(what for what, ours in is_ours.items() if ours),
        )
        return with_whole_lists(_with_saved_values(function, first.nodes, naming, atoms))

    def _in_modules_order(self, nodes: Sequence[Node]) -> tuple[Node, ...]:
        """With the arguments and results of each call in the order that its function was given."""

        def ordered(node: Node) -> Node:
            match node:
                case Op(outputs, Apply(Function() as callee, args)) if callee in self._signatures:
                    signature, start = self._signatures[callee], int(callee.method)
                    call = Apply(
                        callee, args[:start] + _ordered(args[start:], signature.input_order)
                    )
                    return replace(
                        node, outputs=_ordered(outputs, signature.output_order), expr=call
                    )
            return map_blocks(node, self._in_modules_order)

        return tuple(map(ordered, nodes))


def _ordered(items: Sequence[Item], order: Sequence[int]) -> tuple[Item, ...]:
    return tuple(items[at] for at in order) if order else tuple(items)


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
    return Origin(origin.op, scope, origin.location)

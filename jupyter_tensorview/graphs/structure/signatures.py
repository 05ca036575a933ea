"""Finds which parameter of a module's `forward` each input is, and the order of its results.

The lines that read an input, and the call that passes it, each narrow the choice. Only where one
choice is left is it taken: a wrong name is worse than none.
"""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from ..model import Apply, Node, Op, Value, Weight, path_of
from .methods import SourceMethod, SourceStatement, method_at, names_in
from .positions import Positions
from .source_lines import SourceNames, shared_depth
from .templates import Instance, Template

#: Before each statement, the parameters that each variable may hold.
_Holds = Mapping[SourceStatement, Mapping[str, set[str]]]


@dataclass(frozen=True)
class ModuleSignature:
    """Empty where the module's source cannot be read."""

    parameters: Sequence[str] = ()
    #: The parameter that each input is known to be.
    names: Mapping[Value | Weight, str] = field(default_factory=dict)
    #: The positions of the inputs in the order of the parameters, as far as that is known.
    input_order: Sequence[int] = ()
    #: The positions of the outputs in the order in which they are returned, if that is known.
    output_order: Sequence[int] = ()
    #: The position of `forward` in the stacks of its ops.
    depth: int = 0


@dataclass(frozen=True)
class CallOfModule:
    """One call of a module."""

    op: Op
    #: The names that the source gives to the values of the calling function, and its depth.
    names: Mapping[Value, str]
    depth: int


class SignatureReader:
    def __init__(self, positions: Positions, source: SourceNames) -> None:
        self._positions, self._source = positions, source

    def read(self, template: Template, call: CallOfModule) -> ModuleSignature:
        instance = template.instances[0]
        span = instance.span
        nodes = [n for n in self._positions.nodes[span.start : span.stop] if n and n.origin.stack]
        found = _forward_of(nodes, instance.scope[-1].kind)
        if found is None:
            return ModuleSignature()
        method, depth = found
        inputs, parameters = instance.pattern.inputs, method.parameters
        holds = _parameters_held(method, {_statement_of(node, method, depth) for node in nodes})
        choices = self._choices(instance, holds, method, depth)
        passed = dict(self._passed(call, method, inputs))
        if len(template.instances) > 1:  # this call then says nothing of the other modules
            swapped = _swapped(method)
            passed = {value: to for value, to in passed.items() if not to & swapped}
        names = _decided(choices, passed, method)

        def place(at: int) -> int:
            left = choices.get(inputs[at], ())
            return parameters.index(min(left)) if len(left) == 1 else len(parameters)

        order = sorted(range(len(inputs)), key=place)
        return ModuleSignature(
            parameters, names, order, self._returned(instance, method, depth), depth
        )

    def _choices(
        self, instance: Instance, holds: _Holds, method: SourceMethod, depth: int
    ) -> dict[Value | Weight, set[str]]:
        """The parameters that each input may be, by the statements that read it."""
        choices: dict[Value | Weight, set[str]] = {}
        for value in instance.pattern.inputs:
            if isinstance(value, Value) and not is_size(value):
                left = choices[value] = set(method.parameters)
                for at in (at for at in self._positions.reads[value] if at in instance.span):
                    node = self._positions.nodes[at]
                    if node and (reader := _statement_of(node, method, depth)):
                        names = names_in(_part_run_by(node, reader, len(instance.scope)))
                        left &= {p for n in names for p in holds[reader].get(n, ())} & left or left
        return choices

    def _passed(
        self, call: CallOfModule, method: SourceMethod, inputs: Sequence[Value | Weight]
    ) -> Iterator[tuple[Value | Weight, set[str]]]:
        """The parameters to which the caller's source is seen to pass each input."""
        found = _written_call(call, method)
        if found is None or not isinstance(call.op.expr, Apply):
            return
        written, caller, statement, depth = found
        bound = dict(zip(method.positional, written.args, strict=False))
        bound |= {
            each.arg: each.value for each in written.keywords if each.arg in method.parameters
        }
        args = call.op.expr.args[-len(inputs) :] if inputs else ()
        given = {arg: own for arg, own in zip(args, inputs, strict=True) if isinstance(arg, Value)}
        names = [call.names.get(arg) for arg in given]
        for own, name in zip(given.values(), names, strict=True):
            if names.count(name) == 1:
                yield own, {p for p, e in bound.items() if isinstance(e, ast.Name) and e.id == name}
        # Those that are computed in the call itself are computed from left to right.
        computed = [parameter for parameter, expr in bound.items() if _is_computed(expr)]
        made = self._made_in(statement, [*given], caller, depth)
        if len(made) == len(computed):
            yield from ((given[arg], {name}) for arg, name in zip(made, computed, strict=True))
        # One variable is passed, and one input was made before: it is that, whatever we call it.
        variables = [name for name, expr in bound.items() if isinstance(expr, ast.Name)]
        if len(variables) == len(given) - len(made) == 1 and len(made) >= len(computed):
            yield from ((own, {*variables}) for arg, own in given.items() if arg not in made)

    def _made_in(
        self, statement: SourceStatement, values: Sequence[Value], method: SourceMethod, depth: int
    ) -> list[Value]:
        """In running order."""
        definers, spans = self._positions.definers, self._positions.spans
        made = [v for v in values if _statement_of(definers.get(v), method, depth) is statement]
        return sorted(made, key=lambda value: spans[definers[value]].start)

    def _returned(self, instance: Instance, method: SourceMethod, depth: int) -> Sequence[int]:
        """The order of the outputs, if every `return` that has them all agrees on it."""
        outputs, orders = instance.outputs, set()
        for statement in (
            each for each in method.statements if each.is_return and len(outputs) > 1
        ):
            items = list(_items(statement.value))
            made = self._made_in(statement, outputs, method, depth)
            computed = [at for at, item in enumerate(items) if _is_computed(item)]
            places = dict(zip(made, computed, strict=True)) if len(made) == len(computed) else {}
            for value in set(outputs).difference(made):
                names = {
                    a.name for a in self._source.assignments.get(value, ()) if a.depth == depth
                }
                # With no op in the statement, `h.to(dtype)` is `h`.
                holders = [at for at, item in enumerate(items) if names & names_in(item)]
                holders = [at for at in holders if not (made and at in computed)]
                if holders:
                    places[value] = holders[0]
            if len(set(places.values())) == len(outputs):
                orders.add(tuple(sorted(range(len(outputs)), key=lambda at: places[outputs[at]])))
        return orders.pop() if len(orders) == 1 else ()


def is_size(given: Value | Weight) -> bool:
    """Export hands a size to modules that never took it."""
    return given.type is not None and given.type.name == "int" and given.type.shape is None


def _forward_of(nodes: Sequence[Node], kind: str) -> tuple[SourceMethod, int] | None:
    """The module's `forward`, and its position in the stacks."""
    stacks = [node.origin.stack for node in nodes]
    shared, inherited = shared_depth(stacks), None
    for depth in range(shared, -1, -1) if stacks else ():
        frames = [stack[depth] for stack in stacks if depth < len(stack)]
        method = method_at(frames[0]) if len(frames) == len(stacks) else None
        if method and method.name == "forward" and all(map(method.holds, frames)):
            if method.class_name == kind:
                return method, depth
            # Where the stacks part, it is the module's own or else that of its like children.
            children = {each.kind for node in nodes for each in node.origin.scope}
            if depth == shared and method.class_name not in children:
                inherited = method, depth
    return inherited


def _statement_of(node: Node | None, method: SourceMethod, depth: int) -> SourceStatement | None:
    frames = node.origin.stack[depth : depth + 1] if node else ()
    return method.statement_at(frames[0].line) if frames and method.holds(frames[0]) else None


def _parameters_held(method: SourceMethod, computing: Container[SourceStatement | None]) -> _Holds:
    """`computing` are the statements that have ops in the graph."""
    held, before = {name: {name} for name in method.parameters}, {}
    for statement in method.statements:
        before[statement] = dict(held)
        read = {p for name in names_in(statement.value) for p in held.get(name, ())}
        is_new = statement in computing and [*map(type, statement.targets)] == [ast.Name]
        for name in names_in(*statement.targets) - {"self"}:
            # With no op of its own, as `residual = x`, it may have passed a parameter on.
            held[name] = set() if is_new else held.get(name, set()) | read
    return before


def _swapped(method: SourceMethod) -> set[str]:
    """The parameters that a flag may exchange, as in `if self.flip: a, b = b, a`."""
    held = {name: {name} for name in method.parameters}
    for statement in method.statements:
        if not any(isinstance(node, ast.Call) for node in ast.walk(statement.value)):
            read = {p for name in names_in(statement.value) for p in held.get(name, ())}
            held |= {name: held.get(name, set()) | read for name in names_in(*statement.targets)}
    sets = list(held.values())
    return {name for each in sets if len(each) > 1 and sets.count(each) > 1 for name in each}


def _part_run_by(node: Node, statement: SourceStatement, level: int) -> ast.expr:
    """In `cat([skip, self.up(x)])`, the ops of the child `up` see only `self.up(x)`."""
    children = (path_of(scope.path)[-1] for scope in node.origin.scope[level : level + 1])
    calls = [call for name in children if isinstance(name, str) for call in _calls(statement, name)]
    return calls[0] if len(calls) == 1 else statement.value


def _calls(statement: SourceStatement, name: str | int) -> list[ast.Call]:
    nodes = ast.walk(statement.value)
    return [node for node in nodes if isinstance(node, ast.Call) and _may_call(node, name)]


def _written_call(
    call: CallOfModule, callee: SourceMethod
) -> tuple[ast.Call, SourceMethod, SourceStatement, int] | None:
    """`self.attn(x, mask)` or `layer(x, mask)`, and where it stands."""
    name = path_of(call.op.origin.scope[-1].path)[-1]
    stack = call.op.origin.stack
    callers = takewhile(lambda at: not callee.holds(stack[at]), range(call.depth, len(stack)))
    for depth in reversed([*callers]):
        frame = stack[depth]
        method = method_at(frame)
        statement = method and method.statement_at(frame.line)
        if method and statement:
            calls = _calls(statement, name)
            if len(calls) == 1 and not any(isinstance(arg, ast.Starred) for arg in calls[0].args):
                return calls[0], method, statement, depth
    return None


def _may_call(call: ast.Call, name: str | int) -> bool:
    """`name` is the last step of a module's path. In a loop it is a range, such as ``0…11``."""
    match call.func:
        case ast.Attribute(_, attribute):
            return attribute == name
        case ast.Subscript(_, ast.Constant(key)):
            return key == name or "…" in str(name)
    return not str(name).isidentifier() and isinstance(call.func, ast.Name | ast.Subscript)


def _is_computed(expr: ast.expr) -> bool:
    return not isinstance(expr, ast.Name | ast.Constant | ast.Attribute)


def _items(returned: ast.expr) -> Iterator[ast.expr]:
    """Of a tuple, a list, a dict or a class that is called to hold them."""
    match returned:
        case ast.Tuple(parts) | ast.List(parts) | ast.Dict(_, parts):
            yield from (item for part in parts for item in _items(part))
        case ast.Call(ast.Name(name), args, keywords) if name[0].isupper():
            yield from (*args, *(keyword.value for keyword in keywords))
        case _:
            yield returned


def _decided(
    choices: dict[Value | Weight, set[str]],
    passed: Mapping[Value | Weight, set[str]],
    method: SourceMethod,
) -> dict[Value | Weight, str]:
    """Narrows `choices` by elimination, and returns the inputs that are a whole parameter."""
    names: dict[Value | Weight, str] = {}

    def decide(value: Value | Weight, among: set[str]) -> None:
        names[value] = min(among, key=method.parameters.index)
        for other, left in choices.items():
            left.intersection_update([names[value]] if other is value else left - among)

    for value, parameters in passed.items():
        if parameters & choices.get(value, set()):
            decide(value, parameters & choices[value])
    containers = _containers(method)
    required = method.positional[: len(method.positional) - len(method.arguments.defaults)]
    for _ in choices:
        for value, left in choices.items():
            alone = len(choices) == len(required) == 1 and required[0] in left
            only = set(required) if alone and not names else set(left)
            is_shared = [*choices.values()].count(only) > 1
            if value not in names and len(only) == 1 and not (is_shared or only & containers):
                decide(value, only)
    return names


def _containers(method: SourceMethod) -> set[str]:
    """The parameters that may hold several tensors, since they are unpacked or indexed."""
    found = {each.arg for each in (method.arguments.vararg, method.arguments.kwarg) if each}
    for statement in method.statements:
        if isinstance(statement.value, ast.Name) and ast.Tuple in map(type, statement.targets):
            found.add(statement.value.id)
        for node in ast.walk(statement.value):
            match node:
                case ast.Starred(ast.Name(name)) | ast.Subscript(ast.Name(name), ast.Constant()):
                    found.add(name)
    return found

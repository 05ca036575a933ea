"""Follows each operand of a failed op back through the source, to the layer that made it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from ..collections.leaves import leaves
from ..graphs.model import Scope
from ..tensors.readers.registry import is_tensor_class
from .frames import FailedFrame, LayerPaths, is_layer, members_of

#: A layer that is further back than this says little about a shape.
_MOST_STEPS = 6
#: How torch and jax give the two sides of an operator, and how to say each side.
_MESSAGES = {
    r"tensor a \((\d+)\) must match the size of tensor b \((\d+)\) .* (\d+)": "{} on axis {}",
    r"incompatible shapes for broadcasting: (?:shapes=\[)?(\(.*?\)), (\(.*?\))()": "{}",
}
_METADATA = ("len", "shape", "size", "ndim", "dim", "numel", "dtype", "device", "item")

_Statements = Sequence[ast.AST]


@dataclass(frozen=True)
class OperandMaker:
    """The nearest layer with weights from which an operand comes."""

    layer: Scope
    #: The functions and weightless layers between the two, in the order in which they ran.
    steps: tuple[str, ...]


def operands_of(node: ast.AST) -> list[ast.expr]:
    """The parts of an expression that may be tensors. A method's owner comes first."""
    match node:
        case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right):
            return [left, right]
        case ast.Compare(left, _, [right]):
            return [left, right]
        case ast.Attribute(inner) | ast.Subscript(inner) | ast.UnaryOp(_, inner):
            return [inner]
        case ast.Call(function, args, keywords):
            given = [*args, *(keyword.value for keyword in keywords)]
            items = [x for arg in given for x in getattr(arg, "elts", [arg])]
            return [function.value, *items] if isinstance(function, ast.Attribute) else items
    return []


def size_in_message(message: str, position: int) -> str:
    """What the exception says of the shape of an operator's left (0) or right (1) operand."""
    for pattern, phrase in _MESSAGES.items():
        if found := re.search(pattern, message):
            return phrase.format(found[position + 1], found[3])
    return ""


def probing_line(frames: Sequence[FailedFrame]) -> str:
    """Code for the innermost top level, where the user can run it, or else the outermost frame."""
    frame = next(
        (each for each in reversed(frames) if each.is_top_level), frames[0] if frames else None
    )
    node = frame and frame.failed
    if isinstance(node, ast.AugAssign):
        node = ast.BinOp(node.target, node.op, node.value)
    if isinstance(node, ast.Call) and all(each.arg != "backward" for each in node.keywords):
        return f"tv.probe({', '.join(map(ast.unparse, [node.func, *node.args, *node.keywords]))})"
    return f"tv.probe(lambda: {ast.unparse(node)})" if node else ""


class OperandTracer:
    """It gives up at any assignment that may or may not have run, and so never guesses."""

    def __init__(self, frames: Sequence[FailedFrame], paths: LayerPaths) -> None:
        """Each frame called the next, and the op failed in the last."""
        self._frames, self._paths = frames, paths

    def maker_of(self, operand: ast.expr) -> OperandMaker | None:
        steps: list[str] = []
        for step in self._history(operand, len(self._frames) - 1, self._frames[-1].enclosing):
            if isinstance(step, str):
                steps.insert(0, step)
            elif next(leaves([("", step)]), None):
                return OperandMaker(self._paths.place_of(step), tuple(steps))
            else:
                steps.insert(0, type(step).__name__)
            if len(steps) > _MOST_STEPS:
                break
        return None

    def _history(self, node: ast.expr, depth: int, around: _Statements) -> Iterator[object]:
        """The layers, and the names of the functions, that a value went through: the last first."""
        frame = self._frames[depth]
        if isinstance(node, ast.Name):
            yield from self._variable_history(node.id, depth, around)
            return
        parts = [x for x in operands_of(node) if may_be_tensor(x, frame)]
        if (layer := frame.called_layer(node)) is not None:
            yield from _last_first(layer)
        elif isinstance(node, ast.Call):
            yield ast.unparse(node.func).rpartition(".")[2]
        elif isinstance(node, ast.Subscript):
            yield "an index"
        elif isinstance(node, ast.Attribute):
            yield f".{node.attr}"
        if len(parts) == 1:
            yield from self._history(parts[0], depth, around)

    def _variable_history(self, name: str, depth: int, around: _Statements) -> Iterator[object]:
        frame = self._frames[depth]
        for level, (outer, inner) in reversed([*enumerate(pairwise(around), 1)]):
            block = next(b for _, b in ast.iter_fields(outer) if isinstance(b, list) and inner in b)
            for statement in reversed(block[: block.index(inner)]):
                if layers := _chained_layers(statement, name, frame):
                    yield from (x for layer in reversed(layers) for x in _last_first(layer))
                elif _assigns(statement, name):
                    if isinstance(statement, ast.Assign) and _is_only(statement.targets, name):
                        yield from self._history(
                            statement.value, depth, [*around[:level], statement]
                        )
                    return
            if isinstance(outer, ast.For) and (layers := _chained_layers(outer, name, frame)):
                running = frame.value_of(outer.target)
                if sum(layer is running for layer in layers) != 1:
                    return
                before = [*takewhile(lambda layer: layer is not running, layers)]  # noqa: B023
                yield from (x for layer in reversed(before) for x in _last_first(layer))
            elif isinstance(outer, ast.For | ast.While) and _assigns(outer, name):
                return
        if depth and (argument := _argument_for(name, frame, self._frames[depth - 1])):
            yield from self._history(argument, depth - 1, self._frames[depth - 1].enclosing)


def may_be_tensor(node: ast.expr, frame: FailedFrame) -> bool:
    """What only asks for a tensor's shape or device is none."""
    value, function = frame.value_of(node), node.func if isinstance(node, ast.Call) else node
    if value is not None or isinstance(node, ast.Name | ast.Constant):
        return is_tensor_class(type(value))
    if ast.unparse(function).rpartition(".")[2] in _METADATA:
        return False
    return frame.called_layer(node) is not None or any(
        may_be_tensor(x, frame) for x in operands_of(node)
    )


def _last_first(layer: object) -> Iterator[object]:
    """The layers of a `Sequential`, which makes nothing itself; or else the layer."""
    inner = _layers_in(layer) if type(layer).__name__ == "Sequential" else []
    return (x for each in reversed(inner) for x in _last_first(each)) if inner else iter([layer])


def _layers_in(container: object) -> list[object]:
    members = members_of(container)
    members = members_of(members["layers"]) if "layers" in members else members
    return [each for each in members.values() if is_layer(each)]


def _assigns(statement: ast.AST, name: str) -> bool:
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return any(node.id == name and isinstance(node.ctx, ast.Store) for node in names)


def _is_only(nodes: Sequence[ast.expr], name: str) -> bool:
    return [ast.unparse(node) for node in nodes] == [name]


def _chained_layers(statement: ast.AST, name: str, frame: FailedFrame) -> list[object]:
    """The layers of a loop of the form ``for layer in layers: x = layer(x)``."""
    match statement:
        case ast.For(
            ast.Name(each), layers, [ast.Assign(targets, ast.Call(ast.Name(called), args))]
        ):
            if called == each and _is_only(targets, name) and _is_only(args[:1], name):
                return _layers_in(frame.value_of(layers))
    return []


def _argument_for(name: str, frame: FailedFrame, caller: FailedFrame) -> ast.expr | None:
    """What the caller gave for a parameter, if it called the frame's module or function itself."""
    call, code = caller.failed, frame.frame.f_code
    if not isinstance(call, ast.Call):
        return None
    function = caller.value_of(call.func)
    is_layer_call = function is frame.layer and code.co_name in ("forward", "__call__")
    if function is None or not (is_layer_call or getattr(function, "__code__", None) is code):
        return None
    parameters = code.co_varnames[1 if is_layer_call else 0 : code.co_argcount]
    plain = takewhile(lambda arg: not isinstance(arg, ast.Starred), call.args)
    given = dict(zip(parameters, plain, strict=False))
    return given.get(name) or next((each.value for each in call.keywords if each.arg == name), None)

"""Reads the code and the variables of a traceback's frames. None of the user's code runs."""

from __future__ import annotations

import ast
import dis
import linecache
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from types import FrameType
from typing import Any

from ..collections.containers import opener_of
from ..collections.leaves import items_of
from ..frames import Author, author_of
from ..graphs.model import Scope
from ..tensors.readers.registry import is_tensor_class, package_of

#: Enough for the attributes and children of any one module, and for the modules of any model.
_MOST_MEMBERS, _MOST_VISITS = 1000, 100_000


@dataclass(frozen=True)
class FailedFrame:
    frame: FrameType
    line: int
    #: The offset of the instruction that raised, or that made the call that did.
    instruction: int
    #: The frame that it called, if that is of Python code.
    callee: FrameType | None = field(compare=False)

    @property
    def is_users(self) -> bool:
        return author_of(self.frame.f_code.co_filename) is Author.USER

    @property
    def is_top_level(self) -> bool:
        return self.frame.f_locals is self.frame.f_globals

    @cached_property
    def layer(self) -> object:
        """The module whose method this is, or None."""
        return _layer_of(self.frame)

    @cached_property
    def variables(self) -> dict[str, Any]:
        """The locals, and only the globals that the code reads: a notebook has hundreds."""
        frame, loads = self.frame, ("LOAD_GLOBAL", "LOAD_NAME")
        read = [each.argval for each in dis.get_instructions(frame.f_code) if each.opname in loads]
        found = {name: frame.f_globals[name] for name in read if name in frame.f_globals}
        return found if self.is_top_level else {**frame.f_locals, **found}

    @cached_property
    def lines(self) -> list[str]:
        return linecache.getlines(self.frame.f_code.co_filename, self.frame.f_globals)

    @cached_property
    def enclosing(self) -> list[ast.AST]:
        """The nodes around the failing line, from the function to the statement."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # the user saw them when the file was compiled
                nodes: list[ast.AST] = [ast.parse("".join(self.lines))]
        except (SyntaxError, ValueError):
            return []
        while inner := next(filter(self._spans_line, _statements_in(nodes[-1])), None):
            nodes = [inner] if isinstance(inner, ast.FunctionDef) else [*nodes, inner]
        return nodes

    def _spans_line(self, node: ast.stmt) -> bool:
        return node.lineno <= self.line <= (node.end_lineno or 0)

    @cached_property
    def failed(self) -> ast.BinOp | ast.AugAssign | ast.Compare | ast.Call | None:
        """The operation or the call that raised, if that is known."""
        if not self.enclosing:
            return None
        kinds = ast.BinOp | ast.AugAssign | ast.Compare | ast.Call
        found = [node for node in ast.walk(self.enclosing[-1]) if isinstance(node, kinds)]
        positions = getattr(self.frame.f_code, "co_positions", None)
        if positions is None:
            # Python 3.10 knows only the line. The next frame tells if a layer was being called.
            layer = _layer_of(self.callee) if self.callee else None
            layer = None if layer is self.layer else layer
            found = [node for node in found if self.called_layer(node) is layer]
            return found[0] if len(found) == 1 else None
        _, line, start, stop = next(islice(positions(), self.instruction // 2, None))
        ending = [node for node in found if (node.end_lineno, node.end_col_offset) == (line, stop)]
        # `a + f(b)` ends where `f(b)` does. A method's call starts at its name if that wraps.
        exact = [node for node in ending if node.col_offset == start]
        return (exact or ending)[-1] if ending else None

    def value_of(self, node: ast.AST) -> object:
        """That of a variable, or of an attribute or item of one. Else None."""
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.frame.f_locals.get(name, self.frame.f_globals.get(name))
            case ast.Attribute(owner, name):
                return members_of(self.value_of(owner)).get(name)
            case ast.Subscript(owner, key) if type(index := self.value_of(key)) in (int, str):
                return members_of(self.value_of(owner)).get(str(index))
        return None

    def called_layer(self, node: ast.AST) -> object:
        """The module that a node calls, or None."""
        function = self.value_of(node.func) if isinstance(node, ast.Call) else None
        return function if is_layer(function) else None


def _layer_of(frame: FrameType) -> object:
    code = frame.f_code
    owner = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
    return owner if is_layer(owner) else None


def _statements_in(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from child.body


def is_layer(owner: object) -> bool:
    packages = {package_of(base) for base in type(owner).__mro__ if base.__name__ == "Module"}
    return bool(packages & {"torch", "flax", "equinox", "haiku"})


def members_of(owner: object) -> dict[str, Any]:
    """Its items and attributes. A module's weights and children are among them."""
    if owner is None or is_tensor_class(type(owner)):
        return {}
    members = {str(key): item for key, item in islice(items_of(owner), _MOST_MEMBERS)}
    return {**members, **vars(owner)} if is_layer(owner) else members


class LayerPaths:
    """Names each module by its path in the first module that was seen to hold it."""

    def __init__(self) -> None:
        self._paths: dict[int, str] = {}

    def place_of(self, layer: object) -> Scope:
        if id(layer) not in self._paths:
            self._add_within(layer)
        # flax's linen makes a submodule inside its parent's call, and gives it its own path.
        scope = getattr(vars(layer).get("scope"), "path", None)
        path = ".".join(scope) if type(scope) is tuple else self._paths[id(layer)]
        return Scope(path, type(layer).__name__)

    def _add_within(self, root: object) -> None:
        """Breadth first, so that each path is the shortest. It is dotted, as torch's are."""
        paths, pending = self._paths, [root]
        paths[id(root)] = ""
        for parent in islice(pending, _MOST_VISITS):
            for key, child in members_of(parent).items():
                if id(child) not in paths and (is_layer(child) or opener_of(type(child))):
                    paths[id(child)] = f"{paths[id(parent)]}.{key}".lstrip(".")
                    pending.append(child)

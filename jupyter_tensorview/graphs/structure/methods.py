"""Reads the source of the method that a frame is in, if that source can still be read."""

from __future__ import annotations

import ast
import linecache
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from ..model import Location


@dataclass(frozen=True, eq=False)
class SourceStatement:
    """A simple statement, or the heading of a block."""

    lines: range
    targets: tuple[ast.expr, ...]
    value: ast.expr
    is_return: bool = False


@dataclass(frozen=True, eq=False)
class SourceMethod:
    file: str
    class_name: str
    name: str
    lines: range
    arguments: ast.arguments
    statements: tuple[SourceStatement, ...]

    @property
    def positional(self) -> list[str]:
        """The names of the parameters that can be passed by position, `self` aside."""
        return [each.arg for each in (*self.arguments.posonlyargs, *self.arguments.args)][1:]

    @property
    def parameters(self) -> list[str]:
        rest = self.arguments.vararg, *self.arguments.kwonlyargs, self.arguments.kwarg
        return [*self.positional, *(each.arg for each in rest if each)]

    def holds(self, frame: Location) -> bool:
        return frame.file == self.file and frame.line in self.lines

    def statement_at(self, line: int) -> SourceStatement | None:
        found = [each for each in self.statements if line in each.lines]
        return found[0] if len(found) == 1 else None


def names_in(*exprs: ast.expr) -> set[str]:
    return {node.id for expr in exprs for node in ast.walk(expr) if isinstance(node, ast.Name)}


def method_at(frame: Location) -> SourceMethod | None:
    """None too if the file has changed, so that the line is not the one that the graph has."""
    is_source = frame.file.endswith(".py") and os.path.isfile(frame.file)
    lines = linecache.getlines(frame.file) if is_source or frame.file in linecache.cache else []
    if not 0 < frame.line <= len(lines) or lines[frame.line - 1].strip() != frame.text.strip():
        return None
    around = [each for each in _methods(frame.file, "".join(lines)) if each.holds(frame)]
    return min(around, key=lambda each: len(each.lines), default=None)


@lru_cache(maxsize=16)
def _methods(file: str, source: str) -> list[SourceMethod]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python has warned of the file's escapes before
            tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return []
    return [
        SourceMethod(file, owner.name, each.name, _lines(each), each.args, tuple(_statements(each)))
        for owner in ast.walk(tree)
        if isinstance(owner, ast.ClassDef)
        for each in owner.body
        if isinstance(each, ast.FunctionDef)
    ]


def _statements(block: ast.AST) -> Iterator[SourceStatement]:
    for node in ast.iter_child_nodes(block):
        match node:
            case ast.Assign(targets, value):
                yield SourceStatement(_lines(node), tuple(targets), value)
            case ast.AnnAssign(target, _, ast.expr() as value):
                yield SourceStatement(_lines(node), (target,), value)
            case ast.AugAssign(target, operator, value):
                yield SourceStatement(_lines(node), (target,), ast.BinOp(target, operator, value))
            case ast.Return(ast.expr() as value) | ast.Expr(value):
                yield SourceStatement(_lines(node), (), value, isinstance(node, ast.Return))
            case ast.For(target, value):
                yield SourceStatement(_lines(value), (ast.Tuple([target], ast.Store()),), value)
                yield from _statements(node)
            case ast.If(value) | ast.While(value):
                yield SourceStatement(_lines(value), (), value)
                yield from _statements(node)
            case ast.stmt() | ast.ExceptHandler() | ast.match_case():
                yield from _statements(node)


def _lines(node: ast.stmt | ast.expr) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)

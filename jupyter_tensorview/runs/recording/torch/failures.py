"""Finds what raised. Many shape checks are made before any operator reaches the dispatcher."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from traceback import walk_tb
from types import FrameType
from typing import Any

import torch

from ....compat.torch.graphs import is_overload
from ....frames import Author, author_of, is_plumbing
from ....graphs.build import method
from ....graphs.model import Apply, Expr, Global, Value
from ....graphs.readers.fx.targets import reference
from ....graphs.readers.torch_spelling.aten import spell_overload
from ...events import CallSite, OpCall, Operand
from .operations import RunContext, tensors_in, with_values
from .sites import SiteFinder


@dataclass(frozen=True)
class FailedCall:
    """A function, a method or an operator that raised."""

    error: Exception
    #: How many ops had been recorded by then.
    op_count: int
    name: str
    func: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    site: CallSite

    def described(self, context: RunContext) -> tuple[OpCall, list[Operand]]:
        given = enumerate((*self.args, *self.kwargs.values()))
        readable = not context.reader.has_failed
        operands = [
            Operand(context.aliases.state_of(tensor), tensor if readable else None, position)
            for position, data in given
            for tensor in tensors_in(data)
        ]
        context.aliases.flush()
        values = (operand.state.value for operand in operands)
        args = with_values(tuple(self.args), values)
        keywords = {name: with_values(data, values) for name, data in self.kwargs.items()}
        expr = _spell(self.func, args, keywords)
        return OpCall(self.name, self.site, lambda: expr), operands


def _spell(func: Any, args: tuple[Expr, ...], keywords: Mapping[str, Expr]) -> Expr:
    if is_overload(func):
        return spell_overload(func, args, keywords)
    if isinstance(func, str):
        return Apply(Global(func), args, keywords)
    name = getattr(func, "__name__", "")
    if args and isinstance(args[0], Value) and getattr(torch.Tensor, name, None) is func:
        return method(args[0], name, *args[1:], **keywords)
    found = reference(func)
    return Apply(found if isinstance(found, Global) else Global(name or "function"), args, keywords)


def from_traceback(error: Exception, op_count: int, sites: SiteFinder) -> FailedCall:
    """For an exception that Python code raised: the innermost function, with its tensors."""
    lines = dict(walk_tb(error.__traceback__))
    frames = [frame for frame in reversed(lines) if not is_plumbing(frame.f_code.co_filename)]
    code = frames[0].f_code if frames else None
    is_torchs = code and author_of(code.co_filename) is Author.FRAMEWORK
    name = code.co_name if code and is_torchs and code.co_name.isidentifier() else ""
    tensors = _tensor_arguments(frames[0]) if frames else []
    return FailedCall(
        error, op_count, name, name or "raised_with", tensors, {}, sites.site(frames, lines)
    )


def _tensor_arguments(frame: FrameType) -> list[Any]:
    code, variables = frame.f_code, frame.f_locals
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return [variables[name] for name in names if isinstance(variables.get(name), torch.Tensor)]

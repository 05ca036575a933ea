"""Spells the Python callables that an fx node may target."""

from __future__ import annotations

import builtins
import math
import operator
import sys
from collections.abc import Mapping, Sequence
from inspect import signature
from types import FunctionType
from typing import Any

import torch

from ....compat.torch.graphs import operator_path
from ...build import public
from ...model import Apply, Attribute, Expr, Global, Operator, Store, Subscript
from ...names import is_name
from ..torch_spelling.data import constant, functional, symbols, to_expr, torch_name
from ..torch_spelling.schemas import is_default

_SYMBOLS = symbols(
    "truediv /, floordiv //, mod %, pow **, matmul @, lshift <<, rshift >>, and_ &, or_ |, xor ^, "
    "pos +, invert ~, not_ not"
)
_MAKE_NEW = (
    *(getattr(operator, name) for name in _SYMBOLS if name != "pos"),
    *(torch.where, torch.maximum, torch.minimum, torch.matmul),
    torch.ops.aten.lift_fresh_copy.default,
)
#: Where a function is looked for by its name, and how it is then written.
_NAMESPACES = (
    (builtins, Global),
    (math, lambda name: public(f"math.{name}")),
    (operator, lambda name: public(f"operator.{name}")),
    (torch.nn.functional, functional),
    (torch, torch_name),
    (torch.Tensor, lambda name: torch_name(f"Tensor.{name}")),
)


def spell_call(
    target: Any, args: Sequence[Expr], keywords: Mapping[str, Expr]
) -> tuple[Expr, bool]:
    """The call, and whether it may have an effect."""
    name = getattr(target, "__name__", "")
    if not keywords:
        if name in _SYMBOLS and target is getattr(operator, name):
            return Operator(_SYMBOLS[name], tuple(args)), False
        if target is operator.getitem:
            return Subscript(*args), False
        if target is operator.setitem:
            return Store(Subscript(args[0], args[1]), args[2]), True
        if target is getattr and len(args) == 2 and isinstance(args[1], str):
            return Attribute(*args), False
    return Apply(reference(target), tuple(args), _without_defaults(target, keywords)), True


def is_only_an_operand(node: Any) -> bool:
    """Whether each user of a tensor makes a new one from it, so that nothing can write to it."""
    targets = [user.target for user in node.users if "out" not in user.kwargs]
    return len(targets) == len(node.users) and all(target in _MAKE_NEW for target in targets)


def _without_defaults(target: Any, keywords: Mapping[str, Expr]) -> Mapping[str, Expr]:
    """Tracing a function of `torch.nn.functional` records every keyword that it has."""
    if not keywords or type(target) is not FunctionType:
        return keywords
    parameters = signature(target, follow_wrapped=False).parameters
    return {
        name: value
        for name, value in keywords.items()
        if name not in parameters or not is_default(value, to_expr(parameters[name].default))
    }


def reference(thing: Any) -> Expr:
    """An importable thing by its public name, and any other from the table of constants."""
    if path := operator_path(thing):
        return _dotted(torch_name("ops"), path)
    name = getattr(thing, "__name__", None)
    if not callable(thing) or not isinstance(name, str):
        return constant(thing)
    for namespace, spell in _NAMESPACES:
        if is_name(name) and vars(namespace).get(name) is thing:
            return spell(name)
    prefix, _, rest = name.partition("_")
    if prefix in ("linalg", "fft", "special") and vars(getattr(torch, prefix)).get(rest) is thing:
        return torch_name(f"{prefix}.{rest}")
    module = str(getattr(thing, "__module__", ""))
    importable = module != "__main__" and all(map(is_name, [*module.split("."), name]))
    if importable and getattr(sys.modules.get(module), name, None) is thing:
        return Global(f"{module}.{name}", f"import {module}")
    return constant(thing)


def _dotted(owner: Expr, path: str) -> Expr:
    for step in path.split("."):
        owner = Attribute(owner, step)
    return owner

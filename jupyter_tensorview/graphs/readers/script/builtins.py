"""TorchScript's operators on numbers, strings and containers, in Python's own syntax.

An entry returns None where Python would mean something else; `torch.ops` then runs the operator.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ...build import builtin, method, public
from ...model import Apply, Attribute, Expr, Global, Helper, Operator, Store, Subscript
from ..torch_spelling.aten import slice_of
from ..torch_spelling.data import symbols, torch_name, words
from .text import spell_format, spell_percent, spell_str

DIVIDE = Helper(
    "divide",
    '''
    def divide(a, b):
        """As in TorchScript, dividing by zero gives inf or nan."""
        return a / b if b else a * math.copysign(math.inf, b)
    ''',
    (Global("math", "import math"),),
)

POP_FIRST = Helper(
    "pop_first",
    '''
    def pop_first(table):
        """TorchScript's `popitem` takes the oldest item, and Python's the newest."""
        for key in table:
            return key, table.pop(key)
        raise KeyError("popitem(): dictionary is empty")
    ''',
)

_SYMBOLS = symbols(
    "__not__ not, __is__ is, __isnot__ is not, __and__ &, __or__ |, __xor__ ^, __lshift__ <<, "
    "__rshift__ >>"
)
#: Each is the Python builtin of its name in lower case, without "Implicit".
_BUILTINS = words(
    "Bool Complex Float FloatImplicit Int IntImplicit abs all any bin chr dict hex len list oct "
    "ord sorted"
)
#: Python computes `gamma` and `lgamma` by a method of its own, with other last bits.
_MATH = words(
    "acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh degrees erf erfc exp expm1 fabs "
    "factorial floor fmod gcd isfinite isinf isnan log log10 log1p radians sin sinh "
    "sqrt tan tanh"
)
_CONTAINER_METHODS = words(
    "append clear copy count extend get index insert pop remove reverse setdefault sort update"
)
#: With the number of arguments up to which TorchScript's string method is Python's.
_STRING_METHODS = {"upper": 1, "lower": 1, "join": 2, "startswith": 2, "endswith": 2, "replace": 3}
_TENSOR_ATTRIBUTES = words(
    "data device grad is_cpu is_cuda is_meta is_mkldnn is_mps is_nested is_quantized is_sparse "
    "is_sparse_csr requires_grad dtype layout shape"
)


@dataclass(frozen=True)
class Builtin:
    """One call. `types` has each argument's annotation, and `plain` has no trailing defaults."""

    name: str
    args: Sequence[Expr]
    types: Sequence[str]
    plain: Sequence[Expr]
    #: Whether the first argument is a list that cannot be empty.
    has_items: bool

    def on(self, *types: str) -> bool:
        return all(type in types for type in self.types)

    @property
    def on_container(self) -> bool:
        return bool(self.types) and self.types[0].startswith(("List[", "Dict["))


def spell_builtin(call: Builtin) -> Expr | None:
    name, args = call.name, tuple(call.args)
    if name in _SPECIAL:
        return _SPECIAL[name](call)
    if name in _SYMBOLS and not (name in ("eq", "ne") and "Tensor" in call.types[0]):
        return Operator(_SYMBOLS[name], args)
    if name in _BUILTINS:
        python = name.removesuffix("Implicit").lower()
        return {} if name == "dict" and not args else builtin(python, *args)
    if name in _MATH and call.on("int", "float"):
        return _math(name, *args)
    if name in _CONTAINER_METHODS and call.on_container:
        keywords = {"reverse": args[1]} if name == "sort" and len(call.plain) > 1 else {}
        return method(args[0], name, *(() if keywords else call.plain[1:]), **keywords)
    if len(call.plain) == _STRING_METHODS.get(name) and call.types[0] == "str":
        return method(args[0], name, *call.plain[1:])
    if name in _TENSOR_ATTRIBUTES and call.types == ["Tensor"]:
        return Attribute(args[0], name)
    return None


def _math(name: str, *args: Expr) -> Expr:
    return Apply(public(f"math.{name}"), args)


def _divide(call: Builtin) -> Expr | None:
    if not call.on("int", "float", "number"):
        return None
    safe = type(call.args[1]) in (int, float) and call.args[1] != 0
    return Operator("/", tuple(call.args)) if safe else Apply(DIVIDE, tuple(call.args))


def _power(call: Builtin) -> Expr | None:
    """Always a float, even from two integers."""
    if call.types == ["float", "int"] and type(call.args[1]) is int and call.args[1] >= 0:
        return Operator("**", tuple(call.args))
    return _math("pow", *call.args) if call.on("int", "float") else None


def _on_integers(symbol: str) -> Callable[[Builtin], Expr | None]:
    # On floats TorchScript rounds differently: its 1.0 // 0.1 is 10.0.
    return lambda call: Operator(symbol, tuple(call.args)) if call.on("int") else None


def _extreme(call: Builtin) -> Expr | None:
    if call.on("int") or call.types == ["List[int]"]:
        return builtin(call.name, *call.args)
    # On a tie or a NaN, TorchScript picks its second argument and Python its first.
    return builtin(call.name, *call.args[::-1]) if call.on("float") else None


def _round(call: Builtin) -> Expr | None:
    return builtin("round", call.args[0], 0) if call.types == ["float"] else None


def _tensor(call: Builtin) -> Expr:
    options = dict(zip(("dtype", "device", "requires_grad"), call.args[1:], strict=False))
    keywords = {name: v for name, v in options.items() if v is not None and v is not False}
    # Python makes floats of an empty list, where TorchScript knows what it would hold.
    element = {"List[int]": "int64", "List[bool]": "bool"}.get(call.types[0])
    if element and not call.has_items:
        keywords.setdefault("dtype", torch_name(element))
    return Apply(torch_name(call.name), (call.args[0],), keywords)


def _slice(call: Builtin) -> Expr:
    bounds = dict(zip(("start", "end", "step"), call.args[1:], strict=False))
    key = slice_of(bounds)
    # Going backwards, a start of 0 is not the default.
    return Subscript(call.args[0], key if key.step is None else slice(*call.args[1:]))


def _in_place(name: str) -> Callable[[Builtin], Expr | None]:
    function = public(f"operator.{name}")
    return lambda call: Apply(function, tuple(call.args)) if call.on_container else None


def _view(call: Builtin) -> Expr | None:
    return builtin("list", method(call.args[0], call.name)) if call.on_container else None


_SPECIAL: Mapping[str, Callable[[Builtin], Expr | None]] = {
    "div": _divide,
    "pow": _power,
    "floordiv": _on_integers("//"),
    "remainder": _on_integers("%"),
    "min": _extreme,
    "max": _extreme,
    "round": _round,
    "sum": lambda call: builtin("sum", *call.args) if call.types == ["List[int]"] else None,
    "str": lambda call: spell_str(call.args, call.types),
    "format": lambda call: spell_format(call.args, call.types),
    "percentFormat": lambda call: spell_percent(call.args, call.types),
    "einsum": lambda call: Apply(torch_name("einsum"), tuple(call.args)),
    "has_torch_function": lambda call: False,
    "popitem": lambda call: Apply(POP_FIRST, tuple(call.args)),
    "tensor": _tensor,
    "as_tensor": _tensor,
    "slice": _slice,
    "add_": _in_place("iadd"),
    "mul_": _in_place("imul"),
    "keys": _view,
    "values": _view,
    "items": _view,
    "__getitem__": lambda call: Subscript(*call.args),
    "__contains__": lambda call: Operator("in", (call.args[1], call.args[0])),
    "_set_item": lambda call: Store(Subscript(call.args[0], call.args[1]), call.args[2]),
    "Delete": lambda call: method(call.args[0], "pop", call.args[1]),
    "ScalarImplicit": lambda call: method(call.args[0], "item"),
    "device": lambda call: (
        Attribute(call.args[0], "device")
        if call.on("Tensor")
        else Apply(torch_name("device"), tuple(call.args))
    ),
    "type": lambda call: Attribute(call.args[0], "type") if call.on("Device") else None,
    "wait": lambda call: Apply(torch_name("jit.wait"), tuple(call.args)),
    "warn": lambda call: Apply(public("warnings.warn"), (call.args[0],)),
    "is_grad_enabled": lambda call: Apply(torch_name("is_grad_enabled")),
    "set_grad_enabled": lambda call: Apply(torch_name("set_grad_enabled"), tuple(call.args)),
    "_unwrap_optional": lambda call: call.args[0],
}

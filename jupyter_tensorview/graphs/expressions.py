"""Spells an expression on one line, with exact constants and only the parentheses it needs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from .model import (
    Apply,
    Attribute,
    Expr,
    Global,
    Operator,
    Path,
    Store,
    Subscript,
    Weight,
)
from .names import is_name
from .walk import Inlined, bare

# Builtins that a spelling may use without the expression mentioning them.
IMPLICIT_BUILTINS = frozenset({"complex", "float", "getattr", "setattr", "slice"})

_LEVELS = (
    ("if",),
    ("or",),
    ("and",),
    ("not",),
    ("==", "!=", "<", "<=", ">", ">=", "is", "is not", "in", "not in"),
    ("|",),
    ("^",),
    ("&",),
    ("<<", ">>"),
    ("+", "-"),
    ("*", "/", "//", "%", "@"),
    ("unary",),
    ("**",),
    ("number",),
    ("atom",),
)
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols}
_UNARY, _NUMBER, _ATOM = (_PRECEDENCE[name] for name in ("unary", "number", "atom"))

_Spelled = tuple[str, int]


class Speller:
    """`name_of` names whatever has no spelling of its own: values, functions, constants.

    >>> Speller(str).spell(Operator("**", (-2, Subscript([0.1, -0.0], slice(None, None, 2)))))
    '(-2) ** [0.1, -0.0][::2]'
    """

    def __init__(self, name_of: Callable[[Any], str]) -> None:
        self._name_of = name_of
        self._forms: dict[type, Callable[[Any], _Spelled]] = {
            Apply: self._apply,
            Operator: self._operator,
            Attribute: lambda e: (_attribute(self.spell(e.owner, _ATOM), e.name), _ATOM),
            Subscript: lambda e: (f"{self.spell(e.owner, _ATOM)}[{self._key(e.key)}]", _ATOM),
            Store: self._store,
            Inlined: lambda e: self._spelled(e.expr),
            Global: lambda e: (e.name, _ATOM),
            Weight: lambda e: (spell_path(e.path), _ATOM),
            tuple: lambda e: (f"({self.items(e)}{',' if len(e) == 1 else ''})", _ATOM),
            list: lambda e: (f"[{self.items(e)}]", _ATOM),
            dict: self._dict,
            slice: lambda e: (f"slice({self.items((e.start, e.stop, e.step))})", _ATOM),
            **_LITERALS,
        }

    def spell(self, expr: Expr, level: int = 0) -> str:
        text, precedence = self._spelled(expr)
        return text if precedence >= level else f"({text})"

    def items(self, exprs: Iterable[Expr]) -> str:
        return ", ".join([self._spelled(expr)[0] for expr in exprs])

    def _spelled(self, expr: Expr) -> _Spelled:
        form = self._forms.get(type(expr))
        return form(expr) if form else (self._name_of(expr), _ATOM)

    def _apply(self, call: Apply) -> _Spelled:
        arguments = [self.spell(argument) for argument in call.args]
        for name, value in call.keywords.items():
            text = self.spell(value)
            arguments.append(f"{name}={text}" if is_name(name) else f"**{{{quote(name)}: {text}}}")
        return f"{self.spell(call.function, _ATOM)}({', '.join(arguments)})", _ATOM

    def _operator(self, operator: Operator) -> _Spelled:
        symbol, operands = operator.symbol, operator.operands
        if symbol == "if":
            condition, yes, no = (self.spell(operand, _PRECEDENCE["or"]) for operand in operands)
            return f"{yes} if {condition} else {no}", _PRECEDENCE["if"]
        if symbol == "not":
            return f"not {self.spell(operands[0], _PRECEDENCE['|'])}", _PRECEDENCE["not"]
        if len(operands) == 1:
            return symbol + self.spell(operands[0], _NUMBER), _UNARY
        level = _PRECEDENCE[symbol]
        # Comparisons would chain, and ** groups to the right.
        left = level + (symbol == "**" or level == _PRECEDENCE["=="])
        right = _UNARY if symbol == "**" else level + (symbol not in ("and", "or"))
        return f"{self.spell(operands[0], left)} {symbol} {self.spell(operands[1], right)}", level

    def _store(self, store: Store) -> _Spelled:
        target, value = store.target, self.spell(store.value)
        if type(target) is Attribute and not is_name(target.name):
            return f"setattr({self.spell(target.owner)}, {quote(target.name)}, {value})", _ATOM
        return f"{self.spell(target)} = {value}", 0

    def _dict(self, table: dict[Expr, Expr]) -> _Spelled:
        pairs = (f"{self.spell(key)}: {self.spell(value)}" for key, value in table.items())
        return f"{{{', '.join(pairs)}}}", _ATOM

    def _key(self, key: Expr) -> str:
        key = bare(key)
        if type(key) is tuple and key:
            return ", ".join(map(self._index, key)) + ("," if len(key) == 1 else "")
        return self._index(key)

    def _index(self, index: Expr) -> str:
        if type(index) is not slice:
            return self.spell(index)
        parts = [index.start, index.stop] + ([] if index.step is None else [index.step])
        return ":".join("" if part is None else self.spell(part) for part in parts)


def quote(text: str) -> str:
    """A string literal in double quotes, with every unprintable character escaped."""
    literal = repr(text)
    return f'"{literal[1:-1]}"' if '"' not in text else literal


@lru_cache(maxsize=4096)
def spell_path(path: Path) -> str:
    """
    >>> spell_path(("layer1", 0, "in"))
    'getattr(self.layer1[0], "in")'
    """
    text = "self"
    for step in path:
        text = f"{text}[{step}]" if isinstance(step, int) else _attribute(text, step)
    return text


def _attribute(owner: str, name: str) -> str:
    return f"{owner}.{name}" if is_name(name) else f"getattr({owner}, {quote(name)})"


def _number(number: float) -> _Spelled:
    text = repr(number)
    return text, _UNARY if text.startswith("-") else _NUMBER


def _float(number: float) -> _Spelled:
    if math.isfinite(number):
        return _number(number)
    sign = "-" if math.copysign(1, number) < 0 else ""
    return f'float("{sign}{abs(number)}")', _ATOM


def _complex(number: complex) -> _Spelled:
    if repr(number.real) == "0.0" and 0 < number.imag < math.inf:
        return repr(number), _NUMBER
    return f"complex({_float(number.real)[0]}, {_float(number.imag)[0]})", _ATOM


_LITERALS: dict[type, Callable[[Any], _Spelled]] = {
    type(None): lambda _: ("None", _ATOM),
    type(...): lambda _: ("...", _NUMBER),
    bool: lambda flag: (repr(flag), _ATOM),
    int: _number,
    float: _float,
    complex: _complex,
    str: lambda text: (quote(text), _ATOM),
    bytes: lambda data: (repr(data), _ATOM),
}

"""TorchScript's `str`, `format` and `%`, which write values differently from Python's."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...build import builtin, method
from ...model import Apply, Expr, Global, Helper, Operator

#: Python prints these types as TorchScript does.
_PRINTED_ALIKE = ("int", "str", "bool", "NoneType")

_STR = Helper(
    "script_str",
    '''
    def script_str(value):
        """TorchScript writes 2.0 as "2.", and strings in a container without their quotes."""
        if isinstance(value, float):
            return f"{value:.0f}." if value.is_integer() and abs(value) < 2**63 else f"{value:.17g}"
        if isinstance(value, list):
            return f"[{', '.join(map(script_str, value))}]"
        if isinstance(value, tuple):
            return f"({', '.join(map(script_str, value))}{',' * (len(value) == 1)})"
        if isinstance(value, dict):
            return "{" + ", ".join(": ".join(map(script_str, kv)) for kv in value.items()) + "}"
        return str(value)
    ''',
)
_FORMAT = Helper(
    "script_format",
    '''
    def script_format(template, *values):
        """TorchScript knows only "{}", and leaves other braces alone."""
        first, *rest = template.split("{}")
        return first + "".join(script_str(values[i]) + piece for i, piece in enumerate(rest))
    ''',
    (_STR,),
)
_PERCENT = Helper(
    "script_percent",
    '''
    def script_percent(template, values):
        """`template % values`, with "%s" written as TorchScript writes it."""
        values = list(values) if isinstance(values, tuple) else [values]
        keys = [key for key in re.findall("%(.)", template) if key != "%"]
        return template % tuple(
            script_str(value) if keys[i] == "s" else value for i, value in enumerate(values)
        )
    ''',
    (_STR, Global("re", "import re")),
)


def _as_text(value: Expr, type: str) -> Expr:
    """Something that Python formats as TorchScript formats the value."""
    return value if type in _PRINTED_ALIKE else Apply(_STR, (value,))


def spell_str(args: Sequence[Expr], types: Sequence[str]) -> Expr:
    text = _as_text(args[0], types[0])
    return builtin("str", text) if text is args[0] else text


def spell_format(args: Sequence[Expr], types: Sequence[str]) -> Expr:
    if type(args[0]) is not str:
        return Apply(_FORMAT, tuple(args))
    pieces = (piece.replace("{", "{{").replace("}", "}}") for piece in args[0].split("{}"))
    return method("{}".join(pieces), "format", *map(_as_text, args[1:], types[1:]))


def spell_percent(args: Sequence[Expr], types: Sequence[str]) -> Expr:
    parts = types[1].removeprefix("Tuple[").removesuffix("]").split(", ")
    alike = all(part in _PRINTED_ALIKE for part in parts)
    if alike or (type(args[0]) is str and "s" not in re.findall("%(.)", args[0])):
        return Operator("%", tuple(args))
    return Apply(_PERCENT, tuple(args))

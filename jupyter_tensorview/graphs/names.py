"""Turns any text into a Python name, and keeps names apart."""

from __future__ import annotations

import builtins
import keyword
import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

# IPython adds names of its own to `builtins`; the text must not depend on where it is printed.
BUILTINS = frozenset(dir(builtins)) - {"display", "get_ipython", "_"}
_LONGEST = 48
_WORD_START = re.compile(
    r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})"
    r"|(?<=[a-z]{2}|[A-Za-z]\d)(?=[A-Z]{2})"
)


def is_name(text: str) -> bool:
    """Whether Python reads this text as exactly this name, also inside a class."""
    return (
        text.isidentifier()
        and not keyword.iskeyword(text)
        and (text.isascii() or unicodedata.is_normalized("NFKC", text))
        and not (text.startswith("__") and not text.endswith("__"))
        and text != "__debug__"
    )


def identifier(hint: str) -> str:
    """The nearest name.

    >>> [identifier(hint) for hint in ("x.1", "/block/0", "0", "lambda", "")]
    ['x_1', 'block_0', 'v0', 'lambda_', 'v']
    """
    if is_name(hint) and len(hint) <= _LONGEST:
        return hint
    letters = (c if f"a{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", hint))
    name = re.sub("_+", "_", "".join(letters))[-_LONGEST:].strip("_")
    if not name.isidentifier():
        name = f"v{name}"
    name = unicodedata.normalize("NFKC", name)
    return f"{name}_" if keyword.iskeyword(name) else name


@lru_cache(maxsize=1024)
def snake_case(name: str) -> str:
    """
    >>> [snake_case(name) for name in ("IsNaN", "Qwen2RMSNorm", "GPT2MLP", "LeakyReLU")]
    ['is_nan', 'qwen2_rms_norm', 'gpt2_mlp', 'leaky_relu']
    """
    return _WORD_START.sub("_", name.replace("NaN", "Nan")).lower()


class Namer:
    """Hands out each name once, and never a builtin or a `reserved` one.

    >>> namer = Namer({"torch"})
    >>> [namer.fresh(hint) for hint in ("x", "x", "x_1", "torch", "sum")]
    ['x', 'x_1', 'x_1_1', 'torch_', 'sum_']
    """

    def __init__(self, reserved: Collection[str]) -> None:
        self._reserved = reserved
        self._taken: set[str] = set()
        self._counts: dict[str, int] = {}

    def claim(self, name: str) -> bool:
        """Take exactly this name, if it is free. It may hide a builtin that is not reserved."""
        free = is_name(name) and name not in self._reserved and name not in self._taken
        if free:
            self._taken.add(name)
        return free

    def fresh(self, hint: str) -> str:
        base = identifier(hint)
        name = f"{base}_" if base in BUILTINS or base in self._reserved else base
        stem = base.rstrip("_") or "v"
        while not self.claim(name):
            self._counts[stem] = self._counts.get(stem, 0) + 1
            name = f"{stem}_{self._counts[stem]}"
        return name

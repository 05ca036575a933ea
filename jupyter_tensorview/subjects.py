"""Weak handles on the tensors behind an output, for a front end that wants to see more."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .options import Options


class Subjects:
    """The tensors behind one View, held weakly. The key is "" or the key of a table's row."""

    def __init__(self, tensors: Mapping[str, object]) -> None:
        pass

    def lend(self, options: Options) -> dict[str, Any] | None:
        """Output metadata by which a front end can ask for them, if one can be listening."""
        return None

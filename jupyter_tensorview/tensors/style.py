"""Resolved print options: the framework's own, overridden by those that the user set."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace

import numpy as np

from ..options import Options


@dataclass(frozen=True)
class PrintStyle:
    precision: int
    threshold: int
    edgeitems: int
    linewidth: int
    #: ``None`` lets the values decide.
    sci_mode: bool | None = None

    def under(self, options: Options) -> PrintStyle:
        given = {name: getattr(options, name) for name in self.__dataclass_fields__}
        changes = {name: value for name, value in given.items() if value is not None}
        return replace(self, **changes) if changes else self


#: torch's defaults, which also stand in where no framework's options apply.
DEFAULT_STYLE = PrintStyle(precision=4, threshold=1000, edgeitems=3, linewidth=80)


def numpy_style() -> PrintStyle:
    """numpy's current print options, which jax follows too."""
    own = np.get_printoptions()
    return PrintStyle(
        precision=8 if own["precision"] is None else own["precision"],
        threshold=int(min(own["threshold"], sys.maxsize)),
        edgeitems=own["edgeitems"],
        linewidth=int(min(own["linewidth"], sys.maxsize)),
        sci_mode=False if own["suppress"] else None,
    )

"""Makes a callable of each kind of torch graph."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch

from .sites import Sites


@dataclass(frozen=True)
class Runnable:
    function: Any
    dialect: str
    title: str = ""

    def marked(self, sites: Sites) -> AbstractContextManager[Any]:
        return nullcontext(self.function)


def runnable(obj: Any) -> Runnable:
    return Runnable(obj, "torch")

"""What is wrong with an operand."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..dataflow import Node
from ..matching import Match

CauseKind = Literal["differs", "transposed", "swapped", "reordered", "miswired", "shifted", "early"]


@dataclass(frozen=True)
class Cause:
    kind: CauseKind
    #: The operand, and what the expected run has in its place.
    match: Match
    #: For "swapped" and "miswired", the expected tensor whose values the operand holds. For
    #: "early", the expected value that should have come first.
    holds: Node | None = None

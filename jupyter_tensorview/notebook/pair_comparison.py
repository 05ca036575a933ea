"""The full comparison of one pair of tensors, for a row that the user has opened."""

from __future__ import annotations

import math

from ..comparison.display.layout import lay_out_pair
from ..comparison.tensors import compare_tensors
from ..comparison.tolerance import GivenTolerance
from ..document.payload import Json
from ..options import Options
from ..tensors.live.handles import OutOfReach
from ..tensors.source import Source
from .search import REACH


def compare_pair(actual: Source, expected: Source, path: str, given: GivenTolerance) -> Json:
    if max(math.prod(side.shape) for side in (actual, expected)) > REACH:
        raise OutOfReach("These tensors are too large to compare on a click. Use tv.compare.")
    report = lay_out_pair(compare_tensors(actual, expected, given, Options()), path)
    return {"blocks": [block.to_json() for block in report.blocks]}

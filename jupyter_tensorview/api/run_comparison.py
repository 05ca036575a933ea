"""The result of ``tv.compare`` for two runs."""

from __future__ import annotations

import weakref
from functools import partial

from ..options import Options, get_options
from ..runs.divergence.closeness import AcceptedError
from ..runs.divergence.display import lay_out_run_comparison
from ..runs.divergence.report import compare_kept_runs
from ..runs.divergence.snapshot import RunComparisonSnapshot
from ..tensors.live.handles import OnDemand
from ..view import Capture, View
from .probe import Culprit
from .record import Run, open_if_alive, value_handles


class RunComparison(View):
    """What `compare` found between two runs. It is true if they agree to rounding.

    It keeps neither run alive.
    """

    def __init__(self, capture: Capture[RunComparisonSnapshot], options: Options) -> None:
        super().__init__(capture, options)
        snapshot = capture.snapshot
        #: How many aligned values differ by more than rounding. It is 0 only if the runs agree.
        self.mismatched = snapshot.mismatched
        #: Of the output that differs most, or None if no outputs correspond.
        self.relative_error = snapshot.output_error
        #: The op of the actual run at which they part ways, if an op is to blame.
        self.first_divergence: Culprit | None = None
        if place := snapshot.actual:
            source = f"{place.location.file}:{place.location.line}" if place.location else ""
            self.first_divergence = Culprit(place.op, place.module, source)

    def __bool__(self) -> bool:
        return not self.mismatched


def compare_runs(
    actual: object, expected: object, rtol: float | None, atol: float | None
) -> RunComparison:
    """`rtol` and `atol` widen what counts as rounding."""
    if not (isinstance(actual, Run) and isinstance(expected, Run)):
        names = " with ".join(type(side).__name__ for side in (actual, expected))
        raise TypeError(
            f"cannot compare {names}: give two runs of record(), or pick a value, "
            'as in compare(run["output"], expected)'
        )
    options, tolerance = get_options(), AcceptedError(rtol or 0.0, atol or 0.0)
    compared = compare_kept_runs(actual._kept, expected._kept, tolerance, options)
    handles = value_handles(actual._kept, compared.symbol_values)
    for key, run, opener in zip(
        ("actual", "expected"), (actual, expected), compared.openers, strict=False
    ):
        handles[key] = OnDemand(partial(open_if_alive, weakref.ref(run._kept), opener))
    return RunComparison(Capture(compared.snapshot, lay_out_run_comparison, handles), options)

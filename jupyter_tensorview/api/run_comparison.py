"""The result of ``tv.compare`` for two runs."""

from __future__ import annotations

from ..options import Options, get_options
from ..runs.divergence.closeness import AcceptedError
from ..runs.divergence.display import lay_out_run_comparison
from ..runs.divergence.handles import explorable_values
from ..runs.divergence.report import ComparedRuns, compare_kept_runs
from ..runs.layers.places import Culprit
from ..view import Capture, View
from .record import Run


class RunComparison(View):
    """What `compare` found between two runs. It is true only if all their results agree.

    It keeps neither run alive.
    """

    def __init__(
        self, compared: ComparedRuns, handles: dict[str, object], options: Options
    ) -> None:
        super().__init__(Capture(compared.snapshot, lay_out_run_comparison, handles), options)
        #: How many values differ by more than rounding, or were not compared. 0 only for a match.
        self.mismatched = compared.mismatched
        #: Of the output that differs most, or None if no outputs correspond.
        self.relative_error = compared.output_error
        #: The op at which the runs part ways, if an op is to blame.
        self.first_divergence: Culprit | None = compared.culprit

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
    handles = explorable_values(compared, actual._kept, expected._kept)
    return RunComparison(compared, handles, options)

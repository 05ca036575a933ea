"""`probe`: one call, with the values on the program and the op that made the NaN."""

from __future__ import annotations

from typing import Any

from ..options import Options, get_options
from ..runs.layers.places import Culprit, culprit_at
from ..runs.probe.analysis import Outcome
from ..runs.probe.display.layout import lay_out_probe
from ..runs.probe.origins import ProblemOrigin
from ..runs.recording.calls import UserCall
from ..runs.recording.driver import run_probe
from ..view import Capture, View


def _culprit(origin: ProblemOrigin | None) -> Culprit | None:
    return origin and culprit_at(origin.op, origin.module, origin.site.location)


class Probe(View):
    """What one call did. Of the call's tensors, it keeps only `output` and what `error` holds."""

    def __init__(
        self, outcome: Outcome, options: Options, capture: Capture[Any] | None = None
    ) -> None:
        super().__init__(capture or Capture(outcome.snapshot, lay_out_probe), options)
        #: What the call returned, or None if it raised.
        self.output: Any = outcome.output
        self.error: Exception | None = outcome.error
        #: What the headline blames, or None for a healthy run.
        self.culprit = _culprit(outcome.verdict.culprit)
        #: The first NaN, even if it is harmless.
        self.first_nan = _culprit(outcome.verdict.nan)
        #: A mask's inf counts only if it reaches the output or turns into NaN.
        self.first_inf = _culprit(outcome.verdict.inf)


def probe(function: Any, /, *args: Any, backward: bool = False, **kwargs: Any) -> Probe:
    """Calls a torch or jax function, module or graph once, and shows each op with its values.

    Args:
        function: A torch or jax function, a module, or a graph (fx, `ExportedProgram`,
            TorchScript, jaxpr or ONNX).
        *args: Its positional arguments.
        backward: Whether to run the backward pass of its scalar output too. That leaves every
            `.grad` as it was.
        **kwargs: Its keyword arguments.

    Returns:
        A `Probe`, which displays itself and has `.output`, `.error`, `.culprit`, `.first_nan`
        and `.first_inf`. An exception that the call raises is kept in `.error`.

    Raises:
        TypeError: If `function` is neither callable nor a graph.
        ValueError: With `backward`, if the output is not a scalar that can be differentiated.

    >>> import torch
    >>> result = probe(lambda x: (x - 2).log().sum(), torch.arange(4.0))
    >>> result.culprit.op
    'log'
    >>> result.output
    tensor(nan)
    """
    if not isinstance(backward, bool):
        raise TypeError(f"backward must be True or False, not {backward!r:.80}")
    options = get_options()
    return Probe(run_probe(UserCall(function, args, kwargs, backward), options), options)

"""`probe`: one call, with its layers, their ops, and the op that made the NaN."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from ..options import Options, get_options
from ..runs.layers.display import lay_out_layers
from ..runs.layers.model import Layer, LayerNode, layers_by_path
from ..runs.layers.places import Culprit, culprit_at
from ..runs.probe.analysis import Outcome
from ..runs.probe.display.layout import ProbeTree, lay_out_probe
from ..runs.probe.display.listing import KeptValues
from ..runs.probe.origins import ProblemOrigin
from ..runs.recording.driver import run_probe
from ..runs.values.keys import nearest_keys
from ..view import Capture, View
from .user_call import user_call


def _culprit(origin: ProblemOrigin | None) -> Culprit | None:
    return culprit_at(origin.op, origin.module, origin.site.location) if origin else None


class Layers(View, Mapping[str, Layer]):
    """The figures of each module that ran, by its path. ``""`` is the whole."""

    def __init__(self, root: LayerNode, options: Options) -> None:
        super().__init__(Capture(root, lay_out_layers), options)
        self._layers = layers_by_path(root)

    def __getitem__(self, path: str) -> Layer:
        if path not in self._layers:
            near = " or ".join(map(repr, nearest_keys(str(path), list(self._layers))))
            hint = f": did you mean {near}?" if near else ""
            raise KeyError(f"no module {path!r:.200} was called in this run{hint}")
        return self._layers[path]

    def __contains__(self, path: object) -> bool:
        return path in self._layers

    def __iter__(self) -> Iterator[str]:
        return iter(self._layers)

    def __len__(self) -> int:
        return len(self._layers)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self._layers)


class Probe(View):
    """What one call did. Of the call's tensors, it keeps only `output` and what `error` holds."""

    def __init__(self, outcome: Outcome, options: Options, kept: KeptValues | None = None) -> None:
        self._tree = ProbeTree(outcome.snapshot, kept)
        super().__init__(Capture(self._tree, lay_out_probe, {"parts": self._tree}), options)
        #: What the call returned, or None if it raised.
        self.output: Any = outcome.output
        self.error: Exception | None = outcome.error
        #: What the headline blames, or None for a healthy run.
        self.culprit = _culprit(outcome.verdict.culprit)
        #: The first NaN, even if it is harmless.
        self.first_nan = _culprit(outcome.verdict.nan)
        #: A mask's inf counts only if it reaches the output or turns into NaN.
        self.first_inf = _culprit(outcome.verdict.inf)

    @cached_property
    def layers(self) -> Layers:
        """Each module's ``.shape``, ``.parameters``, ``.flops``, ``.bytes`` and ``.seconds``."""
        return Layers(self._tree.program.layers, self._options)


def probe(function: Any, /, *args: Any, backward: bool = False, **kwargs: Any) -> Probe:
    """Calls a torch or jax function, module or graph once, and shows its layers and their ops.

    Args:
        function: A torch or jax function, a module, or a graph (fx, `ExportedProgram`,
            TorchScript, jaxpr or ONNX). An ONNX model may be a path, an `InferenceSession`, an
            `ONNXProgram` or a loaded file.
        *args: Its positional arguments.
        backward: Whether to run the backward pass of its scalar output too. That leaves every
            `.grad` as it was.
        **kwargs: Its keyword arguments.

    Returns:
        A `Probe`, which displays itself and has `.output`, `.error`, `.layers`, `.culprit`,
        `.first_nan` and `.first_inf`. An exception that the call raises is kept in `.error`.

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
    options = get_options()
    return Probe(run_probe(user_call(function, args, kwargs, backward), options), options)

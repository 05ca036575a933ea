"""`record`: a probe that keeps its values."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

from ..options import Options, get_options
from ..runs.events import ValueState
from ..runs.probe.analysis import Outcome
from ..runs.probe.display.listing import KeptValues
from ..runs.recording.calls import UserCall
from ..runs.recording.driver import run_probe
from ..runs.recording.values import to_framework, to_host
from ..runs.values.keeper import ValueKeeper
from ..runs.values.keys import keys_of, matching_keys, nearest_keys, respelled
from ..runs.values.model import KeptRun
from ..runs.values.saving import save_run
from .probe import Probe
from .user_call import user_call


class Run(Probe):
    """A probe with a copy of every value: ``run["h.3.attn"]``, ``run.keys()``."""

    def __init__(
        self, kept: KeptRun, outcome: Outcome, numbers: Mapping[ValueState, int], options: Options
    ) -> None:
        """`numbers` gives the index in `kept.values` of each state of the outcome."""
        self._kept = kept
        shown = {
            value: numbers[state] for state, value in outcome.values.items() if state in numbers
        }
        super().__init__(outcome, options, KeptValues(kept, shown))

    @cached_property
    def _values(self) -> dict[str, tuple[int, ...]]:
        return keys_of(self._kept)

    def __getitem__(self, key: str) -> Any:
        """A copy of a value as it was then, or a tuple of them for a module that ran repeatedly.

        A key with ``*``, which stands for any text within one part of a path, gives a dict of all
        the values that match: ``run["h.*.mlp"]``.

        Raises:
            KeyError: If there is no such key. The message suggests near ones.
            LookupError: If the value could not be kept. The message says why.
        """
        found = self._keys_for(key)
        if not found:
            near = nearest_keys(str(key), list(self._values))
            hint = f"did you mean {' or '.join(map(repr, near))}?" if near else "see .keys()"
            note = self._tree.attention_note() if "softmax" in str(key) else ""
            raise KeyError(f"this run has no value {key!r:.200}: {hint} {note}".rstrip())
        if "*" in key and key not in self._values:
            return {each: self[each] for each in found}
        tensors = tuple(to_framework(self._kept, value) for value in self._values[found[0]])
        return tensors[0] if len(tensors) == 1 else tensors

    def _keys_for(self, key: object) -> list[str]:
        if not isinstance(key, str):
            return []
        return [key] if key in self._values else matching_keys(respelled(key), self._values)

    def keys(self) -> list[str]:
        """The modules by path, then the arguments, outputs, ops, weights and gradients."""
        return list(self._values)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the run, with its values and weights, as one safetensors file for `load`.

        Of any other tensor of the caller's, such as a dataset, only what the call read is written.

        Args:
            path: The file to write. A saved run there is replaced in one step. A path that ends
                in ``.html`` gets the display instead, as from any view.

        Raises:
            FileExistsError: The file holds something other than a saved run.
            OSError: The file cannot be written.
        """
        target = Path(path).expanduser()
        if target.suffix.lower() in (".html", ".htm"):
            super().save(target)
        else:
            save_run(self._kept, target)

    def __contains__(self, key: object) -> bool:
        return bool(self._keys_for(key))

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def _ipython_key_completions_(self) -> list[str]:
        return self.keys()


def record(function: Any, /, *args: Any, backward: bool = False, **kwargs: Any) -> Run:
    """Calls a function, module or graph once, as `probe` does, and keeps a copy of every value.

    The first gibibyte of values is kept in memory, and the rest in a temporary file.

    Args:
        function: A torch or jax function, a module, or a graph (fx, `ExportedProgram`,
            TorchScript, jaxpr or ONNX). An ONNX model may be a path, an `InferenceSession`, an
            `ONNXProgram` or a loaded file.
        *args: Its positional arguments.
        backward: Whether to run and record the backward pass of its scalar output too.
        **kwargs: Its keyword arguments.

    Returns:
        A `Run`: a probe that also has ``run[key]``, ``run.keys()`` and ``run.save(path)``.
        `compare` finds where two runs part ways.

    Raises:
        TypeError: If `function` is neither callable nor a graph.
        ValueError: With `backward`, if the output is not a scalar that can be differentiated.

    >>> import torch
    >>> run = record(lambda x: (x - 2).relu_(), torch.arange(4.0))
    >>> run["sub"]
    tensor([-2., -1.,  0.,  1.])
    """
    return record_call(user_call(function, args, kwargs, backward))


def record_call(call: UserCall) -> Run:
    options = get_options()
    with closing(ValueKeeper(to_host)) as keeper:
        outcome = run_probe(call, options, [keeper])
        kept = keeper.finish(outcome.facts, _framework_of(outcome.facts.dialect))
    return Run(kept, outcome, keeper.numbers, options)


def _framework_of(dialect: str) -> str:
    name = dialect.lower()
    return "jax" if name.startswith("jax") else "torch" if name.startswith("torch") else "numpy"

"""Opens a run that `Run.save` wrote."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from ..files.access import UnreadableFile
from ..options import get_options
from ..runs.events import EventStream
from ..runs.facts import CallFacts
from ..runs.probe.analysis import analyze_run
from ..runs.recording.values import to_framework, to_host
from ..runs.values.loading import InvalidRun, read_run
from ..runs.values.replay import Replay
from ..runs.values.saving import METADATA_KEY
from ..runs.values.store import BlockStore
from ..tensors.source import Array
from .record import Run


def load_run(contents: Any, path: Path) -> Run:
    """The run in a safetensors file. Its values are copied, so the file may change afterwards."""
    try:
        kept = read_run(str(contents.metadata[METADATA_KEY]), partial(_read_blocks, contents))
    except InvalidRun as error:
        raise UnreadableFile(path, str(error)) from None
    replay, options = Replay(kept, reads_values=True), get_options()

    def emit(events: EventStream) -> tuple[Any, Exception | None, CallFacts]:
        is_kept = all(kept.is_small_enough_to_copy(value) for _, value in kept.returned())
        outputs = tuple(to_framework(kept, value) for _, value in kept.returned() if is_kept)
        error = kept.error and RuntimeError(": ".join(kept.error))
        return outputs[0] if len(outputs) == 1 else outputs or None, error, replay.emit(events)

    outcome = analyze_run(emit, options, keeps_all_ops=True)
    return Run(kept, outcome, replay.numbers(), options)


def _read_blocks(contents: Any, names: Sequence[str]) -> list[Array]:
    if len(set(names)) < len(names):
        raise ValueError("a tensor is listed twice")
    with closing(BlockStore()) as store:
        for name in names:
            host = to_host(contents.entries[name])
            if isinstance(host, str):
                raise ValueError(f"{name!r} cannot be read: {host}")
            store.add(host.array)
        return store.finish()

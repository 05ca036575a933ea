"""Keeps the values of a comparison explorable when its runs were only temporaries."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from functools import partial

from ...tensors.accelerator import Transfers
from ...tensors.live.copies import MOST_BYTES_PER_CALL, OperandCopies
from ...tensors.live.handles import OnDemand, listening
from ...tensors.source import ArraySource, Source
from ..values.model import KeptRun
from ..values.replay import open_value
from .report import ComparedRuns

_Opener = Callable[[KeptRun], Source]
#: As many as anyone would click on, of a run that may have millions.
_MOST_COPIED_VALUES = 2000


def explorable_values(
    compared: ComparedRuns, actual: KeptRun, expected: KeptRun
) -> dict[str, object]:
    """What a front end may open, by its key. Neither run is kept alive.

    The two values of the headline are copied, and then those nearest to the blamed op, as far as
    the budget for the operands of a call goes.
    """
    if not listening.is_set():
        return {}
    program, copies = compared.snapshot.program, OperandCopies()
    handles: dict[str, object] = {"parts": program} if program else {}
    named = zip(("actual", "expected"), (actual, expected), compared.openers, strict=False)
    for key, run, opener in named:
        handles[key] = _handle(key, run, opener, copies)
    for value in _nearest_values(actual, program.blamed if program else None, copies):
        handles[str(value)] = _handle(str(value), actual, partial(open_value, value=value), copies)
    copies.make_room()
    return handles


def _nearest_values(run: KeptRun, blamed: int | None, copies: OperandCopies) -> Iterator[int]:
    """Those that there is room for. With no op to blame, the nearest to the end."""
    centre = len(run.ops) if blamed is None else blamed
    ops = (run.ops[at] for at in sorted(range(len(run.ops)), key=lambda at: abs(at - centre)))
    values = (value for op in ops for value in (*op.outputs, *op.inputs))
    for value in [*dict.fromkeys(values)][:_MOST_COPIED_VALUES]:
        is_small = copies.nbytes + run.values[value].size < MOST_BYTES_PER_CALL
        if is_small and run.is_small_enough_to_copy(value):
            yield value


def _handle(key: str, run: KeptRun, opener: _Opener, copies: OperandCopies) -> OnDemand:
    source = opener(run)
    if not source.shape:  # a loss, which needs no budget
        scalar = ArraySource(source.metadata, source.read(()).copy())
        return OnDemand(lambda: scalar)
    copies.start_adding(key, source, Transfers())()
    return OnDemand(partial(_open, key, weakref.ref(run), opener, copies))


def _open(
    key: str, run: weakref.ref[KeptRun], opener: _Opener, copies: OperandCopies
) -> Source | None:
    alive = run()
    return copies.get(key) if alive is None else opener(alive)

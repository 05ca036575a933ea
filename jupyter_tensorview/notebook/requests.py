"""Validates and answers a front end's requests. No part of a request is evaluated."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..api.live_output import latest_bundle
from ..comparison.display.layout import lay_out_pair
from ..comparison.tensors import compare_tensors
from ..document.payload import Json, present, without_surrogates
from ..options import Options, without_axes
from ..tensors.analysis import analyze
from ..tensors.display.digits_layout import lay_out_block
from ..tensors.display.tensor_layout import MOST_CELLS, lay_out_tensor
from ..tensors.display.tensor_payload import digits_payload, tensor_payload
from ..tensors.floating import allowing_underflow
from ..tensors.live.handles import OutOfReach, look_up
from ..tensors.metadata import Metadata, labelled
from ..tensors.pictures.picture_layout import lay_out_overview
from ..tensors.pictures.picture_payload import figure_payload
from ..tensors.scan.blocks import Window
from ..tensors.slicing import parse_slice, resolved
from ..tensors.snapshot import take_snapshot
from ..tensors.source import Block, Index, Source, whole
from ..tensors.tiling import Tiling
from .search import REACH, Found, find_in, find_next, find_worst_error, most_notable

#: The most values in a window of digits, and the most cells along a map, by its number of axes.
_MOST_DIGITS = 1024
_MAP_SIDES = {1: 320, 2: 132}


class _InvalidRequest(Exception):
    """The request is wrong. The message is for the user."""


@dataclass(frozen=True)
class _Request:
    fields: dict[str, Any]
    source: Source
    options: Options

    @property
    def metadata(self) -> Metadata:
        return labelled(self.source.metadata, self.options)

    def dense(self) -> Source:
        """The tensor, if blocks of it can be read at once."""
        source = self.source
        if source.residence == "lazy":
            raise OutOfReach("Exploring a lazy array would compute it.")
        if source.unavailable:
            raise OutOfReach(f"There are no values to explore: {source.unavailable}.")
        if source.packed() or not (source.metadata.size and source.shape):
            raise OutOfReach("Only a dense tensor with values can be explored.")
        return source

    def numeric(self) -> Source:
        if self.source.metadata.kind == "other":
            raise _InvalidRequest("These values are not numbers.")
        return self.dense()

    def index(self, name: str) -> Index:
        shape = self.dense().shape
        index = _integers(self.fields.get(name), name)
        if len(index) != len(shape) or not all(map(int.__lt__, index, shape)):
            raise _InvalidRequest(f"{name}: not an index in shape {shape}")
        return index

    def block(self, name: str) -> Block:
        shape, runs = self.dense().shape, self.fields.get(name)
        bounds = [_integers(run, name) for run in runs] if isinstance(runs, list) else []
        if len(bounds) != len(shape) or not all(
            len(run) == 2 and run[0] < run[1] <= length
            for run, length in zip(bounds, shape, strict=True)
        ):
            raise _InvalidRequest(f"{name}: not a block of shape {shape}")
        return tuple(slice(*run) for run in bounds)


def answer(fields: Any) -> Json:
    """The reply to a request: a result, or an error that is `final` if no request can succeed."""
    try:
        if isinstance(fields, dict) and fields.get("ask") == "latest":
            return without_surrogates({"result": latest_bundle(_text(fields, "token"))})
        with allowing_underflow():
            ask = _choice(fields, "ask", [*_ANSWERS, "part"])
            reply = {"result": _part(fields) if ask == "part" else _ANSWERS[ask](_opened(fields))}
    except (OutOfReach, _InvalidRequest) as refusal:
        return without_surrogates({"error": str(refusal), "final": isinstance(refusal, OutOfReach)})
    return without_surrogates(reply)


def _opened(fields: dict[str, Any]) -> _Request:
    handles, options = look_up(_text(fields, "token"))
    key = _text(fields, "key")
    if key:
        options = replace(without_axes(options), image=None)
    return _Request(fields, handles.open(key), options)


def _part(fields: dict[str, Any]) -> Json:
    """Rows or blocks that the output left out. With `text`, the rows that a search finds."""
    handles, _ = look_up(_text(fields, "token"))
    part = handles.part(_text(fields, "key"), _text({"text": "", **fields}, "text"))
    if part is None:
        raise _InvalidRequest("key: this output has no such part")
    return part


def _text(fields: Any, name: str) -> str:
    value = fields.get(name) if isinstance(fields, dict) else None
    if not isinstance(value, str):
        raise _InvalidRequest(f"{name}: expected a string")
    return value


def _choice(fields: Any, name: str, choices: Collection[str]) -> str:
    chosen = _text(fields, name)
    if chosen not in choices:
        raise _InvalidRequest(f"{name}: expected one of {', '.join(choices)}")
    return chosen


def _integers(items: Any, name: str) -> Index:
    if not (isinstance(items, list) and all(type(item) is int and item >= 0 for item in items)):
        raise _InvalidRequest(f"{name}: expected whole numbers that are not negative")
    return tuple(items)


def _tensor(request: _Request) -> Json:
    """The whole display of a tensor. With a threshold, its digits at that threshold instead."""
    # Never "exact", which could start a computation that the user has not asked for.
    options = replace(request.options, stats="off" if request.options.stats == "off" else "auto")
    threshold = request.fields.get("threshold")
    if threshold is not None:
        least = min(*_integers([threshold], "threshold"), MOST_CELLS)
        options = replace(options, threshold=least, stats="off")
    snapshot = take_snapshot(request.source, options)
    document = lay_out_tensor(snapshot, options)
    if not document.rich().fits_browser or (snapshot.elided and (threshold or 0) > MOST_CELLS):
        raise _InvalidRequest(
            f"At most {MOST_CELLS:,} values are shown at once. Explore to see the rest."
        )
    return tensor_payload(document)


def _place(request: _Request) -> Json:
    """The digits of a `window`, the map of a `view`, or both."""
    fields = request.fields
    return present(
        digits="window" in fields and _digits(request), map="view" in fields and _map(request)
    )


def _digits(request: _Request) -> Json:
    source, block = request.source, request.block("window")
    if math.prod(part.stop - part.start for part in block) > _MOST_DIGITS:
        raise _InvalidRequest(f"window: more than {_MOST_DIGITS:,} values")
    style = source.print_style().under(request.options)
    return digits_payload(lay_out_block(source.read(block), block, request.metadata, style))


def _map(request: _Request) -> Json:
    window = Window(request.numeric(), request.block("view"))
    shape, axes = window.shape, _integers(request.fields.get("axes"), "axes")
    if len(axes) not in _MAP_SIDES or len(set(axes)) < len(axes) or max(axes) >= len(shape):
        raise _InvalidRequest(f"axes: expected one or two of the {len(shape)} axes")
    sides = [_MAP_SIDES[len(axes)] if axis in axes else 1 for axis in range(len(shape))]
    steps = tuple(-(-length // side) for length, side in zip(shape, sides, strict=True))
    tiling = Tiling(shape, steps, axes[0] if len(axes) == 2 else None, axes[-1])
    named = replace(window.metadata, axis_names=request.metadata.axis_names)
    analysis = analyze(window, tiling=tiling, bins=0, scale=request.options.scale)
    figure = lay_out_overview(analysis, named)
    assert figure is not None  # a tiling always gives an overview
    return figure_payload(figure, math.inf)


def _next_match(test: Callable[[Any], Any], request: _Request) -> Found:
    after = request.index("after") if "after" in request.fields else None
    return find_next(request.numeric(), test, after)


def _from_statistics(pick: Callable[[Any], Index | None], request: _Request) -> Found:
    source = request.numeric()
    block = request.block("within") if "within" in request.fields else whole(source.shape)
    return find_in(source, block, pick)


def _against(request: _Request) -> _Request:
    return _opened({**request.fields, "key": _text(request.fields, "against")})


def _comparison(request: _Request) -> Json:
    """The whole comparison with the tensor whose key is `against`."""
    fields = request.fields
    given = _tolerance(fields, "rtol"), _tolerance(fields, "atol")
    actual, expected = request.dense(), _against(request).dense()
    if max(math.prod(actual.shape), math.prod(expected.shape)) > REACH:
        raise OutOfReach("These tensors are too large to compare on a click. Use tv.compare.")
    pair = compare_tensors(actual, expected, given, Options())
    report = lay_out_pair(pair, fields["key"].removeprefix("actual:"))
    return {"blocks": [block.to_json() for block in report.blocks]}


def _tolerance(fields: dict[str, Any], name: str) -> float | None:
    value = fields.get(name)
    if value is not None and not (type(value) in (int, float) and 0 <= value < math.inf):
        raise _InvalidRequest(f"{name}: expected a finite number that is not negative")
    return value


def _worst_error(request: _Request) -> Found:
    """Where a block differs most from the same block of the tensor whose key is `against`."""
    other = _against(request)
    if other.numeric().shape != request.numeric().shape:
        raise _InvalidRequest("against: the two tensors differ in shape")
    return find_worst_error(request.source, other.source, request.block("within"))


_SEARCHES: dict[str, Callable[[_Request], Found]] = {
    "error": _worst_error,
    "NaN": partial(_next_match, np.isnan),
    "inf": partial(_next_match, np.isinf),
    "min": partial(_from_statistics, lambda statistics: statistics.low_at),
    "max": partial(_from_statistics, lambda statistics: statistics.high_at),
    "striking": partial(_from_statistics, most_notable),
}


def _find(request: _Request) -> Json:
    found = _SEARCHES[_choice(request.fields, "what", _SEARCHES)](request)
    return {"index": found.index and list(found.index), "exact": found.exact}


def _locate(request: _Request) -> Json:
    """The block that a typed index or slice stands for."""
    try:
        items = resolved(parse_slice(_text(request.fields, "text")), request.dense().shape)
    except ValueError as error:
        raise _InvalidRequest(str(error)) from None
    runs = [range(item, item + 1) if isinstance(item, int) else item for item in items]
    if not all(runs):
        raise _InvalidRequest("slice: it selects no value")
    if any(run.step != 1 for run in runs):
        raise _InvalidRequest("slice: the map shows neighbours, so it takes no step")
    return {"block": [[run.start, run.stop] for run in runs]}


_ANSWERS = {
    "tensor": _tensor,
    "place": _place,
    "find": _find,
    "locate": _locate,
    "comparison": _comparison,
}

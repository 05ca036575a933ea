"""A tensor as data for the interactive view. ``schema/tensor.json`` describes it."""

from __future__ import annotations

import base64

from ...document.line import line_payload
from ...document.payload import Json, present
from ..excerpt import BUDGET
from ..pictures.picture_payload import ROOM, figure_payload, histogram_payload
from .document import DigitsAxis, DigitsDocument, Figures, TensorDocument
from .tensor_layout import LARGEST_COUNT

_MOST_CELL_BYTES = 30_000
#: More floats or bools than this are saved packed, from which the renderer writes them.
_MOST_AS_TEXT = 128


def to_payload(document: TensorDocument) -> Json | None:
    """``None`` where the static output is all there is to show."""
    rich = document.rich()
    cells = rich.digits.cells if rich.digits else []
    # Long cells are in the bundle twice already. Only a raised threshold excuses a third copy.
    is_wordy = len(cells) <= BUDGET and len("".join(cells).encode()) > _MOST_CELL_BYTES
    is_shown = rich.fits_browser and (document.in_row or not is_wordy)
    return tensor_payload(document, saved=not document.in_row) if is_shown else None


def tensor_payload(document: TensorDocument, *, saved: bool = False) -> Json:
    """Of a document that fits a browser. A `saved` payload holds many floats as bytes."""
    rich = document.rich()
    parts = [
        {"label": label, "tensor": tensor_payload(part, saved=saved)}
        for label, part in document.parts
    ]
    return {"details": rich.details} | present(
        title=line_payload((*rich.metadata, " ", *rich.alarms) if rich.alarms else rich.metadata),
        beside=rich.title_beside_digits,
        kind=rich.kind,
        shape=list(rich.shape or ()),
        names=list(rich.axis_names),
        notes=list(rich.notes),
        statistics=list(map(line_payload, rich.statistics)),
        excerpt=rich.digits and _excerpt(rich.all_digits or rich.digits, saved),
        constant=line_payload(rich.constant),
        taken=[_taken(item, length) for item, length in rich.taken],
        **_figures(rich.figures()),
        opens=rich.opens != ("digits",) and not rich.constant and list(rich.opens),
        parts=parts,
        trailer=rich.trailer,
    )


def digits_payload(digits: DigitsDocument) -> Json:
    floats = [present(**vars(part)) for part in digits.floats()]
    return {"axes": list(map(_axis, digits.axes)), "cells": digits.cells, **present(floats=floats)}


def _packed_digits(digits: DigitsDocument) -> Json:
    """Many floats as their bytes, and many bools as a character each."""
    values = digits.real_values
    if len(digits.padded) > _MOST_AS_TEXT and digits.kind == "bool" and not any(digits.tones):
        bits = "".join("1" if cell == "True" else "0" for cell in digits.cells)
        return {"axes": list(map(_axis, digits.axes)), "cells": bits}
    if len(digits.padded) <= _MOST_AS_TEXT or values is None:
        return digits_payload(digits)
    (floats,) = digits.floats()
    written = values.astype("<f8" if floats.bits == 64 else "<f4").tobytes()
    return {
        "axes": list(map(_axis, digits.axes)),
        "cells": base64.b64encode(written).decode(),
        "floats": [present(**vars(floats)) | {"values": []}],
        "precision": digits.style.precision,
    }


def _figures(figures: Figures) -> Json:
    # The heat map of an image is a second choice, so it gets less room.
    room = ROOM / 3 if figures.image else ROOM
    return {
        "picture": figures.heat_map and figure_payload(figures.heat_map, room),
        "image": figures.image and figure_payload(figures.image),
        "histogram": figures.histogram and histogram_payload(figures.histogram),
    }


def _excerpt(digits: DigitsDocument, saved: bool) -> Json:
    return {
        "digits": _packed_digits(digits) if saved else digits_payload(digits),
        "lengths": [axis.length for axis in digits.axes],
        "precision": digits.style.precision,
        "threshold": min(digits.style.threshold, LARGEST_COUNT),
        "edgeitems": min(digits.style.edgeitems, LARGEST_COUNT),
        **present(entries=list(map(list, digits.entries or ())), nothing=digits.nothing),
    }


def _taken(item: int | range, length: int) -> Json:
    if isinstance(item, int):
        return {"start": item, "length": length}
    return {"start": max(item.start, 0), "step": item.step, "length": length}


def _axis(axis: DigitsAxis) -> Json:
    runs: list[list[int]] = []
    for at in axis.positions:
        if runs and runs[-1][1] == at:
            runs[-1][1] += 1
        else:
            runs.append([at, at + 1])
    return {"runs": runs, **present(ticks=list(axis.ticks or ()))}

"""A tensor as data for the interactive view. ``schema/tensor.json`` describes it."""

from __future__ import annotations

from ...tensors.excerpt import BUDGET
from ..line import line_payload
from ..payload import Json, present
from ..pictures.payload import ROOM, figure_payload, histogram_payload
from .document import DigitsAxis, DigitsDocument, Figures, TensorDocument
from .layout import LARGEST_COUNT

_MOST_CELL_BYTES = 30_000


def to_payload(document: TensorDocument) -> Json | None:
    """``None`` where the static output is all there is to show."""
    rich = document.rich()
    cells = rich.digits.cells if rich.digits else []
    # Long cells are in the bundle twice already. Only a raised threshold excuses a third copy.
    is_wordy = len(cells) <= BUDGET and len("".join(cells).encode()) > _MOST_CELL_BYTES
    return tensor_payload(document) if rich.fits_browser and not is_wordy else None


def tensor_payload(document: TensorDocument) -> Json:
    """Of a document that fits a browser."""
    rich = document.rich()
    return present(
        title=line_payload(rich.title),
        kind=rich.kind,
        shape=list(rich.shape or ()),
        names=list(rich.axis_names),
        notes=list(rich.notes),
        statistics=list(map(line_payload, rich.statistics)),
        excerpt=rich.digits and _excerpt(rich.digits),
        **_figures(rich.figures()),
        opens=rich.opens != ("digits",) and list(rich.opens),
        parts=[{"label": label, "tensor": tensor_payload(part)} for label, part in document.parts],
        trailer=rich.trailer,
        trailers=rich.trailers,
    )


def digits_payload(digits: DigitsDocument) -> Json:
    floats = [present(**vars(part)) for part in digits.floats()]
    return {"axes": list(map(_axis, digits.axes)), "cells": digits.cells, **present(floats=floats)}


def _figures(figures: Figures) -> Json:
    # The heat map of an image is a second choice, so it gets less room.
    room = ROOM / 3 if figures.image else ROOM
    return {
        "picture": figures.heat_map and figure_payload(figures.heat_map, room),
        "image": figures.image and figure_payload(figures.image),
        "histogram": figures.histogram and histogram_payload(figures.histogram),
    }


def _excerpt(digits: DigitsDocument) -> Json:
    return {
        "digits": digits_payload(digits),
        "lengths": [axis.length for axis in digits.axes],
        "precision": digits.style.precision,
        "threshold": min(digits.style.threshold, LARGEST_COUNT),
        "edgeitems": min(digits.style.edgeitems, LARGEST_COUNT),
        **present(entries=list(map(list, digits.entries or ())), nothing=digits.nothing),
    }


def _axis(axis: DigitsAxis) -> Json:
    runs: list[list[int]] = []
    for at in axis.positions:
        if runs and runs[-1][1] == at:
            runs[-1][1] += 1
        else:
            runs.append([at, at + 1])
    return {"runs": runs, **present(ticks=list(axis.ticks or ()))}

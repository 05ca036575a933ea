"""View: picks the adapter for an object, and offers the display hooks."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from .adapters.graphs import is_graph, snapshot_graph
from .adapters.registry import source_of
from .options import Options, changed, get_options
from .subjects import Subjects

if TYPE_CHECKING:
    from .tensors.slicing import Selection

PAYLOAD_TYPE = "application/vnd.tensorview.v1+json"

Bundle = dict[str, Any]


class NotViewable(TypeError):
    pass


@dataclass(frozen=True)
class Capture:
    """What was read from an object, once."""

    #: The package under `render` that can show the snapshot.
    kind: str
    snapshot: Any
    #: The tensors that a front end may explore, by the key it knows them by.
    tensors: Mapping[str, object] = field(default_factory=dict)


class View:
    """A display of an object as it was when `view` was called. It keeps no tensor alive."""

    def __init__(self, capture: Capture, options: Options) -> None:
        self._kind = capture.kind
        self._snapshot = capture.snapshot
        self._subjects = Subjects(capture.tensors)
        self._options = options

    def __repr__(self) -> str:
        return self._render("text")

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        write_lines(printer, repr(self))

    def _repr_html_(self) -> str:
        return self._render("html")

    def _repr_mimebundle_(
        self, include: Container[str] | None = None, exclude: Container[str] | None = None
    ) -> Bundle | tuple[Bundle, Bundle]:
        renderers: dict[str, Callable[[], Any]] = {
            "text/plain": self.__repr__,
            "text/html": self._repr_html_,
            PAYLOAD_TYPE: self._payload,
        }
        rendered = {
            mime: render()
            for mime, render in renderers.items()
            if (not include or mime in include) and not (exclude and mime in exclude)
        }
        data = {mime: value for mime, value in rendered.items() if value is not None}
        handle = self._subjects.lend(self._options) if PAYLOAD_TYPE in data else None
        return data if handle is None else (data, {PAYLOAD_TYPE: handle})

    def _render(self, form: str) -> str:
        renderer = import_module(f"{__package__}.render.{self._kind}.{form}")
        with allowing_underflow():
            return str(getattr(renderer, f"to_{form}")(self._snapshot, self._options))

    def _payload(self) -> Bundle | None:
        from .render.payload import to_payload

        with allowing_underflow():
            return to_payload(self._kind, self._snapshot, self._options)


def allowing_underflow() -> AbstractContextManager[object]:
    """numpy's default, which scaling a tiny value relies on, and `np.seterr` may have changed."""
    return np.errstate(under="ignore")


def view(obj: object, **options: Any) -> View:
    """A display of a tensor, a graph or a collection of tensors.

    >>> import numpy as np
    >>> view(np.eye(2) / 3, precision=2)
    array([[0.33, 0.  ],
           [0.  , 0.33]])
    [ numpy float64{2,2} ]
    """
    return required_view(obj, options_for(obj, options))


def options_for(obj: object, changes: Mapping[str, Any]) -> Options:
    return changed(obj._options if isinstance(obj, View) else get_options(), changes)


def required_view(obj: object, options: Options, selection: Selection = ()) -> View:
    shown = _view(obj, options, selection=selection)
    if shown is None:
        raise NotViewable(
            f"cannot view a {type(obj).__name__}: expected a tensor, a graph, or a collection "
            "that holds tensors (register_adapter adds a tensor type)"
        )
    return shown


def view_of(obj: object, changes: Mapping[str, Any], *, pictures: bool = True) -> View | None:
    """The view of an object that is ours to show. Text alone needs no `pictures`."""
    return _view(obj, options_for(obj, changes), pictures=pictures)


def _view(
    obj: object, options: Options, *, pictures: bool = True, selection: Selection = ()
) -> View | None:
    if selection:
        return View(_capture_slice(obj, options, selection), options)
    if isinstance(obj, View):
        again = View(Capture(obj._kind, obj._snapshot), options)
        again._subjects = obj._subjects
        return again
    captured = capture(obj, options, pictures=pictures, patient=True)
    return None if captured is None else View(captured, options)


def capture(obj: object, options: Options, *, pictures: bool, patient: bool) -> Capture | None:
    """Reads an object. Only an object that was asked for by name gets a `patient` search."""
    with allowing_underflow():
        source = source_of(obj)
        if source is not None:
            from .tensors.snapshot import take_snapshot, take_unasked_snapshot

            take = take_snapshot if patient else take_unasked_snapshot
            return Capture("tensor", take(source, options, pictures=pictures), {"": obj})
        if is_graph(obj):
            return Capture("graph", snapshot_graph(obj, options))
        from .adapters.collections import snapshot_collection

        found = snapshot_collection(obj, options, pictures=pictures, patient=patient)
        return None if found is None else Capture("collection", *found)


def _capture_slice(obj: object, options: Options, selection: Selection) -> Capture:
    from .tensors.snapshot import take_sliced_snapshot

    source = source_of(obj)
    if source is None:
        raise ValueError(f"slice: only a tensor can be sliced, not a {type(obj).__name__}")
    with allowing_underflow():
        return Capture("tensor", take_sliced_snapshot(source, selection, options))


def write_lines(printer: Any, text: str) -> None:
    """Writes to IPython's pretty printer, starting every line in the column of the first."""
    first, *rest = text.split("\n")
    if not rest:
        printer.text(first)
        return
    # What is pending decides the column, and the enclosing containers must break around us.
    while group := printer.group_queue.deq():
        printer._break_one_group(group)
    printer.flush()
    with printer.indent(printer.output_width - printer.indentation):
        printer.text(first)
        for line in rest:
            printer.break_()
            printer.text(line)

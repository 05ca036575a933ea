"""View: picks the adapter for an object, and offers the display hooks."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from .adapters.graphs import is_graph, snapshot_graph
from .adapters.registry import source_of
from .options import Options, changed, get_options
from .subjects import Subjects

PAYLOAD_TYPE = "application/vnd.tensorview.v1+json"

Bundle = dict[str, Any]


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
        # Each line starts in the column of the first, wherever a container has put that.
        printer.flush()
        with printer.indent(max(printer.output_width - printer.indentation, 0)):
            for number, line in enumerate(repr(self).split("\n")):
                if number:
                    printer.break_()
                printer.text(line)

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
        return str(getattr(renderer, f"to_{form}")(self._snapshot, self._options))

    def _payload(self) -> Bundle | None:
        from .render.payload import to_payload

        return to_payload(self._kind, self._snapshot, self._options)


def view(obj: object, **options: Any) -> View:
    """A display of a tensor, a graph or a collection of tensors.

    >>> import numpy as np
    >>> view(np.eye(2) / 3, precision=2)
    array([[0.33, 0.  ],
           [0.  , 0.33]])
    [ numpy float64{2,2} ]
    """
    shown = view_of(obj, options)
    if shown is None:
        raise TypeError(
            f"cannot view a {type(obj).__name__}: expected a tensor, a graph, or a collection "
            "that holds tensors (register_adapter adds a tensor type)"
        )
    return shown


def view_of(obj: object, changes: Mapping[str, Any], *, pictures: bool = True) -> View | None:
    """The view of an object that is ours to show. Text alone needs no `pictures`."""
    if isinstance(obj, View):
        again = View(Capture(obj._kind, obj._snapshot), changed(obj._options, changes))
        again._subjects = obj._subjects
        return again
    options = changed(get_options(), changes)
    captured = capture(obj, options, pictures=pictures)
    return None if captured is None else View(captured, options)


def capture(obj: object, options: Options, *, pictures: bool = True) -> Capture | None:
    source = source_of(obj)
    if source is not None:
        from .tensors.snapshot import take_snapshot

        return Capture("tensor", take_snapshot(source, options, pictures=pictures), {"": obj})
    if is_graph(obj):
        return Capture("graph", snapshot_graph(obj, options))
    from .adapters.collections import snapshot_collection

    found = snapshot_collection(obj, options)
    return None if found is None else Capture("collection", *found)

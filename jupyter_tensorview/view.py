"""View: picks the adapter for an object, and offers the display hooks."""

from __future__ import annotations

import os
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from .frames import interruptible
from .graphs.readers.registry import is_explanation, is_graph, is_stablehlo, snapshot_graph
from .options import Options, changed, get_options
from .tensors.floating import allowing_underflow
from .tensors.live.handles import TensorHandles
from .tensors.readers.registry import source_of

if TYPE_CHECKING:
    from .document.base import Document
    from .tensors.display.document import TensorDocument
    from .tensors.slicing import Selection
    from .tensors.snapshot import TensorSnapshot

PAYLOAD_TYPE = "application/vnd.tensorview.v1+json"

Bundle = dict[str, Any]
Snapshot = TypeVar("Snapshot")


class NotViewable(TypeError):
    pass


@dataclass(frozen=True)
class Capture(Generic[Snapshot]):
    """What was read from an object, and the function that lays it out."""

    snapshot: Snapshot
    layout: Callable[[Snapshot, Options], Document]
    #: The tensors that a front end may explore, by the key it knows them by.
    tensors: Mapping[str, object] = field(default_factory=dict)
    #: Whether the user asked for it by a call, whose operands may be temporaries.
    explicit: bool = True


class View:
    """A display of an object as it was when `view` was called. It keeps no tensor alive."""

    def __init__(self, capture: Capture[Snapshot], options: Options) -> None:
        self._snapshot: object = capture.snapshot
        self._layout: Callable[[Options], Document] = partial(capture.layout, capture.snapshot)
        self._handles = TensorHandles(capture.tensors, options, explicit=capture.explicit)
        self._options = options

    def __repr__(self) -> str:
        with allowing_underflow():
            return self._document.to_text()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        write_lines(printer, repr(self))

    def _repr_html_(self) -> str:
        with allowing_underflow():
            return str(self._document.to_html())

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
        if len(data) == len(renderers) and self._document.kind == "tensor":
            from .tensors.display.bundle import without_third_copy

            document = cast("TensorDocument", self._document)
            with allowing_underflow():
                lighter = without_third_copy(document, data["text/plain"], data[PAYLOAD_TYPE])
            data["text/plain"], data[PAYLOAD_TYPE] = lighter
        handle = self._handles.register(self._options) if PAYLOAD_TYPE in data else None
        return data if handle is None else (data, {PAYLOAD_TYPE: handle})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one HTML file that shows this view, interactive, with no network or kernel.

        Args:
            path: The file to write. A page that exists is replaced in one step.

        Raises:
            OSError: The file cannot be written, or it exists and is not a page.
        """
        from pathlib import Path

        from .document.page import write_page
        from .document.saving import PAGE, replacing

        data = {"text/plain": repr(self), "text/html": self._repr_html_()}
        page = write_page({**data, PAYLOAD_TYPE: self._payload()}, title=Path(path).stem)
        with replacing(path, PAGE) as stream:
            stream.write(page.encode())

    def _payload(self) -> Bundle | None:
        with allowing_underflow():
            return self._document.to_payload()

    @cached_property
    def _document(self) -> Document:
        return self._layout(self._options)

    def _under(self, options: Options) -> View:
        """A plain view of the same snapshot, laid out under other options."""
        other = View.__new__(View)
        other._snapshot, other._layout, other._handles = self._snapshot, self._layout, self._handles
        other._options = options
        return other


class Displayable:
    """A result that makes its view only when one of the display hooks is called."""

    def _capture(self, options: Options) -> Capture[Any]:
        raise NotImplementedError

    def _view(self) -> View:
        options = get_options()
        with allowing_underflow():
            return View(self._capture(options), options)

    def __repr__(self) -> str:
        return repr(self._view())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        self._view()._repr_pretty_(printer, cycle)

    def _repr_html_(self) -> str:
        return self._view()._repr_html_()

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        return self._view()._repr_mimebundle_(include, exclude)


def view(obj: object, **options: Any) -> View:
    """A display of an object as it is now.

    Args:
        obj: A tensor, a collection or module that holds tensors, a graph, a compiler's result, an
            exception, or the result of any function of this package.
        **options: Any of these, for this view alone. `Options` describes them.

            - Digits: ``precision``, ``threshold``, ``edgeitems``, ``linewidth``, ``sci_mode``.
            - ``trailer``: "off", "short" or "full".
            - ``stats``: "off", "auto" or "exact".
            - Pictures: ``axes``, ``axis_names``, ``labels``, ``image``, ``scale``.

    Returns:
        A `View`, which a notebook shows, `print` writes as text, and `View.save` as a page.

    Raises:
        TypeError: The object is none of these, or an option is unknown.
        ValueError: An option has a wrong value, or does not fit the tensor.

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
    if selection:
        return View(_capture_slice(obj, options, selection), options)
    # Only here, since `print` and the end of a cell show an exception as Python does.
    if isinstance(obj, BaseException):
        from .errors.display import lay_out_error
        from .errors.tracebacks import snapshot_error

        return View(Capture(snapshot_error(obj), lay_out_error), options)
    shown = _view(obj, options, pictures=True)
    if shown is None:
        raise NotViewable(
            f"cannot view a {type(obj).__name__}: expected a tensor, a graph, or a collection "
            "that holds tensors (register_adapter adds a tensor type)"
        )
    return shown


def view_of(obj: object, changes: Mapping[str, Any], *, pictures: bool = True) -> View | None:
    """The view of an object that is ours to show. Text alone needs no `pictures`."""
    return _view(obj, options_for(obj, changes), pictures=pictures)


def _view(obj: object, options: Options, *, pictures: bool) -> View | None:
    if isinstance(obj, View):
        return obj._under(options)
    captured = capture(obj, options, pictures=pictures, explicit=True)
    if captured is None:
        return None
    return View(captured if pictures else replace(captured, tensors={}), options)


@interruptible
def capture(
    obj: object, options: Options, *, pictures: bool, explicit: bool
) -> Capture[Any] | None:
    """Reads an object. An `explicit` call searches a container for longer."""
    with allowing_underflow():
        source = source_of(obj)
        if source is not None:
            from .tensors.snapshot import auto_display_snapshot, take_snapshot

            take = take_snapshot if explicit else auto_display_snapshot
            return _tensor_capture(obj, take(source, options, pictures=pictures))
        if is_graph(obj):
            from .graphs.display.graph_layout import lay_out_graph

            return Capture(snapshot_graph(obj, options), lay_out_graph)
        if issubclass(type(obj), Displayable):
            return cast(Displayable, obj)._capture(options)
        if is_explanation(obj) or is_stablehlo(obj):
            from .graphs.display.compiler_results import explanation_report, stablehlo_report

            report = (
                stablehlo_report(obj) if is_stablehlo(obj) else explanation_report(obj, options)
            )
            return Capture(report, lambda report, options: report)
        from .collections.capture import snapshot_collection

        found = snapshot_collection(obj, options, pictures=pictures, explicit=explicit)
    if found is None:
        return None
    from .collections.display.layout import lay_out_collection

    return Capture(found[0], lay_out_collection, found[1])


@interruptible
def _capture_slice(obj: object, options: Options, selection: Selection) -> Capture[TensorSnapshot]:
    from .tensors.snapshot import take_sliced_snapshot

    source = source_of(obj)
    if source is None:
        raise ValueError(f"slice: only a tensor can be sliced, not a {type(obj).__name__}")
    with allowing_underflow():
        return _tensor_capture(obj, take_sliced_snapshot(source, selection, options), selection)


def _tensor_capture(
    tensor: object, snapshot: TensorSnapshot, selection: Selection = ()
) -> Capture[TensorSnapshot]:
    from .tensors.display.tensor_layout import lay_out_tensor
    from .tensors.shown import ShownTensor, marks_of

    marks = marks_of(snapshot.analysis.statistics if snapshot.analysis else None)
    return Capture(snapshot, lay_out_tensor, {"": ShownTensor(tensor, marks, selection)})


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

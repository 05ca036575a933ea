"""Widgets that change how one value, or everything, is shown."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets
from IPython import get_ipython
from IPython.display import display

from ..collections.leaves import leaves
from ..document.markup import ALARM, frame, preformatted, tag
from ..options import MOST_DIGITS, SCALES, TRAILERS, Options, changed, get_options, set_options
from ..tensors.readers.registry import is_tensor_class, source_of
from ..tensors.slicing import parse_slice
from ..tensors.snapshot import TensorSnapshot
from ..tensors.style import DEFAULT_STYLE, PrintStyle
from ..view import Bundle, View, options_for, required_view
from . import lifetimes

if TYPE_CHECKING:
    from .panel import PanelDisplay

_NOTATIONS = [("auto", None), ("fixed", False), ("scientific", True)]


def _sized(widget: Callable[..., Any], description: str, width: int, **traits: Any) -> Any:
    layout = widgets.Layout(width=f"{width}px", margin="2px 10px 2px 0")
    return widget(
        description=description, layout=layout, style={"description_width": "auto"}, **traits
    )


def _close_widgets(widget: Any) -> None:
    """Closes a widget and those that it is made of. ipywidgets keeps every open one alive."""
    widget.close()
    parts = (getattr(widget, name, None) for name in ("layout", "style"))
    for part in (*getattr(widget, "children", ()), *filter(None, parts)):
        _close_widgets(part)


class _Panel:
    """Widgets for the display options, and the view under them."""

    def __init__(self, options: Options, style: PrintStyle, **more_inputs: Any) -> None:
        self.precision = _sized(widgets.IntSlider, "precision", 230, continuous_update=False)
        self.threshold = _sized(widgets.IntText, "threshold", 140)
        self.edgeitems = _sized(widgets.IntText, "edge items", 130)
        self._notation = _sized(widgets.Dropdown, "notation", 150, options=_NOTATIONS)
        self.trailer = _sized(widgets.Dropdown, "trailer", 120, options=TRAILERS)
        self._scale = _sized(widgets.Dropdown, "scale", 125, options=SCALES)
        self._message = widgets.HTML(layout={"display": "none", "width": "100%"})
        self._inputs = {
            "precision": self.precision,
            "threshold": self.threshold,
            "edgeitems": self.edgeitems,
            "sci_mode": self._notation,
            "trailer": self.trailer,
            "scale": self._scale,
            **more_inputs,
        }
        self._display: PanelDisplay | None = None
        self._is_closed = False
        self._set_inputs(options, style)
        for name, widget in self._inputs.items():
            widget.observe(lambda change, name=name: self._on_input(name, change.new), "value")

    def close(self) -> None:
        """Frees the widgets. The output keeps the view as it is."""
        self._is_closed = True
        shown = [self._display.box] if self._display else []
        for widget in (*shown, *self._inputs.values(), self._message):
            _close_widgets(widget)
        self._display = None

    def _apply(self, name: str, value: Any) -> None:
        """Puts one entry into force, or raises ValueError."""
        raise NotImplementedError

    def _bundle(self) -> tuple[Bundle, Bundle]:
        raise NotImplementedError

    def _set_inputs(self, options: Options, style: PrintStyle) -> None:
        style = style.under(options)
        self._accepted: dict[str, Any] = {
            **{name: widget.value for name, widget in self._inputs.items()},
            "precision": min(style.precision, MOST_DIGITS),
            "threshold": min(style.threshold, 10**9),
            "edgeitems": style.edgeitems,
            "sci_mode": style.sci_mode,
            "trailer": options.trailer,
            "scale": options.scale,
        }
        self.precision.max = max(17, self.precision.value, self._accepted["precision"])
        self._show_accepted()

    def _show_accepted(self) -> None:
        """Takes back any refused entry along with its error, so the inputs say what is in force."""
        self._message.value, self._message.layout.display = "", "none"
        for name, widget in self._inputs.items():
            if name == "sci_mode":  # to a dropdown, the value None means that nothing is chosen
                widget.index = [mode for _, mode in _NOTATIONS].index(self._accepted[name])
            else:
                widget.value = self._accepted[name]

    def _on_input(self, name: str, value: Any) -> None:
        is_new = value != self._accepted[name]
        try:
            if is_new:
                self._apply(name, value)
        except ValueError as error:
            self._message.value = frame(tag("span", str(error), style=f"color:rgb({ALARM})"))
            self._message.layout.display = None
            return
        self._accepted[name] = value
        self._show_accepted()
        if is_new and self._display is not None:
            self._display.update(*self._bundle())
            self._display.update_saved_copies()

    def _displayed(self) -> PanelDisplay:
        from .panel import PanelDisplay

        if self._display is None:
            children = [*self._inputs.values(), self._message]
            bar = widgets.Box(children, layout={"flex_flow": "row wrap"})
            bar.add_class("tensorview-controls")
            self._display = PanelDisplay(bar, *self._bundle())
        return self._display

    def _ipython_display_(self) -> None:
        if hasattr(get_ipython(), "kernel") and not self._is_closed:
            self._displayed().display()
        else:
            display(self._bundle()[0], raw=True)

    def _display_(self) -> object:
        """marimo's hook. It runs anywidgets but no other ipywidgets, so it gets no bar."""
        return self._displayed().widget


class Controls(_Panel):
    """One value and its widgets. Until it is closed it keeps the value, to read it again."""

    def __init__(self, obj: object, changes: Mapping[str, Any], slice_text: str = "") -> None:
        self._value: Callable[[], object] = lambda: obj
        self._held_bytes = _bytes_in(obj)
        self._options = options_for(obj, changes)
        self._selection = parse_slice(slice_text)
        self.view: View = required_view(obj, self._options, self._selection)
        self._slice = _sized(
            widgets.Text,
            "slice",
            190,
            value=slice_text,
            placeholder="0, :, 10:20",
            continuous_update=False,
        )
        snapshot = self.view._snapshot
        style = snapshot.style if isinstance(snapshot, TensorSnapshot) else DEFAULT_STYLE
        more_inputs = {"slice": self._slice} if is_tensor_class(type(obj)) else {}
        super().__init__(self._options, style, **more_inputs)
        lifetimes.register(self, get_ipython())

    def close(self) -> None:
        """Frees the value and the widgets. The output, and `view`, keep what is on show."""
        self._value, self._held_bytes = lambda: None, 0
        lifetimes.unregister(self)
        super().close()

    def _hold_weakly(self) -> None:
        """From now on the controls work for as long as something else keeps the value."""
        obj = self._value()
        if type(obj).__weakrefoffset__:
            self._value, self._held_bytes = weakref.ref(obj), 0
        else:
            self.close()

    def _ipython_display_(self) -> None:
        super()._ipython_display_()
        # A panel that one cell makes and another shows may be shown again.
        if self._display is not None and lifetimes.is_of_running_cell(self):
            self._display.on_cleared(self.close)

    def _apply(self, name: str, value: Any) -> None:
        obj = self._value()
        if obj is None:
            raise ValueError("This panel has freed its value. Run the cell again.")
        selection = parse_slice(value) if name == "slice" else self._selection
        options = self._options if name == "slice" else changed(self._options, {name: value})
        self.view = required_view(obj, options, selection)
        self._options, self._selection = options, selection

    def _bundle(self) -> tuple[Bundle, Bundle]:
        bundle = self.view._repr_mimebundle_()
        return bundle if isinstance(bundle, tuple) else (bundle, {})

    def __repr__(self) -> str:
        return repr(self.view)


def _bytes_in(obj: object) -> int:
    sources = (source_of(tensor) for _, tensor in leaves([("", obj)]))
    return sum(source.metadata.nbytes or 0 for source in sources if source)


class DefaultsPanel(_Panel):
    """The defaults, and widgets that change them."""

    def __init__(self) -> None:
        self._options = get_options()
        super().__init__(self._options, DEFAULT_STYLE)

    def refresh(self) -> None:
        """Catches up with changes that were made elsewhere, such as by `set_options`."""
        if self._options != get_options():
            self._options = get_options()
            self._set_inputs(self._options, DEFAULT_STYLE)
            if self._display is not None:
                self._display.update(*self._bundle())

    def _apply(self, name: str, value: Any) -> None:
        set_options(**{name: value})
        self._options = replace(self._options, **{name: getattr(get_options(), name)})

    def _bundle(self) -> tuple[Bundle, Bundle]:
        return {"text/plain": repr(self), "text/html": str(frame(preformatted(repr(self))))}, {}

    def __repr__(self) -> str:
        values = asdict(get_options())
        unset = dict.fromkeys(asdict(DEFAULT_STYLE), "as the framework prints")
        shown = {
            name: unset.get(name) if value is None else value for name, value in values.items()
        }
        return "\n".join(f"{name:<11}{value}" for name, value in shown.items() if value is not None)


def controls(obj: object, **options: Any) -> Controls:
    """A display of an object, under widgets that change its options.

    Args:
        obj: Anything that `view` takes. The panel keeps it alive, in order to read it again,
            until its cell runs again, its output is cleared or its `close` is called.
        **options: The display options to start from, as for `view`.

    Returns:
        A panel whose widgets are at `.precision`, `.threshold`, `.edgeitems` and `.trailer`, and
        whose current View is at `.view`.

    Raises:
        TypeError: The object cannot be viewed, or an option is unknown.
        ValueError: An option has a value that is not allowed.

    >>> import numpy as np
    >>> panel = controls(np.array([1 / 3]), trailer="off")
    >>> panel.precision.value = 2
    >>> panel.view
    array([0.33])
    """
    return Controls(obj, options)

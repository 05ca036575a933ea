"""Widgets that change how one value, or everything, is shown."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import ipywidgets as widgets
from IPython import get_ipython
from IPython.display import Pretty, display

from ..options import MOST_DIGITS, TRAILERS, Options, changed, get_options, set_options
from ..render.markup import ALARM, frame, tag
from ..tensors.slicing import parse_slice
from ..tensors.snapshot import TensorSnapshot
from ..tensors.style import DEFAULT_STYLE, PrintStyle
from ..view import View, options_for, required_view

_NOTATIONS = [("auto", None), ("fixed", False), ("scientific", True)]


def _sized(widget: Callable[..., Any], description: str, width: int, **traits: Any) -> Any:
    layout = widgets.Layout(width=f"{width}px", margin="2px 10px 2px 0")
    return widget(
        description=description, layout=layout, style={"description_width": "auto"}, **traits
    )


class _Bar(widgets.Box):
    def __repr__(self) -> str:
        # What a saved notebook shows in its place, once the kernel is gone.
        return "(controls: run the cell to use them)"


class _Panel:
    """A bar of widgets above an ordinary output, which survives when the kernel is gone."""

    def __init__(self, options: Options, style: PrintStyle, *more: Any) -> None:
        style = style.under(options)
        self.precision = _sized(
            widgets.IntSlider,
            "precision",
            260,
            value=style.precision,
            max=min(max(17, style.precision), MOST_DIGITS),
            continuous_update=False,
        )
        self.threshold = _sized(
            widgets.IntText, "threshold", 140, value=min(style.threshold, 10**9)
        )
        self.edgeitems = _sized(widgets.IntText, "edge items", 130, value=style.edgeitems)
        self._notation = _sized(
            widgets.Dropdown, "notation", 150, options=_NOTATIONS, index=_notation_index(style)
        )
        self.trailer = _sized(
            widgets.Dropdown, "trailer", 120, options=TRAILERS, value=options.trailer
        )
        self._message = widgets.HTML(layout={"display": "none", "width": "100%"})
        inputs = {
            "precision": self.precision,
            "threshold": self.threshold,
            "edgeitems": self.edgeitems,
            "sci_mode": self._notation,
            "trailer": self.trailer,
        }
        for name, widget in inputs.items():
            widget.observe(lambda change, name=name: self._changed({name: change.new}), "value")
        self._bar = _Bar([*inputs.values(), *more, self._message], layout={"flex_flow": "row wrap"})
        self._outputs: list[Any] = []

    def _apply(self, changes: Mapping[str, Any]) -> None:
        raise NotImplementedError

    def _shown(self) -> object:
        raise NotImplementedError

    def _changed(self, changes: Mapping[str, Any]) -> None:
        try:
            self._apply(changes)
        except ValueError as error:
            self._message.value = frame(tag("span", str(error), style=f"color:rgb({ALARM})"))
            self._message.layout.display = None
            return
        self._message.value, self._message.layout.display = "", "none"
        for output in self._outputs:
            output.update(self._shown())

    def _ipython_display_(self) -> None:
        if hasattr(get_ipython(), "kernel"):
            display(self._bar)
        self._outputs.append(display(self._shown(), display_id=True))


def _notation_index(style: PrintStyle) -> int:
    return [mode for _, mode in _NOTATIONS].index(style.sci_mode)


class Controls(_Panel):
    """One value and its widgets. Unlike a View, it keeps the value, in order to read it again."""

    def __init__(self, obj: object, changes: Mapping[str, Any], slice_text: str = "") -> None:
        self._obj = obj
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
        self._slice.observe(lambda change: self._changed({"slice": change.new}), "value")
        if isinstance(self.view._snapshot, TensorSnapshot):
            super().__init__(self._options, self.view._snapshot.style, self._slice)
        else:
            super().__init__(self._options, DEFAULT_STYLE)

    def _apply(self, changes: Mapping[str, Any]) -> None:
        selection = parse_slice(changes["slice"]) if "slice" in changes else self._selection
        options = self._options if "slice" in changes else changed(self._options, changes)
        self.view = required_view(self._obj, options, selection)
        self._options, self._selection = options, selection

    def _shown(self) -> View:
        return self.view

    def __repr__(self) -> str:
        return repr(self.view)


class DefaultsPanel(_Panel):
    """The defaults, and widgets that change them."""

    def __init__(self) -> None:
        super().__init__(get_options(), DEFAULT_STYLE)

    def _apply(self, changes: Mapping[str, Any]) -> None:
        set_options(**changes)

    def _shown(self) -> object:
        return Pretty(repr(self))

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
        obj: Anything that `view` takes. The panel keeps it alive, in order to read it again.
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

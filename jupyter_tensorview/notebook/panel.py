"""Displays a bar of ipywidgets above a view that follows it."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import ipywidgets as widgets
import traitlets
from anywidget import AnyWidget
from IPython import get_ipython
from IPython.display import display

from ..document.page import read_asset
from ..view import PAYLOAD_TYPE, Bundle
from .comm import reply_to

#: Our JupyterLab extension renders this in place of the widget, to say when no kernel has it.
_CONTROLS_TYPE = "application/vnd.tensorview.controls.v1+json"
_WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"
_NOT_LIVE = "(controls: run the cell to use them)"

_serials = count()


class ViewWidget(AnyWidget):
    """Shows a MIME bundle with the views of the JupyterLab extension, and answers its requests."""

    _esm = read_asset("widget.js")
    _css = read_asset("style.css")
    bundle = traitlets.Dict().tag(sync=True)
    box_id = traitlets.Unicode().tag(sync=True)

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.on_msg(self._on_request)

    def _on_request(self, _widget: Any, message: dict[str, Any], _buffers: Any) -> None:
        if "request" not in message:
            return
        answer = partial(self._answer, message["id"], message["request"])
        kernel = getattr(get_ipython(), "kernel", None)
        if kernel is None:
            answer()
        else:  # A widget's messages may arrive on a subshell's thread, beside a running cell.
            kernel.io_loop.add_callback(answer)

    def _answer(self, request_id: str, request: object) -> None:
        self.send({"id": request_id})
        reply_to(request, lambda reply: self.send({"id": request_id, "reply": reply}))


class PanelDisplay:
    """The outputs of one panel: a saved copy of the view, then the widgets.

    A widget follows its controls after a reload or in a pasted cell, but shows nothing without
    its kernel. An ordinary output is the reverse. So both are sent, and the widget hides the copy.
    """

    def __init__(self, bar: Any, data: Bundle, metadata: Bundle) -> None:
        # Unlike a random id, this is the same each time that a notebook is run.
        self._saved_class = (
            f"tensorview-saved-{next(_serials)}-{zlib.crc32(data['text/plain'].encode()):x}"
        )
        self.widget = ViewWidget(bundle=self._marked(data, metadata))
        self.box = widgets.VBox([bar, self.widget])
        self.box.add_class("tensorview-panel")
        self.widget.box_id = self.box.model_id
        self._copies: list[Any] = []

    def display(self) -> None:
        data, metadata = self.widget.bundle["data"], self.widget.bundle["metadata"]
        self._copies.append(display(data, metadata=metadata, raw=True, display_id=True))
        view = {"version_major": 2, "version_minor": 0, "model_id": self.box.model_id}
        display({"text/plain": _NOT_LIVE, _WIDGET_TYPE: view, _CONTROLS_TYPE: {}}, raw=True)

    def on_cleared(self, callback: Callable[[], None]) -> None:
        """Calls back once no cell shows the panel, in a front end that can tell."""

        def on_message(_widget: Any, message: dict[str, Any], _buffers: Any) -> None:
            if "cleared" in message:
                callback()

        self.widget.on_msg(on_message)

    def update(self, data: Bundle, metadata: Bundle) -> None:
        self.widget.bundle = self._marked(data, metadata)

    def update_saved_copies(self) -> None:
        """For front ends in which the widget cannot do this itself."""
        for copy in self._copies:
            copy.update(
                self.widget.bundle["data"], metadata=self.widget.bundle["metadata"], raw=True
            )

    def _marked(self, data: Bundle, metadata: Bundle) -> Bundle:
        """The bundle with the class by which the widget finds and hides its saved copy."""
        name = self._saved_class
        return {
            "data": {**data, "text/html": f'<div class="{name}">{data["text/html"]}</div>'},
            "metadata": {PAYLOAD_TYPE: {**metadata.get(PAYLOAD_TYPE, {}), "saved_class": name}},
        }

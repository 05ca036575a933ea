"""Being replaced by `html.plot_html`."""

from typing import Any

from .html import plot_html
from .layout import lay_out_figure


def figure_html(overview: Any, scale: Any, metadata: Any, room: Any) -> Any:
    return plot_html(lay_out_figure(overview, scale, metadata, size="third"))

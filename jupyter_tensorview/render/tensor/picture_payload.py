"""Being replaced by `pictures.payload`."""

from typing import Any

from ..pictures.layout import lay_out_figure, lay_out_overview
from ..pictures.payload import ROOM as ROOM
from ..pictures.payload import figure_payload


def picture_payload(analysis: Any, metadata: Any, room: float) -> Any:
    figure = lay_out_overview(analysis, metadata)
    return figure_payload(figure, room) if figure else {}


def overview_payload(overview: Any, scale: Any, metadata: Any, room: float) -> Any:
    return figure_payload(lay_out_figure(overview, scale, metadata), room)

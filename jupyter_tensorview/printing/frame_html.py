"""A table of variables, in which symbolic sizes stand out."""

from __future__ import annotations

from markupsafe import Markup

from ..document.markup import (
    FAINT,
    NEGATIVE,
    ROW,
    RULE,
    TABLE,
    Child,
    faint,
    fill,
    frame,
    joined,
    line,
    tag,
)
from .frame import Slot
from .frame_display import FrameDocument

_CELL = "text-align:left;vertical-align:top;padding:1px 18px 1px 0;max-width:none"
_SYMBOL = f"{fill(NEGATIVE, 0.22)};border-radius:3px;padding:0 2px"
_UNREAD = "The compiler has not looked at this value: it has no guard, and no symbolic sizes yet."


def to_html(document: FrameDocument) -> Markup:
    names = ("name" if document.named else "in", "type", "value", "")
    cells = [tag("th", name, style=f"{_CELL};font-weight:normal;{FAINT}") for name in names]
    head = tag("tr", cells, style=f"{ROW};border-bottom:{RULE}")
    rows = list(map(_row, document.variables))
    return frame(
        line(tag("b", document.title), faint(f" · {document.place}")),
        tag("table", head, rows, style=TABLE) if rows else None,
        line(faint(document.note)) if document.note else None,
    )


def _row(slot: Slot) -> Markup:
    note = tag("span", "not read yet", title=_UNREAD, style=FAINT) if slot.unread else None
    cells: list[Child] = [slot.name, faint(slot.type_name), _value(slot), note]
    return tag("tr", [tag("td", cell, style=_CELL) for cell in cells], style=ROW)


def _value(slot: Slot) -> Child:
    if slot.type_name.startswith("Sym"):
        return _symbol(slot.text)
    if slot.shape is None:
        return slot.text
    sizes = joined((_symbol(s) if isinstance(s, str) else str(s) for s in slot.shape), ", ")
    dtype, *rest = slot.facts
    return [f"{dtype} (", sizes, "," * (len(slot.shape) == 1), ") ", faint(" · ".join(rest))]


def _symbol(text: str) -> Markup:
    return tag("span", text, style=_SYMBOL, title="symbolic")

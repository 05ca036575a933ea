"""The display of a compiler's frame: its variables, in which symbolic sizes stand out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..document.line import Line, Span
from ..document.report import ByMedium, Paragraph, Report, ReportBlock
from ..document.table import plain_table

_TITLES = {"locals": "locals", "stack": "value stack"}
_EMPTY = {"locals": "(no local variables)", "stack": "(the value stack is empty)"}
_UNREAD = "The compiler has not looked at a value that is not read yet: it has no symbolic sizes."


@dataclass(frozen=True)
class Slot:
    """A local variable, or an entry of the value stack under the name of its function."""

    name: str
    #: The whole value on one line: ``FakeTensor(..., size=(s0, 2))``, ``[1, 2]``.
    text: str
    type_name: str
    #: For a tensor: its sizes, numbers or symbols, and its dtype, device and autograd state.
    shape: tuple[int | str, ...] | None = None
    facts: tuple[str, ...] = ()
    #: Whether the compiler has yet to look at it. Its sizes may then still become symbolic.
    unread: bool = False


def frame_report(part: str, function: str, line: int, slots: Sequence[Slot], more: int) -> Report:
    """`part` is "locals" or "stack", and `more` counts the slots that were left out."""
    is_named = part == "locals"
    text = (Paragraph((f"{x.name} = {x.text}" if is_named else f"- {x.text}",)) for x in slots)
    title = Span(f"{_TITLES[part]} of {function}", "strong")
    rich: list[ReportBlock] = [Paragraph((title, _faint(f" · line {line} · at compile time")))]
    if slots:
        # An entry of the value stack has only the name of its function.
        rich.append(plain_table(("name" if is_named else "in", "type", "value"), map(_row, slots)))
    if any(slot.unread for slot in slots):
        rich.append(Paragraph((_faint(_UNREAD),)))
    blocks: list[ReportBlock] = [ByMedium(tuple(text), tuple(rich))]
    if more or not slots:
        note = f"… {more:,} more" if more else _EMPTY[part]
        blocks.append(Paragraph((_faint(note),)))
    return Report(tuple(blocks))


def _row(slot: Slot) -> tuple[str | Span | Line, ...]:
    value = (*_value(slot), _faint("  not read yet")) if slot.unread else _value(slot)
    return slot.name, _faint(slot.type_name), value


def _value(slot: Slot) -> Line:
    if slot.type_name.startswith("Sym"):
        return (Span(slot.text, "symbol"),)
    if slot.shape is None:
        return (slot.text,)
    sizes = (Span(size, "symbol") if isinstance(size, str) else str(size) for size in slot.shape)
    listed = [piece for size in sizes for piece in (", ", size)][1:]
    dtype, *rest = slot.facts
    closing = ",) " if len(slot.shape) == 1 else ") "
    return (f"{dtype} (", *listed, closing, _faint(" · ".join(rest)))


def _faint(text: str) -> Span:
    return Span(text, "faint")

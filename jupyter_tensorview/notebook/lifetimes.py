"""Closes the panels that are no longer wanted, so that they free what they show."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .controls import Controls

#: Each is several widgets, whose state every page fetches when it loads.
MOST_PANELS = 32
#: What the panels other than the newest may keep alive among them.
MOST_BYTES = 256 * 10**6

#: The oldest first, each with the cell that made it.
_open: dict[Controls, str | None] = {}
#: The cell that is running: its id or, from a front end that sends none, its source.
_running: str | None = None


def follow_cells(shell: Any) -> None:
    global _running
    if shell is not None and _before_cell not in shell.events.callbacks["pre_run_cell"]:
        shell.events.register("pre_run_cell", _before_cell)
        request = getattr(shell, "parent_header", {})
        source = request.get("content", {}).get("code")
        _running = request.get("metadata", {}).get("cellId") or source


def register(panel: Controls, shell: Any) -> None:
    follow_cells(shell)
    older = list(reversed(_open))
    _open[panel] = _running
    room = MOST_BYTES
    for age, each in enumerate(older, 1):
        if age >= MOST_PANELS:
            each.close()
        elif each._held_bytes > room:
            each._hold_weakly()
        else:
            room -= each._held_bytes


def unregister(panel: Controls) -> None:
    _open.pop(panel, None)


def is_of_running_cell(panel: Controls) -> bool:
    return _open.get(panel) == _running


def close_all(shell: Any) -> None:
    for panel in list(_open):
        panel.close()
    if _before_cell in shell.events.callbacks["pre_run_cell"]:
        shell.events.unregister("pre_run_cell", _before_cell)


def _before_cell(info: Any) -> None:
    """Before and not after, so that the old tensor is gone when the cell makes the new one."""
    global _running
    _running = getattr(info, "cell_id", None) or info.raw_cell
    for panel in [panel for panel, cell in _open.items() if cell == _running]:
        panel.close()

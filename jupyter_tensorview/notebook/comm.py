"""Connects the extension's requests to the kernel.

Each request opens a comm, and is answered by closing it. This module is imported with the package
in every kernel, so it leaves all else to the first request.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from ..tensors.live.handles import clear_handles, listening

TARGET = "jupyter_tensorview.v1"


def register(shell: Any = None) -> None:
    """Starts to answer requests. Does nothing outside a Jupyter or marimo kernel."""
    manager = _comm_manager(shell)
    if manager is not None:
        manager.register_target(TARGET, _on_open)
        listening.set()
    elif "marimo" in sys.modules and sys.modules["marimo"].running_in_notebook():
        listening.set()  # its requests come through the widget of `controls`


def unregister(shell: Any = None) -> None:
    """Stops answering requests, and drops every handle."""
    manager = _comm_manager(shell)
    if manager is not None and TARGET in manager.targets:
        manager.unregister_target(TARGET, _on_open)
    listening.clear()
    clear_handles()


def _comm_manager(shell: Any) -> Any:
    if shell is None and "IPython" in sys.modules:
        shell = sys.modules["IPython"].get_ipython()
    return getattr(getattr(shell, "kernel", None), "comm_manager", None)


def _on_open(comm: Any, message: dict[str, Any]) -> None:
    reply_to(message["content"]["data"], comm.close)


def reply_to(request: object, send: Callable[[dict[str, Any]], None]) -> None:
    """Sends a reply even when answering raises, so that no front end is left waiting."""
    from .requests import answer

    reply = {"error": "The request failed. The kernel's log has the cause.", "final": False}
    try:
        reply = answer(request)
    finally:
        send(reply)

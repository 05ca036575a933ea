"""An output that is updated while its cell runs, and that a reloaded page can catch up with."""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Any

from ..tensors.live.handles import OutOfReach
from ..view import PAYLOAD_TYPE, View

#: An update waits at least this many seconds, and this many times what the last took to make.
_PAUSE, _PAUSE_RATIO = 2.0, 50
#: The last view of each of the latest outputs, with its token.
_finished: deque[tuple[str, View]] = deque(maxlen=16)


class LiveOutput:
    """Does nothing outside a Jupyter kernel."""

    def __init__(self) -> None:
        ipython = sys.modules.get("IPython")
        has_kernel = ipython and hasattr(ipython.get_ipython(), "kernel")
        self._display: Any = ipython.display.display if ipython and has_kernel else None
        self._handle: Any = None
        # Not from `random`, whose state is the user's.
        self._token = os.urandom(8).hex()
        self._due = monotonic() + _PAUSE

    def refresh(self, make_view: Callable[[], View]) -> None:
        """Shows the present state, unless the last update was too recent."""
        if self._display and (start := monotonic()) >= self._due:
            self._show(make_view(), {PAYLOAD_TYPE: {"running": self._token}})
            self._due = monotonic() + max(_PAUSE, _PAUSE_RATIO * (monotonic() - start))

    def finish(self, make_view: Callable[[], View]) -> None:
        if self._display:
            view = make_view()
            if self._handle:
                _finished.append((self._token, view))
            self._show(view, {})

    def _show(self, view: View, metadata: dict[str, Any]) -> None:
        if self._handle:
            self._handle.update(view, metadata=metadata)
        else:
            self._handle = self._display(view, display_id=self._token, metadata=metadata)


def latest_bundle(token: str) -> Any:
    """The last state of the output that was saved with this token while it was running."""
    view = dict(_finished).get(token)
    if view is None:
        raise OutOfReach("The kernel no longer has the end of this run.")
    return view._repr_mimebundle_()

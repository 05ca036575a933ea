"""What ``%load_ext`` and ``%unload_ext`` do."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

from . import comm, lifetimes
from .formatters import Formatters
from .magic import Magic

_loaded: WeakKeyDictionary[Any, tuple[Formatters, Magic]] = WeakKeyDictionary()


def load_ipython_extension(shell: Any) -> None:
    """Called by ``%load_ext jupyter_tensorview``.

    Args:
        shell: The IPython shell that gains the automatic display and the magic.
    """
    if shell not in _loaded:
        formatters = Formatters(shell)
        _loaded[shell] = formatters, Magic(shell, formatters)
    formatters, _ = _loaded[shell]
    formatters.turn_on()
    comm.register(shell)
    lifetimes.follow_cells(shell)


def unload_ipython_extension(shell: Any) -> None:
    """Called by ``%unload_ext jupyter_tensorview``. The shell is left as it was found.

    Args:
        shell: The IPython shell that the extension was loaded into.
    """
    if shell in _loaded:
        formatters, magic = _loaded.pop(shell)
        formatters.turn_off()
        magic.unregister()
        comm.unregister(shell)
        lifetimes.close_all(shell)

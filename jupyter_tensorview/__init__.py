"""Shows tensors and the programs that compute them, and shows where the problem is.

The names in ``__all__`` are the public interface. Every submodule but ``check`` and ``comptime``
is private.
"""

from importlib import import_module as _import_module
from sys import modules as _modules
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from .api.print import print
from .options import Options, get_options, options, set_options
from .tensors.readers.registry import register_adapter
from .view import View, view

if _TYPE_CHECKING:
    from . import check, comptime
    from .api.compare import assert_close, compare
    from .api.eager_print import eager_print
    from .api.load import load
    from .api.probe import probe
    from .api.record import record
    from .api.summarize import summarize
    from .api.to_python import Program, to_python
    from .api.watch import watch
    from .notebook.controls import controls
    from .notebook.extension import load_ipython_extension, unload_ipython_extension
    from .tensors.summary import Summary

__version__ = "0.2.0"

__all__ = [
    "Options",
    "Program",
    "Summary",
    "View",
    "assert_close",
    "check",
    "compare",
    "comptime",
    "controls",
    "eager_print",
    "get_options",
    "load",
    "load_ipython_extension",
    "options",
    "print",
    "probe",
    "record",
    "register_adapter",
    "set_options",
    "summarize",
    "to_python",
    "unload_ipython_extension",
    "view",
    "watch",
]

# Loaded on first use, to keep the import of the package cheap.
_HOMES = {
    "Program": ".api.to_python",
    "Summary": ".tensors.summary",
    "assert_close": ".api.compare",
    "compare": ".api.compare",
    "controls": ".notebook.controls",
    "eager_print": ".api.eager_print",
    "load": ".api.load",
    "load_ipython_extension": ".notebook.extension",
    "probe": ".api.probe",
    "record": ".api.record",
    "summarize": ".api.summarize",
    "to_python": ".api.to_python",
    "unload_ipython_extension": ".notebook.extension",
    "watch": ".api.watch",
}

# So that tv.view(x) can be explored with no %load_ext.
if "ipykernel" in _modules or "marimo" in _modules:
    _import_module(".notebook.comm", __name__).register()


def __getattr__(name: str) -> _Any:
    if name in ("check", "comptime"):
        return _import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__


def _jupyter_labextension_paths() -> list[dict[str, str]]:
    return [{"src": "../labextension/dist", "dest": "jupyter_tensorview"}]

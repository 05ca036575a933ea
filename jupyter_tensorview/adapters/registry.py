"""Finds the adapter for an object, without importing any framework."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..tensors.source import Source


@dataclass(frozen=True)
class _Family:
    """A library's tensor classes, and the module here whose `open_tensor` reads them."""

    module: str
    classes: tuple[str, ...]
    adapter: str
    #: Whether ours is the display at the end of a cell. Not where the library has good HTML.
    automatic: bool = True

    def loaded_classes(self) -> tuple[type, ...]:
        # vars(), since a module may be half imported or import more on attribute access.
        names = vars(sys.modules[self.module]) if sys.modules.get(self.module) else {}
        return tuple(names[name] for name in self.classes if name in names)


_FAMILIES = (
    _Family("numpy", ("ndarray",), "numpy"),
    _Family("torch", ("Tensor",), "torch.tensor"),
    _Family("jax", ("Array", "ShapeDtypeStruct"), "jax.array"),
    _Family("jax.core", ("Tracer",), "jax.array"),
    _Family("scipy.sparse", ("sparray", "spmatrix"), "scipy"),
    _Family("numpy", ("generic",), "numpy", automatic=False),
    _Family("dask.array", ("Array",), "dask", automatic=False),
    _Family("xarray", ("DataArray", "Variable"), "xarray", automatic=False),
    _Family("pandas", ("DataFrame", "Series"), "pandas", automatic=False),
)

LIBRARIES = ("numpy", "torch", "jax", "jaxlib", "scipy")

_registered: dict[type, Callable[[Any], object] | None] = {}


def register_adapter(cls: type, unwrap: Callable[[Any], object] | None = None) -> None:
    """Makes instances of a class, and of its subclasses, display as tensors.

    `unwrap` returns the array inside an instance, of any kind that is already understood. Without
    it, instances are read through the array API, a small block at a time.

    >>> import numpy as np, jupyter_tensorview as tv
    >>> class Field:
    ...     def __init__(self, samples):
    ...         self.samples = samples
    >>> tv.register_adapter(Field, lambda field: field.samples)
    >>> tv.view(Field(np.ones(2)))
    Field([1., 1.])
    [ numpy float64{2} ]
    """
    if not isinstance(cls, type):
        raise TypeError(f"register_adapter needs a class, not {cls!r:.80}")
    if unwrap is not None and not callable(unwrap):
        raise TypeError(f"unwrap must be a function from {cls.__name__} to an array")
    _registered[cls] = unwrap


def _adapter_of(cls: type) -> str | None:
    # By class and not by isinstance, which a mock or a proxy can answer as it likes.
    if any(base in _registered for base in cls.__mro__):
        return "foreign"
    for family in _FAMILIES:
        if issubclass(cls, family.loaded_classes()):
            return family.adapter
    return "foreign" if hasattr(cls, "__array_namespace__") else None


def is_tensor_class(cls: type) -> bool:
    """Whether `source_of` opens instances of this class."""
    return _adapter_of(cls) is not None


def source_of(obj: object) -> Source | None:
    """The object opened for reading, if it is a tensor."""
    adapter = _adapter_of(type(obj))
    if adapter is None:
        return None
    return import_module(f"{__package__}.{adapter}").open_tensor(obj)


def unwrapper_of(cls: type) -> Callable[[Any], object] | None:
    return next((_registered[base] for base in cls.__mro__ if base in _registered), None)


def package_of(cls: type) -> str:
    return str(cls.__module__).partition(".")[0]


def is_automatic(cls: type) -> bool:
    """Whether instances display as ours without being asked.

    A third party's subclass that displays itself is left to do so: its repr may give a unit, say,
    without which our digits would mislead.
    """
    if not issubclass(cls, automatic_classes()):
        return False
    for base in cls.__mro__:
        if base in _registered or package_of(base) in LIBRARIES:
            return True
        if any(
            name in ("__repr__", "_ipython_display_") or name[:6] == "_repr_" for name in vars(base)
        ):
            return False
    return True


def automatic_classes() -> tuple[type, ...]:
    """The base classes, of the libraries imported so far, whose instances display as ours."""
    loaded = (cls for family in _FAMILIES if family.automatic for cls in family.loaded_classes())
    return (*loaded, *_registered)

"""Finds the adapter for an object, without importing any framework."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from ...compat.jax import literals
from ..source import Source, SourceProvider

Opener = Callable[[Any], Source]


def _reader(name: str) -> Opener:
    """A reader imports its framework, so it is loaded when the first such tensor is opened."""
    module = cache(lambda: import_module(f".{name}", __package__))
    return lambda tensor: module().open_tensor(tensor)


_open_numpy, _open_jax, _open_foreign = map(_reader, ("numpy", "jax.array", "foreign"))


def _open_jax_literal(tensor: Any) -> Source:
    return _open_numpy(literals.unwrap_literal(tensor))


def _open_provided(provider: SourceProvider) -> Source:
    return provider._open_source()


@dataclass(frozen=True)
class _Adapter:
    """A library's tensor classes, and the function that opens their instances."""

    module: str
    classes: tuple[str, ...]
    open: Opener
    #: Whether they display as ours at the end of a cell. False where the library has good HTML.
    automatic: bool = True

    def loaded_classes(self) -> tuple[type, ...]:
        # vars(), since a module may be half imported or import more on attribute access.
        names = vars(sys.modules[self.module]) if sys.modules.get(self.module) else {}
        return tuple(names[name] for name in self.classes if name in names)


_ADAPTERS = (
    _Adapter("numpy", ("ndarray",), _open_numpy),
    _Adapter("torch", ("Tensor",), _reader("torch.tensor")),
    _Adapter("jax", ("Array", "ShapeDtypeStruct"), _open_jax),
    _Adapter("jax.core", ("Tracer",), _open_jax),
    _Adapter(literals.MODULE, literals.CLASSES, _open_jax_literal),
    _Adapter("scipy.sparse", ("sparray", "spmatrix"), _reader("scipy")),
    _Adapter("numpy", ("generic",), _open_numpy, automatic=False),
    _Adapter("dask.array", ("Array",), _reader("dask"), automatic=False),
    _Adapter("xarray", ("DataArray", "Variable"), _reader("xarray"), automatic=False),
    _Adapter("pandas", ("DataFrame", "Series"), _reader("pandas"), automatic=False),
    _Adapter("onnx", ("TensorProto",), _reader("onnx"), automatic=False),
    _Adapter(SourceProvider.__module__, (SourceProvider.__name__,), _open_provided),
)

LIBRARIES = ("numpy", "torch", "jax", "jaxlib", "scipy")

_registered: dict[type, Callable[[Any], object] | None] = {}


def register_adapter(cls: type, unwrap: Callable[[Any], object] | None = None) -> None:
    """Makes instances of a class, and of its subclasses, display as tensors.

    Args:
        cls: The class.
        unwrap: A function that returns the array inside an instance, of any kind that is already
            understood. Without it, instances are read through the array API, a block at a time.

    Raises:
        TypeError: If `cls` is not a class, or `unwrap` cannot be called.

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


def _opener_of(cls: type) -> Opener | None:
    # By class and not by isinstance, which a mock or a proxy can answer as it likes.
    if any(base in _registered for base in cls.__mro__):
        return _open_foreign
    for adapter in _ADAPTERS:
        if issubclass(cls, adapter.loaded_classes()):
            return adapter.open
    # jax's Ref has a descriptor of this name, and no such method.
    return _open_foreign if callable(getattr(cls, "__array_namespace__", None)) else None


def is_tensor_class(cls: type) -> bool:
    """Whether `source_of` opens instances of this class."""
    return _opener_of(cls) is not None


def source_of(obj: object) -> Source | None:
    """The object opened for reading, if it is a tensor."""
    open_tensor = _opener_of(type(obj))
    return None if open_tensor is None else open_tensor(obj)


def unwrapper_of(cls: type) -> Callable[[Any], object] | None:
    """The function that was registered for this class or its nearest base."""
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
    if issubclass(cls, SourceProvider):
        return True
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
    loaded = (cls for adapter in _ADAPTERS if adapter.automatic for cls in adapter.loaded_classes())
    return (*loaded, *_registered)

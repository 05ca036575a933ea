"""Says what a layer of a model is: its class and its settings."""

from __future__ import annotations

from typing import Any

from ..document.words import shortened
from .containers import Contents
from .short_repr import own_repr
from .torch_modules import is_module_class

#: The packages whose class ``Module`` is the base of a layer. Its settings are among its fields.
_PYTREE_PACKAGES = ("flax.nnx", "equinox")
_LONGEST_SETTINGS = 300


def is_layer_class(cls: type) -> bool:
    return is_module_class(cls) or any(
        base.__name__ == "Module" and str(base.__module__).startswith(_PYTREE_PACKAGES)
        for base in cls.__mro__
    )


def layer_settings(layer: Any, contents: Contents) -> str:
    """What the layer's repr has in its brackets, without its submodules."""
    if contents.roles is None:
        return ""
    if "module" in contents.roles.values():
        text = own_repr(layer, lambda module: module.extra_repr())
    else:  # some write their settings in `__repr__`, and have no `extra_repr`
        text = own_repr(layer)
        _, bracket, inside = text.partition("(")
        text = inside.removesuffix(")") if bracket else text
    # A ParameterList lists its members here, which have rows of their own.
    return (
        ""
        if "Parameter containing" in text
        else shortened(" ".join(text.split()), _LONGEST_SETTINGS)
    )

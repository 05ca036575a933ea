"""Lists what a module or an optimizer holds, without importing torch or running their code."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

_TABLES = {"parameter": "_parameters", "buffer": "_buffers", "module": "_modules"}


def _is_subclass(cls: type, module: str, name: str) -> bool:
    base = getattr(sys.modules.get(module), name, None)
    return base is not None and issubclass(cls, base)


def is_module_class(cls: type) -> bool:
    return _is_subclass(cls, "torch.nn.modules.module", "Module")


def is_optimizer_class(cls: type) -> bool:
    return _is_subclass(cls, "torch.optim", "Optimizer")


def members_of(attributes: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """A module's own parameters, buffers and submodules, and the role of each.

    They come from its ``__dict__``: ``state_dict`` runs hooks, and ``named_parameters`` may be
    overridden and hides that a weight is tied.
    """
    members, roles = {}, {}
    for role, table in _TABLES.items():
        # A table is missing until Module.__init__ has run.
        for name, member in attributes.get(table, {}).items():
            if member is not None:
                members[name], roles[name] = member, role
    return members, roles


def other_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """What a module holds outside its tables of members and of hooks."""
    return {
        name: value
        for name, value in attributes.items()
        if not (name in _TABLES.values() or (name[:1] == "_" and name.endswith("_hooks")))
    }


def packed_weights(attributes: Mapping[str, Any]) -> list[Any]:
    """The objects in which a quantized module keeps its weights, in a kernel's own layout."""
    script_object = getattr(sys.modules.get("torch"), "ScriptObject", None)
    candidates = [value for value in attributes.values() if type(value) is script_object]
    if not candidates:
        return []
    from ..compat.torch.containers import is_packed

    return list(filter(is_packed, candidates))


def unpack_weights(packed: Sequence[Any]) -> dict[str, Any]:
    """Copies of the tensors in `packed_weights`, by name."""
    if not packed:
        return {}
    from ..compat.torch.containers import unpack

    unpacked = list(map(unpack, packed))
    return unpacked[0] if len(unpacked) == 1 else {"packed": unpacked}


def with_numbered_state(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """An optimizer's attributes, with its state keyed as in ``state_dict`` and not by parameter."""
    groups, state = attributes.get("param_groups"), attributes.get("state")
    if type(groups) is not list or not isinstance(state, dict):
        return dict(attributes)
    parameters = (parameter for group in groups for parameter in group.get("params", ()))
    numbers = {id(parameter): number for number, parameter in enumerate(parameters)}
    return {**attributes, "state": {numbers.get(id(key), key): state[key] for key in state}}

"""Lists what an ``nn.Module`` holds, without importing torch or running the module's code."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any


def is_module_class(cls: type) -> bool:
    base = getattr(sys.modules.get("torch.nn.modules.module"), "Module", None)
    return base is not None and issubclass(cls, base)


def members_of(attributes: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """A module's own parameters, buffers and submodules, and the role of each tensor.

    They come from its ``__dict__``: ``state_dict`` runs hooks, and ``named_parameters`` may be
    overridden and hides that a weight is tied.
    """
    members, roles = {}, {}
    for role in ("parameter", "buffer", "module"):
        # A table is missing until Module.__init__ has run.
        for name, member in attributes.get(f"_{role}s", {}).items():
            if member is not None:
                members[name], roles[name] = member, role
    return members, roles

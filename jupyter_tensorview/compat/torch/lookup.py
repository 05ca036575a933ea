"""Looks up torch's private names, so that a release that drops one fails only one feature."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import Any

import torch


class MissingPrivateCall(RuntimeError):
    """This release of torch lacks something that a feature needs."""


def private(path: str, feature: str) -> Any:
    """The object at a dotted path. If it is missing, the error names `feature`."""
    try:
        return resolve_name(path)
    except (ImportError, AttributeError):
        raise MissingPrivateCall(
            f"{feature} needs {path}, which torch {torch.__version__} does not have"
        ) from None

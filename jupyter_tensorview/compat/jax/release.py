"""Which release of jax is installed, and which features it is too old for."""

from __future__ import annotations

import jax

_OLDEST_FOR_PROGRAMS = (0, 7)


class UnsupportedRelease(RuntimeError):
    """The installed jax is too old for a feature."""


def require_program_support(feature: str) -> None:
    """Arrays can be read under any release. Reading or running a jaxpr needs a recent one."""
    if jax.__version_info__[:2] < _OLDEST_FOR_PROGRAMS:
        oldest = ".".join(map(str, _OLDEST_FOR_PROGRAMS))
        raise UnsupportedRelease(
            f"{feature} needs jax {oldest} or later, and this is jax {jax.__version__}"
        )

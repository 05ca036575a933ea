"""The private calls by which a check gets between `torch.compile` and the user's backend."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch

from .lookup import private

_FEATURE = "placing a fault of torch.compile"
_FRAMES = "torch._dynamo.eval_frame"


@contextmanager
def backends_replaced(replace: Callable[[Any], Any]) -> Iterator[None]:
    """Inside, each compiled function uses ``replace(its backend)``, for which it is traced anew."""
    frames, config = private(_FRAMES, _FEATURE), private("torch._dynamo.config", _FEATURE)
    from_stance, innermost, wrapped = (
        private(f"{_FRAMES}.{name}", _FEATURE)
        for name in ("_callback_from_stance", "innermost_backend", "_create_wrapped_callback")
    )

    def callback_for(callback: Any) -> Any:
        return wrapped(replace(innermost(callback))) if callback else from_stance(callback)

    # Past the limit dynamo would run the function eagerly, in silence. And a float that it has
    # made symbolic cannot be passed from one part of a graph to another.
    settings = {"recompile_limit": config.recompile_limit + 1, "specialize_float": True}
    with patch.object(frames, "_callback_from_stance", callback_for), config.patch(settings):
        yield


@contextmanager
def eager_random_numbers() -> Iterator[None]:
    """Inside, inductor compiles code that draws what eager code would."""
    with private("torch._inductor.config", _FEATURE).patch(fallback_random=True):
        yield


def compile_arguments(backend: Any) -> str:
    """The arguments of `torch.compile` that choose this backend, as far as they can be written."""
    name, options = getattr(backend, "compiler_name", None), getattr(backend, "config", None)
    if name not in torch.compiler.list_backends(()):
        return "backend=your_backend"
    if not options:
        return f"backend={name!r}"
    is_plain = all(isinstance(value, bool | int | float | str) for value in options.values())
    return f"backend={name!r}, options={repr(options) if is_plain else 'your_options'}"


def map_tensors(function: Callable[[Any], Any], tree: Any) -> Any:
    return private("torch.utils._pytree.tree_map_only", "tv.check.layers")(
        torch.Tensor, function, tree
    )

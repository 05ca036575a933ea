"""What an fx node's metadata says: its op, module, source line and type."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from ....compat.torch.graphs import is_overload
from ...model import Origin, Scope, Type
from ..stacks import place_in_traceback
from ..torch_spelling.data import dtype_name, type_of


def origin_of(node: Any, outer: tuple[Scope, ...]) -> Origin:
    """`outer` is the scope of the node that holds this one's graph."""
    modules = tuple(node.meta.get("nn_module_stack", {}).items())
    if {type(kind) for _, (_, kind) in modules} - {str}:
        # A class in a cache's key would be kept alive.
        modules = tuple(
            (key, (path, getattr(kind, "__name__", kind))) for key, (path, kind) in modules
        )
    scope = _scopes(modules)
    if node.op == "call_module":
        # The line is the whole call, so it belongs to the module that makes it.
        scope = scope[:-1]
    if scope[: len(outer)] != outer:
        scope = outer
    location, stack = place_in_traceback(node.meta.get("stack_trace") or "")
    return Origin(op_name(node), scope, location, stack)


def op_name(node: Any) -> str:
    target = node.target
    if isinstance(target, str) or is_overload(target):
        return str(target)
    return str(getattr(target, "__name__", type(target).__name__))


@lru_cache(maxsize=4096)
def _scopes(modules: tuple[tuple[str, tuple[str, str]], ...]) -> tuple[Scope, ...]:
    return tuple(filter(None, (_scope(key, *module) for key, module in modules)))


@lru_cache(maxsize=4096)
def _scope(key: str, path: str, kind: str) -> Scope | None:
    """The key of a module's second call ends in "@1"."""
    call = re.search(r"@(\d+)$", str(key))
    # Dynamo writes "L['self'].layers[0]" where export writes "layers.0".
    # It names a module of torch's own "fn", and older releases reach its items by `getattr`.
    while (unwrapped := re.sub(r"^getattr\((.*), '(\w+)'\)", r"\1.\2", path)) != path:
        path = unwrapped
    path = re.sub(r"^L\['(?:self|fn)'\]|(?:\._modules)?\['?|'?\]", ".", path)
    path = ".".join(filter(None, path.split(".")))
    # A module that is a global of a library, as transformers makes of some functions.
    if path.startswith("G.__import_"):
        path, kind = path.split(".", 2)[-1], ""
    real = path and not path.startswith("_empty_nn_module_stack")
    return Scope(path, kind.rpartition(".")[2], int(call[1]) if call else 0) if real else None


def example_of(node: Any) -> Any:
    """The fake value that export or dynamo left, or the record that `ShapeProp` did."""
    meta = node.meta
    return next((meta[key] for key in ("val", "example_value", "tensor_meta") if key in meta), None)


def type_from(example: Any) -> Type | None:
    if type(example).__name__ == "TensorMetadata":
        shape = tuple(size if type(size) is int else str(size) for size in example.shape)
        return Type(dtype_name(example.dtype), shape)
    return type_of(example)

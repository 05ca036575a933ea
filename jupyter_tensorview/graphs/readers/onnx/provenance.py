"""Where a node came from: its modules and source line, from an exporter's metadata or its name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ...model import Origin, Scope
from ...names import snake_case
from ...outline import inherited_scopes
from ..stacks import place_in_traceback
from .schemas import domain_of

Scopes = tuple[Scope, ...]

_CHOSEN = re.compile(r"[^\d/:][^/:]*")
_COUNTED = re.compile(r".*(_\d+|\.\d{2,})")


def trace_origins(nodes: Sequence[Any], outer: Origin) -> list[Origin]:
    metadata = [{p.key: p.value for p in getattr(node, "metadata_props", ())} for node in nodes]
    scopes = [_scopes(node.name, facts) for node, facts in zip(nodes, metadata, strict=True)]
    places = (place_in_traceback(facts.get("pkg.torch.onnx.stack_trace", "")) for facts in metadata)
    ops = (f"{domain_of(node)}.{node.op_type}".lstrip(".") for node in nodes)
    # Optimisers add nodes with no metadata. Each is put inside what holds both its neighbours.
    return [
        Origin(op, scope or outer.scope, location or outer.location, stack)
        for op, scope, (location, stack) in zip(ops, inherited_scopes(scopes), places, strict=True)
    ]


def _scopes(name: str, metadata: dict[str, str]) -> Scopes | None:
    """From the namespace or else the name, without the last step, which is the node itself."""
    if "namespace" in metadata:
        return _from_namespace(metadata["namespace"].rpartition("/")[0])
    return _from_name(name.rpartition("/")[0]) if "/" in name else None


@lru_cache(maxsize=1024)
def _from_namespace(namespace: str) -> Scopes:
    """``: Net/layer1: torch.nn.Sequential/layer1.0: Block``, as torch's exporter writes it."""
    entries = (entry.partition(": ") for entry in namespace.split("/"))
    return tuple(Scope(path, cls.rpartition(".")[2]) for path, _, cls in entries if path)


@lru_cache(maxsize=1024)
def _from_name(name: str) -> Scopes:
    """``/layer1/layer1.0/conv1``, where a container's children repeat its name, or ``a/b``."""
    scopes: list[Scope] = []
    path = previous = ""
    for part in filter(None, name.split("/")):
        path += part[len(previous) :] if part.startswith(f"{previous}.") else f".{part}"
        scopes.append(Scope(path.lstrip(".")))
        previous = part
    return tuple(scopes)


def is_chosen(name: str) -> bool:
    """Whether a person seems to have picked a value's name, unlike ``val_12`` or ``/fc/Gemm_0``."""
    return bool(_CHOSEN.fullmatch(name)) and not _COUNTED.fullmatch(name)


def result_name(op: str) -> str:
    """
    >>> [result_name(op) for op in ("LayerNormalization", "MatMul")]
    ['layer_norm', 'matmul']
    """
    return snake_case(op).replace("normalization", "norm").replace("mat_mul", "matmul")

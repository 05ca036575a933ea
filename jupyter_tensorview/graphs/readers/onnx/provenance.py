"""Where a node came from: its modules and source line, from an exporter's metadata or its name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Any

from ....frames import Author, author_of
from ...model import Location, Origin, Scope
from ...names import snake_case
from .schemas import domain_of

Scopes = tuple[Scope, ...]

_FRAME = re.compile(r'File "(?P<file>[^"\n]*)", line (?P<line>\d+).*(?:\n {4,}(?P<text>.*))?')
_CHOSEN = re.compile(r"[^\d/:][^/:]*")
_COUNTED = re.compile(r".*(_\d+|\.\d{2,})")


def trace_origins(nodes: Sequence[Any], outer: Origin) -> list[Origin]:
    metadata = [{p.key: p.value for p in getattr(node, "metadata_props", ())} for node in nodes]
    scopes = [_scopes(node.name, facts) for node, facts in zip(nodes, metadata, strict=True)]
    stacks = [_stack(facts.get("pkg.torch.onnx.stack_trace", "")) for facts in metadata]
    return [
        Origin(
            f"{domain_of(node)}.{node.op_type}".lstrip("."),
            scope or outer.scope,
            stack[-1] if stack else outer.location,
            stack=stack,
        )
        for node, stack, scope in zip(nodes, stacks, _bridged(scopes), strict=True)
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


def _bridged(scopes: Sequence[Scopes | None]) -> list[Scopes]:
    """Optimisers add nodes with no metadata. Each is put inside what holds both neighbours."""
    following: list[Scopes] = [()]
    for scope in reversed(scopes):
        following.append(following[-1] if scope is None else scope)
    bridged: list[Scopes] = []
    before: Scopes = ()
    for scope, after in zip(scopes, reversed(following), strict=False):
        before = before if scope is None else scope
        shared = takewhile(lambda pair: pair[0] == pair[1], zip(before, after, strict=False))
        bridged.append(tuple(pair[0] for pair in shared))
    return bridged


@lru_cache(maxsize=1024)
def _stack(stack_trace: str) -> tuple[Location, ...]:
    """The user's frames, or all of them if none is the user's."""
    frames = list(_FRAME.finditer(stack_trace))
    frames = [frame for frame in frames if author_of(frame["file"]) <= Author.LIBRARY] or frames
    return tuple(Location(f["file"], int(f["line"]), (f["text"] or "").strip()) for f in frames)


def is_chosen(name: str) -> bool:
    """Whether a person seems to have picked a value's name, unlike ``val_12`` or ``/fc/Gemm_0``."""
    return bool(_CHOSEN.fullmatch(name)) and not _COUNTED.fullmatch(name)


def result_name(op: str) -> str:
    """
    >>> [result_name(op) for op in ("LayerNormalization", "MatMul")]
    ['layer_norm', 'matmul']
    """
    return snake_case(op).replace("normalization", "norm").replace("mat_mul", "matmul")

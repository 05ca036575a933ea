"""The key under which a user finds each value of a run."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from ...collections.paths import joined_path
from .model import KeptOp, KeptRun

_MOST_SUGGESTIONS = 3
_QUOTED_STEP = re.compile(r"""\[(['"])([^'"]*)\1\]""")


def keys_of(run: KeptRun) -> dict[str, tuple[int, ...]]:
    """Each key with its values. Only a module that was called more than once has several.

    Modules come first, then arguments, outputs, ops, weights and gradients.
    """
    keys = {path: tuple(values) for path, values in run.modules.items()}
    if run.dialect.startswith("ONNX"):
        keys = _without_inner_values(keys, run)
    repeats: Counter[str] = Counter()

    def add(name: str, value: int) -> None:
        key = name
        while key in keys:
            repeats[name] += 1
            key = f"{name}_{repeats[name]}"
        keys[key] = (value,)

    for name, value in run.arguments:
        add(name, value)
    for position, (path, value) in enumerate(run.outputs):
        add(f"output{path if position else ''}", value)
    for op in run.ops:
        for position, value in enumerate(op.outputs if op.kind != "update" else ()):
            add(_op_key(op) + (f"[{position}]" if position else ""), value)
    for number, kept in enumerate(run.values):
        if kept.name and kept.role in ("weight", "buffer", "constant"):
            add(kept.name, number)
    for name, value in run.gradients:
        add(f"{name}.grad", value)
    return keys


def _without_inner_values(
    modules: dict[str, tuple[int, ...]], run: KeptRun
) -> dict[str, tuple[int, ...]]:
    """ONNX may interleave the nodes of modules, so that one call looks like several."""
    readers: dict[int, list[str]] = defaultdict(list)
    for op in run.ops:
        for value in op.inputs:
            readers[value].append(f"{op.site.module}.")

    def is_inner(value: int, path: str) -> bool:
        return bool(readers[value]) and all(each.startswith(f"{path}.") for each in readers[value])

    return {
        path: (*(value for value in values[:-1] if not is_inner(value, path)), *values[-1:])
        for path, values in modules.items()
    }


def _op_key(op: KeptOp) -> str:
    """``h.3.attn/softmax``, or ``backward/h.3.attn/mm``."""
    return "/".join(filter(None, ["backward" if op.site.forward else "", op.site.module, op.name]))


def respelled(path: str) -> str:
    """A path that is written as Python, in the spelling of a key.

    >>> respelled("batch['enc']['x'][1]")
    'batch.enc.x[1]'
    """
    return _QUOTED_STEP.sub(lambda step: joined_path("_", step[2])[1:], path)


def matching_keys(pattern: str, keys: Iterable[str]) -> list[str]:
    """`*` stands for any text within one part of a path.

    >>> matching_keys("h.*.mlp", ["h.0.mlp", "h.0.mlp.act", "h.0.a.mlp", "h.11.mlp"])
    ['h.0.mlp', 'h.11.mlp']
    """
    expression = _expression_of(pattern)
    return [key for key in keys if re.fullmatch(expression, key)]


def _expression_of(pattern: str) -> str:
    return r"[^./\[\]]*".join(map(re.escape, re.split(r"\*+", pattern)))


def nearest_keys(wrong: str, keys: Sequence[str]) -> list[str]:
    """What was typed under a prefix that it lacks, such as a model's, and then similar keys.

    >>> nearest_keys("h.*.mlp", ["transformer.h.0.mlp"])[0]
    'transformer.h.*.mlp'
    """
    prefixed = re.compile(f"(.*[./]){_expression_of(wrong)}")
    longer = [found[1] + wrong for found in map(prefixed.fullmatch, keys) if found]
    similar = get_close_matches(wrong, keys, _MOST_SUGGESTIONS, cutoff=0.5)
    return [*dict.fromkeys(longer + similar)][:_MOST_SUGGESTIONS]

"""The modules of a finished run, as plain data that holds no tensor."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from ...graphs.model import Scope, Type
from ...tensors.scan.statistics import Statistics
from ...tensors.source import Array

#: The modules that are running, outermost first. It is empty in the function or model itself.
Nesting = tuple[Scope, ...]

_BITS = re.compile(r"\d+")
_ROOT = re.compile(r"args\[\d+\]|\w*")


@dataclass(frozen=True, slots=True, eq=False)
class RunValue:
    #: The variable that holds it in the listing of the ops.
    name: str
    type: Type | None
    statistics: Statistics
    #: What it holds that does harm. A mask's inf does none.
    alarm: Literal["", "nan", "inf"] = ""


@dataclass(frozen=True)
class Layer:
    """What a module gave and cost, over all its calls. The costs include its children's."""

    #: As ``named_modules()`` gives it; ``""`` for the whole.
    path: str
    class_name: str
    #: These three are of the first tensor that it returned. With none, the shape is None.
    shape: tuple[int, ...] | None
    dtype: str
    bytes: int
    #: The number of elements. A tied parameter counts once.
    parameters: int
    #: Of matrix products, convolutions and attention, at 2 for a multiply-add.
    flops: int
    #: The heavy ops that `flops` leaves out, since they have no formula.
    uncounted: tuple[str, ...]
    #: Without the time that recording took.
    seconds: float
    calls: int


@dataclass(frozen=True, eq=False)
class LayerNode:
    """A module under one caller. One that several modules call has a node under each."""

    nesting: Nesting
    layer: Layer
    #: Its first output, or a later call's if only that one holds a NaN or an inf.
    output: RunValue | None
    #: Some of the output's values, for a histogram.
    sample: Array | None
    #: In the order in which they first ran.
    children: tuple[LayerNode, ...]

    def walk(self) -> Iterator[LayerNode]:
        yield self
        for child in self.children:
            yield from child.walk()


def layers_by_path(root: LayerNode) -> dict[str, Layer]:
    layers: dict[str, Layer] = {}
    for node in root.walk():
        new, known = node.layer, layers.get(node.layer.path)
        if known is None:
            layers[new.path] = new
        elif node.nesting[-1] not in node.nesting[:-1]:  # a recursive call is counted already
            layers[new.path] = replace(
                known,
                flops=known.flops + new.flops,
                uncounted=tuple(dict.fromkeys(known.uncounted + new.uncounted)),
                seconds=known.seconds + new.seconds,
                calls=known.calls + new.calls,
            )
    return layers


def without_recursion(running: Nesting) -> Nesting:
    """A module that calls itself counts once, as it does in the site of an op."""
    return tuple(scope for scope, _ in groupby(running))


def root_of(path: str) -> str:
    """The argument that a path such as ``params.dense.w`` lies in. ``args[0]`` is one argument."""
    return _ROOT.findall(path)[0]


def known_shape(type: Type | None) -> tuple[int, ...] | None:
    """None for what is no tensor, and for a ragged one."""
    if type is None or type.shape is None:
        return None
    lengths = tuple(length for length in type.shape if isinstance(length, int))
    return lengths if len(lengths) == len(type.shape) else None


def bytes_of(type: Type | None) -> int:
    """
    >>> bytes_of(Type("bfloat16", (2, 3))), bytes_of(Type("bool", (5,)))
    (12, 5)
    """
    shape = known_shape(type)
    if type is None or shape is None:
        return 0
    bits = _BITS.search(type.name)
    return math.prod(shape) * (max(int(bits[0]) // 8, 1) if bits else 1)

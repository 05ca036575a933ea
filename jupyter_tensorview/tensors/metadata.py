"""What is known about a tensor without reading a value."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..options import Axis, Options

#: "other" has no statistics: strings, dates, records, objects, keys and raw bytes.
Kind = Literal["float", "int", "bool", "complex", "other"]


@dataclass(frozen=True)
class Spelling:
    """What a framework's repr writes around the values: ``tensor(`` … ``, dtype=…)``."""

    dialect: Literal["numpy", "torch", "jax"]
    opening: str
    suffixes: tuple[str, ...] = ()
    #: A line above the values, such as ``Parameter containing:``.
    heading: str = ""
    #: A name whose brackets go around the rest, as ``Parameter`` does around a subclass.
    wrapper: str = ""


@dataclass(frozen=True)
class Metadata:
    framework: str
    type_name: str
    dtype: str
    kind: Kind
    #: A string stands for a size that is symbolic, ragged or unknown. ``None``: no shape yet.
    shape: tuple[int | str, ...] | None
    spelling: Spelling
    #: The trailer's first word or words: ``CPUFloatType``, ``numpy float64``.
    type_label: str
    device: str | None = None
    nbytes: int | None = None
    #: What the short trailer adds after the shape.
    qualifiers: tuple[str, ...] = ()
    #: What the full trailer adds to that.
    details: tuple[str, ...] = ()
    #: What must be said whatever the options, or the values would mislead.
    notes: tuple[str, ...] = ()
    #: Autograd state in a word or two: ``requires_grad``, ``has grad``, ``TanhBackward0``.
    gradient: str | None = None
    #: Either empty or one entry for each axis.
    axis_names: tuple[str | None, ...] = ()
    #: Either empty or one entry for each axis: a label for every position along it.
    tick_labels: tuple[tuple[str, ...] | None, ...] = ()
    #: For a slice: what it takes along each axis of the original, and the length of that axis.
    taken: tuple[tuple[int | range, int], ...] = ()

    @cached_property
    def size(self) -> int | None:
        """The number of elements, where every axis has a known length."""
        lengths = [length for length in self.shape or () if isinstance(length, int)]
        known = self.shape is not None and len(lengths) == len(self.shape)
        return math.prod(lengths) if known else None

    def axis_name(self, axis: int) -> str | None:
        return self.axis_names[axis] if self.axis_names else None

    def ticks(self, axis: int) -> tuple[str, ...] | None:
        return self.tick_labels[axis] if self.tick_labels else None

    def position_of(self, axis: Axis, option: str) -> int:
        """The non-negative position of an axis that the user gave in this option."""
        rank = len(self.shape or ())
        if isinstance(axis, str) and axis in self.axis_names:
            return self.axis_names.index(axis)
        if isinstance(axis, int) and -rank <= axis < rank:
            return axis % rank
        names = f" with axes {self.axis_names}" if self.axis_names else ""
        raise ValueError(f"{option}: there is no axis {axis!r} in shape {self.shape}{names}")


def labelled(metadata: Metadata, options: Options) -> Metadata:
    """The metadata with the axis names and tick labels that the options give."""
    shape = metadata.shape
    if shape is None:
        return metadata
    if options.axis_names is not None:
        if len(options.axis_names) != len(shape):
            raise ValueError(
                f"axis_names: shape {shape} needs {len(shape)} names, not {len(options.axis_names)}"
            )
        metadata = replace(metadata, axis_names=options.axis_names)
    if options.labels:
        ticks = list(metadata.tick_labels or [None] * len(shape))
        for axis, labels in options.labels:
            position = metadata.position_of(axis, "labels")
            if len(labels) != shape[position]:
                raise ValueError(
                    f"labels: axis {axis!r} needs {shape[position]} labels, not {len(labels)}"
                )
            ticks[position] = labels
        metadata = replace(metadata, tick_labels=tuple(ticks))
    return metadata


_KINDS: dict[str, Kind] = {"f": "float", "i": "int", "u": "int", "b": "bool", "c": "complex"}


def kind_of(dtype: np.dtype[Any]) -> Kind:
    if dtype.type.__module__ == "ml_dtypes":  # numpy files most of these under "void"
        name = dtype.name
        return "complex" if "complex" in name else "float" if "float" in name else "int"
    return _KINDS.get(dtype.kind, "other")


def widened(values: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """The values in a dtype of numpy's own, which bfloat16, float8 and int4 are not."""
    if values.dtype.type.__module__ != "ml_dtypes":
        return values
    wide = {"float": np.float32, "complex": np.complex64}.get(kind_of(values.dtype), np.int8)
    return values.astype(wide)

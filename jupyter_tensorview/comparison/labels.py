"""Compares what gives the values of two tensors their meaning: labels, axis names and units."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from enum import Enum
from typing import Any

import numpy as np

from ..collections.objects import instance_dict
from ..collections.short_repr import brief
from ..tensors.source import Source


def label_differences(
    actual: object, expected: object, sources: tuple[Source, Source]
) -> Iterator[str]:
    """How the labels of two tensors of one shape differ. A bare array fits any labels."""
    names = [source.metadata.axis_names for source in sources]
    if _is_table(actual) and _is_table(expected):
        names = [_table_axis_names(actual), _table_axis_names(expected)]
        yield from _integer_column_differences(actual, expected)
    if all(names) and names[0] != names[1]:
        yield f"the axes are named {brief(names[0])} against {brief(names[1])}"
    ours, theirs = _labels(actual), _labels(expected)
    if ours is not None and theirs is not None:
        for what in {**ours, **theirs}:
            if what in ours and what in theirs:
                yield from _index_differences(what, ours[what], theirs[what])
            else:
                yield f"only {'actual' if what in ours else 'expected'} has {what}"
    meant = _meanings(expected)
    for what, one in _meanings(actual).items():
        if one is not None and (other := meant.get(what)) is not None and one != other:
            yield f"the {what} is {brief(one)} against {brief(other)}"
    yield from _attribute_differences(actual, expected)


def _attribute_differences(actual: object, expected: object) -> Iterator[str]:
    """The plain attributes of a subclass, such as the format of torchvision's bounding boxes."""
    if type(actual) is not type(expected) or not _is_instance(actual, "torch", "Tensor"):
        return
    theirs = instance_dict(expected)
    for name, one in instance_dict(actual).items():
        other = theirs.get(name, one)
        if name[:1] != "_" and _is_plain(one) and _is_plain(other) and one != other:
            yield f"{name} is {brief(one)} against {brief(other)}"


def _is_plain(value: object) -> bool:
    return (
        all(map(_is_plain, value)) if type(value) is tuple else isinstance(value, int | str | Enum)
    )


def labelled_parts(obj: Any) -> dict[Any, Any] | None:
    """The arrays of an xarray Dataset or a pandas Index, or ``None`` for anything else."""
    if _is_instance(obj, "pandas", "Index"):
        return {"labels": obj.to_series()}
    if not _is_instance(obj, "xarray", "Dataset"):
        return None
    return {name: obj[name] for name in obj.variables}


def _is_instance(obj: object, module: str, name: str) -> bool:
    cls = getattr(sys.modules.get(module), name, None)
    return cls is not None and issubclass(type(obj), cls)


def _is_table(obj: object) -> bool:
    return _is_instance(obj, "pandas", "DataFrame") or _is_instance(obj, "pandas", "Series")


def _table_axis_names(table: Any) -> tuple[Any, ...]:
    return tuple(tuple(axis.names) if axis.nlevels > 1 else axis.name for axis in table.axes)


def _labels(obj: Any) -> dict[str, Any] | None:
    """A pandas index for each axis, and for each further coordinate."""
    if _is_table(obj):
        axes, others = obj.axes, {}
    elif _is_instance(obj, "xarray", "DataArray"):
        axes = [obj.get_index(name) for name in obj.dims]
        others = {
            f"the coordinate {name!r}": sys.modules["pandas"].Index(np.ravel(coordinate.values))
            for name, coordinate in obj.coords.items()
            if name not in obj.dims
        }
    else:
        return None
    return {f"the labels of axis {axis}": index for axis, index in enumerate(axes)} | others


def _index_differences(what: str, ours: Any, theirs: Any) -> Iterator[str]:
    if ours.equals(theirs):
        return
    if len(ours) != len(theirs):
        yield f"{what}: {len(ours):,} against {len(theirs):,} of them"
        return
    # The first label that differs is found by halving, since only `equals` knows every dtype.
    start, stop = 0, len(ours)
    while stop - start > 1:
        middle = (start + stop) // 2
        is_equal = ours[start:middle].equals(theirs[start:middle])
        start, stop = (middle, stop) if is_equal else (start, middle)
    is_reordered = ours.isin(theirs).all() and theirs.isin(ours).all()
    order = " (the same labels in another order)" if is_reordered else ""
    yield f"{what}: {brief(ours[start])} against {brief(theirs[start])} at {start}{order}"


def _integer_column_differences(actual: Any, expected: Any) -> Iterator[str]:
    """A table of integers and floats is read as floats, whose tolerance would excuse a wrong id."""
    if actual.ndim == 1 or len({*actual.dtypes, *expected.dtypes}) == 1:
        return
    if not all(table.iloc[:0].to_numpy().dtype.kind in "fc" for table in (actual, expected)):
        return
    for at, dtypes in enumerate(zip(actual.dtypes, expected.dtypes, strict=True)):
        if any(dtype.kind in "iu" for dtype in dtypes):
            ours, theirs = (table.iloc[:, at].tolist() for table in (actual, expected))
            if ours != theirs:
                yield f"the integers of column {brief(actual.columns[at])} are not equal"


def _meanings(obj: Any) -> dict[str, object]:
    """Names, units and orders of categories, which count if both sides have them."""
    found: dict[str, object] = {"unit": _unit(obj)}
    if _is_instance(obj, "xarray", "DataArray"):
        units = {f"unit of {name!r}": _unit(each) for name, each in obj.coords.items()}
        found |= {"name": obj.name, **units}
    elif _is_table(obj):
        found["name"] = obj.name if obj.ndim == 1 else None
        for at, dtype in enumerate([obj.dtype] if obj.ndim == 1 else obj.dtypes):
            if dtype.name == "category":
                found[f"list of categories of column {at}"] = list(dtype.categories)
    return found


def _unit(obj: Any) -> str | None:
    """As xarray, astropy and unyt keep it."""
    if _is_instance(obj, "xarray", "DataArray"):
        unit = obj.attrs.get("units")
    elif isinstance(obj, np.ndarray):
        unit = getattr(obj, "unit", getattr(obj, "units", None))
    else:
        return None
    return None if unit is None else str(unit)

"""Finds NaN and inf in the fields of a structured array, which has no statistics as a whole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..document.words import shortened
from .metadata import kind_of
from .scan.passes import scan
from .scan.result import ScanRequest
from .source import Array, Block, Source, cut

_MOST_FIELDS_NAMED = 8
_LONGEST_NAME = 100


class _Field(Source):
    """One field of every record. If the field is an array, its axes follow those of the records."""

    def __init__(self, records: Source, path: tuple[str, ...], dtype: np.dtype[Any]) -> None:
        shape = (*records.shape, *dtype.shape)
        kind = kind_of(dtype.base)
        super().__init__(replace(records.metadata, shape=shape, dtype=dtype.base.name, kind=kind))
        self.residence = records.residence
        self._records, self._path = records, path

    def read(self, block: Block) -> Array:
        rank = len(self._records.shape)
        values = self._records.read(block[:rank])
        for name in self._path:
            values = values[name]
        return cut(values, (*[slice(None)] * rank, *block[rank:]))


def field_notes(source: Source, *, exact: bool) -> tuple[str, ...]:
    """A note for each float field with NaN or inf. Any other readable source has none."""
    if source.metadata.kind != "other":
        return ()
    dtype = source.read(tuple(slice(0, 0) for _ in source.shape)).dtype
    notes, sampled = [], False
    for path, field in _float_fields(dtype, ()):
        statistics = scan(_Field(source, path, field), ScanRequest(), exact=exact).statistics
        sampled |= not statistics.exact
        found = [
            f"{places.count:,} {what} ({'first ' if places.count > 1 else ''}"
            f"at {list(places.first[0])})"
            for what, places in (("NaN", statistics.nan), ("inf", statistics.inf))
            if places.count
        ]
        if found:
            name = shortened(repr(".".join(path)), _LONGEST_NAME)
            notes.append(f"field {name} has {' and '.join(found)}")
    if len(notes) > _MOST_FIELDS_NAMED:
        more = len(notes) - _MOST_FIELDS_NAMED
        notes[_MOST_FIELDS_NAMED:] = [f"and {more:,} more with NaN or inf"]
    if sampled:
        return (*notes, "only a sample of the records was checked for NaN and inf")
    return tuple(notes)


def _float_fields(
    dtype: np.dtype[Any], path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], np.dtype[Any]]]:
    for name in dtype.names or ():
        field = dtype[name]
        if field.base.names:
            for inner, held in _float_fields(field.base, (*path, name)):
                yield inner, np.dtype((held.base, (*field.shape, *held.shape)))
        elif kind_of(field.base) in ("float", "complex"):
            yield (*path, name), field

"""All that a display of one tensor needs: plain, bounded and frozen."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from ..options import Options
from .excerpt import Excerpt, take_excerpt
from .metadata import Metadata, labelled
from .slicing import Selection, sliced
from .source import Index, Packed, Source
from .style import PrintStyle
from .survey import Survey, take_survey

#: A sparse tensor takes a line for each entry, so it is cut sooner than a dense one.
_ENTRY_THRESHOLD = 16


@dataclass(frozen=True)
class Snapshot:
    metadata: Metadata
    #: The framework's print options when the snapshot was taken, under the user's.
    style: PrintStyle
    excerpt: Excerpt | None = None
    #: For a sparse tensor, where each value of the one-dimensional excerpt stands.
    entries: tuple[Index, ...] | None = None
    #: Statistics and pictures. Absent where the digits say everything.
    survey: Survey | None = None
    parts: tuple[tuple[str, Snapshot], ...] = ()
    #: Why there are no values to show.
    unavailable: str | None = None

    @property
    def elided(self) -> bool:
        """Whether there are values that the digits leave out."""
        if self.excerpt is not None:
            return self.excerpt.elided
        return (
            not self.parts
            or len(self.parts) != (self.metadata.shape or (0,))[0]
            or any(part.elided for _, part in self.parts)
        )


def take_snapshot(source: Source, options: Options, *, pictures: bool = True) -> Snapshot:
    """Reads what a display needs. Text alone needs no `pictures`."""
    metadata = labelled(source.metadata, options)
    style = source.print_style().under(options)
    parts = _parts(source, options, pictures)
    snapshot = _digits(source, Snapshot(metadata, style, parts=parts), options)
    if snapshot.unavailable:
        return snapshot
    survey = take_survey(source, metadata, options, elided=snapshot.elided, pictures=pictures)
    return replace(snapshot, survey=survey) if survey else snapshot


def take_sliced_snapshot(source: Source, selection: Selection, options: Options) -> Snapshot:
    """The snapshot of ``tensor[selection]``, under options that name the whole tensor's axes."""
    source.metadata = labelled(source.metadata, options)
    rest = replace(options, axes=None, axis_names=None, labels=None)
    return take_snapshot(sliced(source, selection), rest)


def _parts(source: Source, options: Options, pictures: bool) -> tuple[tuple[str, Snapshot], ...]:
    parts = source.parts()
    if not parts:
        return ()
    options = replace(options, axes=None, axis_names=None, labels=None)
    if source.packed() is not None:  # the statistics of the whole cover its components
        options = replace(options, stats="off")
    pictures = pictures and len(parts) == 1
    return tuple((label, take_snapshot(part, options, pictures=pictures)) for label, part in parts)


def _digits(source: Source, bare: Snapshot, options: Options) -> Snapshot:
    packed = source.packed()
    if packed is not None:
        return bare if bare.parts else _entries(packed, bare, options)
    if source.unavailable:
        return replace(bare, unavailable=source.unavailable)
    if source.residence == "lazy":
        if options.stats != "exact":
            return replace(bare, unavailable='not computed; stats="exact" computes it')
        if math.prod(source.shape) > bare.style.threshold:
            return bare  # every corner would be a computation of its own
    return replace(bare, excerpt=take_excerpt(source, bare.style))


def _entries(packed: Packed, bare: Snapshot, options: Options) -> Snapshot:
    if packed.values.unavailable:
        return replace(bare, unavailable=packed.values.unavailable)
    excerpt = take_excerpt(
        packed.values, replace(bare.style, threshold=_ENTRY_THRESHOLD).under(options)
    )
    entries = tuple(map(packed.locate, excerpt.edges[0].positions))
    return replace(bare, excerpt=excerpt, entries=entries)

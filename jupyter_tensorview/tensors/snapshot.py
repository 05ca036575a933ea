"""All that a display of one tensor needs: plain, bounded and frozen."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..document.words import shortened
from ..options import Options, without_axes
from .accelerator import Deferred, Transfers, ready
from .analysis import Analysis, analyze_for_display, analyze_values
from .excerpt import Excerpt, start_excerpt, take_excerpt
from .highlights import TopEntries, top_entries
from .metadata import Metadata, labelled
from .records import field_notes
from .slicing import Selection, sliced
from .source import ArraySource, Index, Packed, Source
from .style import PrintStyle

#: A sparse tensor takes a line for each entry, so it is cut sooner than a dense one.
_ENTRY_THRESHOLD = 16
#: Several parts share the room that one tensor has.
_PART_THRESHOLD, _PART_EDGEITEMS = 250, 2
#: Up to this many token ids are all kept, though the text shows only their corners.
_MOST_IDS = 4096
_LONGEST_NAME, _LONGEST_SUFFIX = 100, 2000

NOT_COMPUTED = 'not computed; stats="exact" computes it'


@dataclass(frozen=True)
class TensorSnapshot:
    metadata: Metadata
    #: The framework's print options when the snapshot was taken, overridden by the user's.
    style: PrintStyle
    excerpt: Excerpt | None = None
    #: Every value, for token ids that the excerpt elides.
    all_ids: Excerpt | None = None
    #: For a sparse tensor, where each value of the one-dimensional excerpt stands.
    entries: tuple[Index, ...] | None = None
    #: Statistics and pictures. Absent where the digits say everything.
    analysis: Analysis | None = None
    #: Where the digits hold every value, text needs no analysis: `analyzed` makes it, under these.
    deferred: Options | None = None
    #: The greatest values along a labelled axis, for each of a few rows.
    top: tuple[TopEntries, ...] = ()
    parts: tuple[tuple[str, TensorSnapshot], ...] = ()
    #: Why there are no values to show.
    unavailable: str | None = None
    #: Whether it is the value of a cell. Text that a program asks for always has the digits.
    is_automatic: bool = False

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

    def analyzed(self) -> TensorSnapshot:
        """The snapshot with the analysis that was deferred, if one was."""
        if self.deferred is None or self.excerpt is None:
            return self
        source = ArraySource(self.metadata, self.excerpt.values)
        found = analyze_for_display(
            source, self.metadata, self.deferred, elided=False, pictures=True
        )
        return replace(self, analysis=found, deferred=None)

    def analysis_of_digits(self) -> Analysis | None:
        """Pictures of the excerpt, for a dense tensor of numbers that is shown whole."""
        if self.excerpt is None or self.entries is not None or self.metadata.kind == "other":
            return None
        values = self.excerpt.values
        return analyze_values(values) if values.size > 1 and values.dtype.kind != "O" else None


def take_snapshot(source: Source, options: Options, *, pictures: bool = True) -> TensorSnapshot:
    """Reads what a display needs. Text alone needs no `pictures`."""
    metadata = labelled(source.metadata, options)
    style = source.print_style().under(options)
    parts = _parts(source, options, pictures)
    snapshot = _digits(source, TensorSnapshot(_bounded(metadata), style, parts=parts), options)
    if snapshot.unavailable:
        return snapshot
    if pictures and _may_defer_analysis(snapshot, options):
        return replace(snapshot, deferred=options)
    analysis = analyze_for_display(
        source, metadata, options, elided=snapshot.elided, pictures=pictures
    )
    if analysis:
        snapshot = replace(snapshot, analysis=analysis)
    if snapshot.excerpt is None or snapshot.entries is not None or options.stats == "off":
        return snapshot
    if analysis and analysis.ids and snapshot.elided and (metadata.size or 0) <= _MOST_IDS:
        all_ids = take_excerpt(source, replace(style, threshold=_MOST_IDS))
        snapshot = replace(snapshot, all_ids=all_ids)
    if snapshot.elided and (notes := field_notes(source, exact=options.stats == "exact")):
        noted = replace(snapshot.metadata, notes=(*metadata.notes, *notes))
        snapshot = replace(snapshot, metadata=noted)
    if pictures and metadata.tick_labels and source.residence != "lazy":
        greatest_at = analysis.statistics.high_at if analysis else None
        snapshot = replace(snapshot, top=top_entries(source, metadata, greatest_at))
    return snapshot


def _may_defer_analysis(snapshot: TensorSnapshot, options: Options) -> bool:
    """Not with options that may not fit the tensor, since that must be said at once."""
    is_whole = snapshot.excerpt is not None and snapshot.entries is None and not snapshot.elided
    return is_whole and not (options.axes or options.image or snapshot.metadata.tick_labels)


def take_digit_snapshots(sources: Iterable[Source], options: Options) -> list[TensorSnapshot]:
    """`take_snapshot` of each with no statistics, and with one transfer for all dense corners."""
    options, transfers = replace(options, stats="off"), Transfers()

    def start(source: Source) -> Deferred[TensorSnapshot]:
        is_plain = not (source.unavailable or source.packed() or source.parts())
        if not is_plain or source.residence == "lazy":
            return ready(take_snapshot(source, options))
        metadata = _bounded(labelled(source.metadata, options))
        style = source.print_style().under(options)
        excerpt = start_excerpt(source, style, transfers)
        return lambda: TensorSnapshot(metadata, style, excerpt())

    return [finish() for finish in list(map(start, sources))]


def take_sliced_snapshot(source: Source, selection: Selection, options: Options) -> TensorSnapshot:
    """The snapshot of ``tensor[selection]``, under options that name the whole tensor's axes."""
    source.metadata = labelled(source.metadata, options)
    return take_snapshot(sliced(source, selection), without_axes(options))


def auto_display_snapshot(source: Source, options: Options, *, pictures: bool) -> TensorSnapshot:
    """For the value of a cell. Default axis options that do not fit it are skipped, with a note."""
    plain = replace(without_axes(options), image=options.image and None)
    try:
        snapshot = take_snapshot(source, options, pictures=pictures)
    except ValueError as misfit:
        if options == plain:
            raise
        notes = (*source.metadata.notes, f"not applied: {misfit}")
        source.metadata = replace(source.metadata, notes=notes)
        snapshot = take_snapshot(source, plain, pictures=pictures)
    return replace(snapshot, is_automatic=True)


def _bounded(metadata: Metadata) -> Metadata:
    """The metadata with long names of classes, fields and axes shortened."""

    def cut(name: str) -> str:
        return shortened(name, _LONGEST_NAME)

    spelling = metadata.spelling
    suffixes = tuple(shortened(suffix, _LONGEST_SUFFIX) for suffix in spelling.suffixes)
    return replace(
        metadata,
        type_name=cut(metadata.type_name),
        spelling=replace(spelling, opening=cut(spelling.opening[:-1]) + "(", suffixes=suffixes),
        axis_names=tuple(name and cut(name) for name in metadata.axis_names),
        tick_labels=tuple(ticks and tuple(map(cut, ticks)) for ticks in metadata.tick_labels),
    )


def _parts(
    source: Source, options: Options, pictures: bool
) -> tuple[tuple[str, TensorSnapshot], ...]:
    parts = source.parts()
    if not parts:
        return ()
    options = without_axes(options)
    if len(parts) > 1 and options.threshold is None and options.edgeitems is None:
        options = replace(options, threshold=_PART_THRESHOLD, edgeitems=_PART_EDGEITEMS)
    if source.packed() is not None:  # the statistics of the whole cover its components
        options = replace(options, stats="off")
    pictures = pictures and len(parts) == 1
    return tuple((label, take_snapshot(part, options, pictures=pictures)) for label, part in parts)


def _digits(source: Source, bare: TensorSnapshot, options: Options) -> TensorSnapshot:
    packed = source.packed()
    if packed is not None:
        return bare if bare.parts else _entries(packed, bare, options)
    if source.unavailable:
        return replace(bare, unavailable=source.unavailable)
    if source.residence == "lazy":
        if options.stats != "exact":
            return replace(bare, unavailable=NOT_COMPUTED)
        if math.prod(source.shape) > bare.style.threshold:
            return bare  # every corner would be a computation of its own
    return replace(bare, excerpt=take_excerpt(source, bare.style))


def _entries(packed: Packed, bare: TensorSnapshot, options: Options) -> TensorSnapshot:
    if packed.values.unavailable:
        return replace(bare, unavailable=packed.values.unavailable)
    excerpt = take_excerpt(
        packed.values, replace(bare.style, threshold=_ENTRY_THRESHOLD).under(options)
    )
    entries = tuple(map(packed.locate, excerpt.edges[0].positions))
    return replace(bare, excerpt=excerpt, entries=entries)

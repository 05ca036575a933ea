"""The lines that are said of a tensor: its metadata, labels, statistics and places of note."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...document.line import Line, Span, line_of
from ...document.markup import TONE_COLOURS
from ...document.words import format_index, format_shape, printable, shortened
from ..excerpt import Excerpt
from ..highlights import OutlierLines, TopEntries
from ..metadata import Metadata
from ..snapshot import TensorSnapshot
from ..tiling import Tiling
from .document import DigitsDocument
from .statistics import DIGITS, Phrase, format_statistic

_LONGEST_DTYPE, _LONGEST_LABEL = 120, 24
_APART = "\xa0\xa0 "


def metadata_line(metadata: Metadata) -> Line:
    """``torch.Tensor float32 (2, 3) cpu``: what the short trailer says, in the usual words."""
    shape = metadata.shape
    if shape is not None and metadata.axis_names:
        pairs = zip(metadata.axis_names, shape, strict=True)
        shape = tuple(f"{name}: {length}" if name else length for name, length in pairs)
    # The qualifier of a sharded array may be its device over again.
    state = dict.fromkeys([metadata.device, metadata.gradient, *metadata.qualifiers])
    return line_of(
        Span(f"{metadata.framework}.{metadata.type_name}", "faint"),
        shortened(metadata.dtype, _LONGEST_DTYPE),
        Span(format_shape(shape), "strong"),
        Span(" · ".join(filter(None, state)), "faint"),
    )


def alarms_line(digits: DigitsDocument) -> Line:
    """How many of the digits are NaN or inf, for where no statistics say so."""
    tones = digits.tones if digits.axes else []
    where = " shown" if digits.elided else ""
    return line_of(
        Span(f"{tones.count('nan'):,} NaN{where}", "nan") if "nan" in tones else None,
        Span(f"{tones.count('inf'):,} inf{where}", "inf") if "inf" in tones else None,
    )


def statistics_lines(phrases: list[Phrase]) -> Iterator[Line]:
    """The ordinary phrases on one line, and those about NaN and inf on the next."""
    for alarming in (False, True):
        if said := [phrase.line for phrase in phrases if (phrase.tone in TONE_COLOURS) == alarming]:
            yield _spread(said)


def highlight_lines(snapshot: TensorSnapshot, precision: int | None) -> Iterator[Line]:
    """The lines that hold the outliers, and the top entries along a labelled axis."""
    metadata, analysis = snapshot.metadata, snapshot.analysis
    if analysis and analysis.overview and analysis.outliers:
        tiling = analysis.overview.tiling
        named = (_outlier_text(lines, tiling, metadata) for lines in analysis.outliers)
        yield (Span("outliers in", "faint"), " ", "; ".join(named))
    heads = [_row_name(top, metadata) for top in snapshot.top]
    for head, top in zip(heads, snapshot.top, strict=True):
        entries = (
            (
                Span(_label(metadata, top.axis, index[top.axis]), "strong", index),
                f"\xa0{format_statistic(value, precision or DIGITS)}",
            )
            for index, value in zip(top.indices, top.values, strict=True)
        )
        yield _spread([(Span(head.ljust(max(map(len, heads)), "\xa0"), "faint"),), *entries])


def label_lines(metadata: Metadata, excerpt: Excerpt, linewidth: int) -> Iterator[str]:
    """For the text: the labels of the positions on show, as ``key: The, cat, ..., down``."""
    for axis, edges in enumerate(excerpt.edges):
        if not metadata.ticks(axis):
            continue
        labels = [_label(metadata, axis, at) for at in edges.positions]
        if edges.cut:
            labels.insert(edges.head, "...")
        line = f"{printable(metadata.axis_name(axis) or f'axis {axis}')}: {labels[0]}"
        for label in labels[1:]:
            if len(f"{line}, {label},") > linewidth:
                yield f"{line},"
                line = f"  {label}"
            else:
                line += f", {label}"
        yield line


def _spread(phrases: Iterable[Line]) -> Line:
    return tuple(piece for phrase in phrases for piece in (_APART, *phrase))[1:]


def _outlier_text(lines: OutlierLines, tiling: Tiling, metadata: Metadata) -> str:
    """``columns 138, 447``, ``head 3``."""
    axis, is_plural = lines.axis, len(lines.spans) > 1 or len(lines.spans[0]) > 1
    noun = {tiling.rows: "row", tiling.columns: "column"}.get(axis)
    if noun and is_plural:
        noun += "s"
    name = metadata.axis_name(axis) or noun or f"axis {axis} at"
    places = [_place(metadata, axis, span) for span in lines.spans]
    return f"{name} {', '.join([*places, '…'] if lines.more else places)}"


def _place(metadata: Metadata, axis: int, span: range) -> str:
    if len(span) > 1:
        return f"{span.start}:{span.stop}"
    label = f" ({_label(metadata, axis, span.start)})" if metadata.ticks(axis) else ""
    return f"{span.start}{label}"


def _row_name(top: TopEntries, metadata: Metadata) -> str:
    """``top``, or with the row that it is of: ``top of [0, 3, :] cat``."""
    index, shape = top.indices[0], metadata.shape or ()
    others = [axis for axis, length in enumerate(shape) if axis != top.axis and length != 1]
    if not others:
        return "top"
    row = format_index(":" if axis == top.axis else at for axis, at in enumerate(index))
    labels = [_label(metadata, axis, index[axis]) for axis in others if metadata.ticks(axis)]
    return " ".join(["top of", row, *labels])


def _label(metadata: Metadata, axis: int, position: int) -> str:
    """In quotes if it is empty, holds a comma or has a space at an end, as many tokens do."""
    label = shortened(printable((metadata.ticks(axis) or ())[position]), _LONGEST_LABEL)
    return label if label and label == label.strip() and "," not in label else f"'{label}'"

"""Decides what the display of a tensor says."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ...document.line import Line, Span, line_text
from ...document.words import format_index, printable
from ...options import Options
from ..analysis import FEW_FLOATS, Analysis
from ..excerpt import Excerpt, take_excerpt
from ..metadata import widened
from ..pictures.chart import ChartScale, lay_out_chart_figure
from ..pictures.document import FigureDocument
from ..pictures.picture_layout import lay_out_histogram, lay_out_image, lay_out_overview
from ..snapshot import TensorSnapshot
from ..source import Array, ArraySource, Index
from ..style import DEFAULT_STYLE, PrintStyle
from .digits import padded_cells
from .digits_layout import lay_out_excerpt
from .document import DigitsDocument, Figures, Mode, PlainDisplay, RichDisplay, TensorDocument
from .facts import alarms_line, highlight_lines, label_lines, metadata_line, statistics_lines
from .literal import write_literal
from .statistics import (
    DIGITS,
    Phrase,
    format_share,
    format_statistic,
    phrases_of,
    sample_note,
    telling_digits,
)
from .trailer import finer_style, full_facts, notes_of, trailer_text

#: A tensor with more digits than this on show is left to the static output.
MOST_CELLS = 20_000
#: A browser counts exactly up to here.
LARGEST_COUNT = 2**53 - 1
#: Fewer than usual, so that short axes are cut too.
_ABRIDGED_EDGEITEMS = 2
_UNREAD = 'the rest is unchecked: stats="exact" reads it'


def lay_out_tensor(
    snapshot: TensorSnapshot, options: Options, *, brief: bool = False
) -> TensorDocument:
    """A `brief` document is its digits: a constant has them too, and no picture stands by."""
    if options.stats == "off":
        snapshot = replace(snapshot, analysis=None, deferred=None)
    return TensorDocument(
        plain=partial(_plain_display, snapshot, options),
        rich=cache(lambda: _rich_display(snapshot.analyzed(), options, brief)),
        parts=tuple(
            (printable(label), lay_out_tensor(part, options, brief=brief))
            for label, part in snapshot.parts
        ),
        abridged=partial(_abridged_display, snapshot, options),
    )


def lay_out_digits(
    snapshot: TensorSnapshot, options: Options, *, first_slice_only: bool = False
) -> DigitsDocument | None:
    """The digits, with more precision where values that differ would all look alike."""
    excerpt = snapshot.excerpt
    if excerpt is None:
        return None
    finer = finer_style(snapshot, options)
    style = finer[0] if finer else snapshot.style.under(options)
    digits = lay_out_excerpt(excerpt, snapshot.metadata, style, first_slice_only=first_slice_only)
    nothing = "" if excerpt.values.size else _nothing_text(snapshot)
    return replace(digits, entries=snapshot.entries, nothing=nothing)


def lay_out_chart(
    title: Line,
    values: Array,
    *,
    low: Array | None = None,
    row_labels: Sequence[str] | None = None,
    steps_per_column: int = 1,
    marks: Sequence[tuple[Index, str]] = (),
    scale: ChartScale = "auto",
    label_width: int = 0,
) -> TensorDocument:
    """A title and a picture of a measure over steps, which run along the last axis.

    Args:
        title: All that the text says.
        values: A curve, or a row for each of `row_labels`. Masked values are left blank.
        low: With this, each column is the band from `low` to `values`.
        row_labels: For a matrix, at most 64.
        steps_per_column: How many steps a column stands for.
        marks: Indices into `values` to ring in red, each with its label.
        scale: "log", "linear", "ratio", or "auto" to decide by the values.
        label_width: Labels at the left are padded to this many characters, so that charts line up.
    """
    arguments = values, low, row_labels, steps_per_column, marks, scale, label_width
    figures = cache(lambda: Figures(lay_out_chart_figure(*arguments)))
    rich = RichDisplay(title, ("heat map",), figures)
    return TensorDocument(lambda: PlainDisplay(line_text(title), ()), lambda: rich, ())


def _plain_display(snapshot: TensorSnapshot, options: Options) -> PlainDisplay:
    metadata, excerpt, analysis = snapshot.metadata, snapshot.excerpt, snapshot.analysis
    style = snapshot.style.under(options)
    trailer = trailer_text(metadata, options.trailer)
    if (
        snapshot.is_automatic
        and options.stats != "off"
        and (one := _constant_of(snapshot, options))
    ):
        literal = write_literal(metadata, None, style, f"all {one.text}")
        return PlainDisplay(f"{literal} {trailer}".rstrip(), tuple(notes_of(snapshot)))
    lines = []
    if excerpt is not None and snapshot.entries is not None:
        lines += _entry_lines(excerpt, snapshot.entries, metadata.spelling.dialect, style)
        excerpt = None
    lines.append(trailer)
    if excerpt is not None:
        lines += label_lines(metadata, excerpt, style.linewidth)
    if analysis and snapshot.elided:
        said = ", ".join(map(str, _phrases(analysis, snapshot, options)))
        if not analysis.statistics.exact:
            said = f"{sample_note(analysis.statistics, metadata.size)}: {said}; {_UNREAD}"
        lines.append(said)
    lines += notes_of(snapshot)
    if finer := finer_style(snapshot, options):
        examples = ", ".join(finer[1])
        lines.append(f"these values differ; at precision {finer[0].precision}: {examples}")
    return PlainDisplay(write_literal(metadata, excerpt, style), tuple(filter(None, lines)))


def _abridged_display(snapshot: TensorSnapshot, options: Options) -> PlainDisplay | None:
    """For numbers that are all on show, unless the user's own threshold asked for that."""
    excerpt, style = snapshot.excerpt, snapshot.style.under(options)
    if excerpt is None or snapshot.elided or snapshot.parts or snapshot.entries is not None:
        return None
    is_asked = options.threshold is not None or excerpt.values.size > DEFAULT_STYLE.threshold
    if is_asked or (analyzed := snapshot.analyzed()).analysis is None:
        return None
    source = ArraySource(snapshot.metadata, excerpt.values)
    corners = take_excerpt(source, replace(style, threshold=0, edgeitems=_ABRIDGED_EDGEITEMS))
    return _plain_display(replace(analyzed, excerpt=corners), options) if corners.elided else None


def _entry_lines(
    excerpt: Excerpt, entries: tuple[Index, ...], dialect: str, style: PrintStyle
) -> list[str]:
    indices = [format_index(index) for index in entries]
    width = max(map(len, indices), default=0)
    cells = padded_cells(excerpt.values, dialect, style)[0]
    lines = [f"  {index:<{width}}  {cell}" for index, cell in zip(indices, cells, strict=True)]
    (axis,) = excerpt.edges
    if axis.cut:
        lines.insert(axis.head, "  ...")
    return lines


def _rich_display(snapshot: TensorSnapshot, options: Options, brief: bool) -> RichDisplay:
    metadata, excerpt, analysis = snapshot.metadata, snapshot.excerpt, snapshot.analysis
    pictured = analysis is not None and analysis.overview is not None
    picture_first = pictured and not (analysis and analysis.ids)
    # Beside a picture of the whole, the corners of one slice are enough unless more was asked for.
    asked = options.threshold is not None or options.edgeitems is not None
    one_slice = picture_first and snapshot.elided and not asked
    digits = lay_out_digits(snapshot, options, first_slice_only=one_slice)
    opens: list[Mode] = []
    if analysis and picture_first:
        opens.append("image" if analysis.image else "heat map")
    if not picture_first or asked or options.precision is not None or _is_few(snapshot):
        opens.append("digits")
    notes = notes_of(snapshot)
    if analysis and analysis.refusal:
        notes.append(analysis.refusal)
    if analysis and not analysis.statistics.exact:
        notes.append(f"{sample_note(analysis.statistics, metadata.size)}; {_UNREAD}")
    statistics = (*_statistics(snapshot, options), *highlight_lines(snapshot, options.precision))
    dense = excerpt is not None and snapshot.entries is None and bool(metadata.size)
    all_digits = None
    if snapshot.all_ids and not asked:
        all_digits = lay_out_digits(replace(snapshot, excerpt=snapshot.all_ids), options)
    rich = RichDisplay(
        metadata=metadata_line(metadata),
        details=printable(" · ".join(full_facts(metadata))),
        trailer=options.trailer,
        alarms=alarms_line(digits) if digits and not analysis else (),
        title_beside_digits=bool(digits and digits.is_narrow and not (analysis or statistics)),
        notes=tuple(notes),
        statistics=statistics,
        digits=digits,
        opens=tuple(opens),
        figures=cache(partial(_figures, snapshot, from_digits=not (pictured or brief))),
        kind=metadata.kind,
        shape=tuple(map(int, metadata.shape or ())) if dense else None,
        axis_names=tuple(name and printable(name) for name in metadata.axis_names),
        fits_browser=_fits_browser(snapshot),
        all_digits=all_digits,
        taken=metadata.taken,
    )
    if not brief and (value := _constant_of(snapshot, options)):
        constant = (Span("all", "faint"), " ", value)
        # The explorer holds what it reads against the heat map.
        figures = cache(lambda: Figures(rich.figures().heat_map))
        return replace(rich, constant=constant, alarms=(), statistics=(), figures=figures)
    return rich


def _constant_of(snapshot: TensorSnapshot, options: Options) -> Span | None:
    """The one value of a constant tensor, unless an option asks for its digits or its picture."""
    asked = options.threshold, options.edgeitems, options.axes, options.image or None
    if asked != (None,) * len(asked) or options.scale != "auto" or not _is_constant(snapshot):
        return None
    digits = lay_out_digits(snapshot, options, first_slice_only=True)
    return Span(digits.cells[0], digits.tones[0] or "strong") if digits else None


def _is_constant(snapshot: TensorSnapshot) -> bool:
    """Whether every value was read, all are the same, and they are too many to see that at once."""
    metadata, excerpt = snapshot.metadata, snapshot.excerpt
    size = metadata.size or 0
    if size <= FEW_FLOATS or metadata.kind in ("complex", "other") or any(metadata.tick_labels):
        return False
    if excerpt is None or snapshot.entries is not None or snapshot.parts:
        return False
    if not excerpt.values.size or np.ma.is_masked(excerpt.values):
        return False
    if not snapshot.elided:
        values = widened(np.asarray(excerpt.values))
        return bool((values == values.flat[0]).all() or np.isnan(values).all())
    found = snapshot.analysis.statistics if snapshot.analysis else None
    if found is None or not found.exact:
        return False
    finite = found.count if found.min == found.max else 0
    return size in (finite, found.nan.count, found.positive_inf.count, found.negative_inf.count)


def _statistics(snapshot: TensorSnapshot, options: Options) -> Iterator[Line]:
    analysis = snapshot.analysis
    if analysis is None:
        return
    found, phrases = analysis.statistics, _phrases(analysis, snapshot, options)
    if analysis.classes and not found.masked:  # their counts say more than their mean does
        phrases = [each for each in phrases if each.tone]
    if not found.exact:
        share = format_share(found.size, snapshot.metadata.size or found.size)
        phrases.append(Phrase("", f"sampled ({share})", tone="strong"))
    yield from statistics_lines(phrases)


def _is_few(snapshot: TensorSnapshot) -> bool:
    """Whether the digits stay on show beside a picture that was asked for."""
    return not snapshot.elided and (snapshot.metadata.size or 0) <= FEW_FLOATS


def _phrases(analysis: Analysis, snapshot: TensorSnapshot, options: Options) -> list[Phrase]:
    phrases = phrases_of(analysis.statistics, snapshot.metadata.kind, options.precision)
    return [each for each in phrases if not (analysis.ids and each.label in ("mean", "std"))]


def _nothing_text(snapshot: TensorSnapshot) -> str:
    if snapshot.elided and snapshot.metadata.size:
        return "⋯"
    return "empty" if snapshot.entries is None else "no stored values"


def _figures(snapshot: TensorSnapshot, from_digits: bool) -> Figures:
    metadata = snapshot.metadata
    analysis = snapshot.analysis
    if from_digits and not snapshot.elided:
        analysis = snapshot.analysis_of_digits()
    if analysis is None:
        return Figures()
    return Figures(
        _with_last_value(lay_out_overview(analysis, metadata), snapshot),
        lay_out_image(analysis.image, analysis, metadata) if analysis.image else None,
        lay_out_histogram(analysis.histogram, metadata) if analysis.histogram else None,
    )


def _with_last_value(
    figure: FigureDocument | None, snapshot: TensorSnapshot
) -> FigureDocument | None:
    """A series, such as a loss over steps, says where it ends."""
    excerpt = snapshot.excerpt
    if figure is None or excerpt is None or snapshot.metadata.kind not in ("float", "int"):
        return figure
    tiling = figure.tiling
    is_series = tiling.rows is None and tiling.shape[tiling.columns] == snapshot.metadata.size
    is_series &= not (figure.has_bars or figure.classes or figure.axes[tiling.columns].labelled)
    if not (is_series and excerpt.values.size) or np.ma.is_masked(excerpt.values.flat[-1]):
        return figure
    last = widened(np.asarray(excerpt.values)).ravel()[-1].item()
    scale = figure.scale
    digits = telling_digits(scale.low, scale.high) if scale else DIGITS
    return replace(figure, last=f"last {format_statistic(last, digits)}")


def _fits_browser(snapshot: TensorSnapshot) -> bool:
    metadata, excerpt = snapshot.metadata, snapshot.excerpt
    lengths = [length for length in metadata.shape or () if isinstance(length, int)]
    return (
        max(lengths, default=0) <= LARGEST_COUNT
        and (excerpt is None or excerpt.values.size <= MOST_CELLS)
        and all(_fits_browser(part) for _, part in snapshot.parts)
    )

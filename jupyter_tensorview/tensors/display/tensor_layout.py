"""Decides what the display of a tensor says."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ...document.line import Line, Span, line_text
from ...document.words import format_index, printable
from ...options import Options
from ..analysis import FEW_FLOATS, Analysis
from ..excerpt import Excerpt
from ..pictures.chart import ChartScale, lay_out_chart_figure
from ..pictures.picture_layout import lay_out_histogram, lay_out_image, lay_out_overview
from ..snapshot import TensorSnapshot
from ..source import Array, Index
from ..style import PrintStyle
from .digits import padded_cells
from .digits_layout import lay_out_excerpt
from .document import DigitsDocument, Figures, Mode, PlainDisplay, RichDisplay, TensorDocument
from .facts import alarms_line, highlight_lines, metadata_line, statistics_lines
from .literal import write_literal
from .statistics import Phrase, phrases_of, sample_note
from .trailer import finer_style, full_facts, notes_of, trailer_text

Result = TypeVar("Result")

#: A tensor with more digits than this on show is left to the static output.
MOST_CELLS = 20_000
#: A browser counts exactly up to here.
LARGEST_COUNT = 2**53 - 1
_UNREAD = 'the rest is unchecked: stats="exact" reads it'


def lay_out_tensor(
    snapshot: TensorSnapshot, options: Options, *, brief: bool = False
) -> TensorDocument:
    """A `brief` document has no pictures to switch to where its digits say everything."""
    if options.stats == "off":
        snapshot = replace(snapshot, analysis=None, deferred=None)
    return TensorDocument(
        plain=_once(partial(_plain_display, snapshot, options)),
        rich=_once(lambda: _rich_display(snapshot.analyzed(), options, brief)),
        parts=tuple(
            (printable(label), lay_out_tensor(part, options, brief=brief))
            for label, part in snapshot.parts
        ),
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


def inline_values(snapshot: TensorSnapshot, options: Options) -> Line | None:
    """All the values on one line, as ``[[1, 2], [3, nan]]``. ``None`` if some are left out."""
    digits = None if snapshot.elided or snapshot.entries else lay_out_digits(snapshot, options)
    if digits is None:
        return None
    cells = map(Span, digits.cells, digits.tones)

    def nested(lengths: list[int]) -> Iterator[Span | str]:
        if not lengths:
            yield next(cells)
            return
        yield "["
        for at in range(lengths[0]):
            yield from [", "] * (at > 0)
            yield from nested(lengths[1:])
        yield "]"

    pieces: list[Span | str] = []
    for piece in nested([axis.length for axis in digits.axes] if digits.padded else [0]):
        if isinstance(piece, Span) and piece.tone:
            pieces.append(piece)
            continue
        before = pieces.pop() if pieces and isinstance(pieces[-1], str) else ""
        pieces.append(f"{before}{piece if isinstance(piece, str) else piece.text}")
    return tuple(pieces)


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
    rich = RichDisplay(
        metadata=title,
        details="",
        trailer="short",
        alarms=(),
        title_beside_digits=False,
        notes=(),
        statistics=(),
        digits=None,
        opens=("heat map",),
        figures=_once(lambda: Figures(lay_out_chart_figure(*arguments))),
        kind="float",
        shape=None,
        axis_names=(),
        fits_browser=True,
    )
    return TensorDocument(lambda: PlainDisplay(line_text(title), ()), lambda: rich, ())


def _once(compute: Callable[[], Result]) -> Callable[[], Result]:
    """`functools.cache` for no arguments. That takes longer to set up than a small repr."""
    results: list[Result] = []

    def result() -> Result:
        if not results:
            results.append(compute())
        return results[0]

    return result


def _plain_display(snapshot: TensorSnapshot, options: Options) -> PlainDisplay:
    metadata, excerpt, analysis = snapshot.metadata, snapshot.excerpt, snapshot.analysis
    style = snapshot.style.under(options)
    lines = []
    if excerpt is not None and snapshot.entries is not None:
        lines += _entry_lines(excerpt, snapshot.entries, metadata.spelling.dialect, style)
        excerpt = None
    lines.append(trailer_text(metadata, options.trailer))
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


def _entry_lines(
    excerpt: Excerpt, entries: tuple[Index, ...], dialect: str, style: PrintStyle
) -> list[str]:
    indices = [format_index(index) for index in entries]
    width = max(map(len, indices), default=0)
    cells = padded_cells(excerpt.values, dialect, style)[0]
    lines = [f"  {index:<{width}}  {cell}" for index, cell in zip(indices, cells, strict=True)]
    (axis,) = excerpt.edges
    lines[axis.head : axis.head] = ["  ..."] * axis.cut
    return lines


def _rich_display(snapshot: TensorSnapshot, options: Options, brief: bool) -> RichDisplay:
    metadata, excerpt, analysis = snapshot.metadata, snapshot.excerpt, snapshot.analysis
    pictured = analysis is not None and analysis.overview is not None
    # Beside a picture of the whole, the corners of one slice are enough unless more was asked for.
    asked = options.threshold is not None or options.edgeitems is not None
    one_slice = pictured and snapshot.elided and not asked
    digits = lay_out_digits(snapshot, options, first_slice_only=one_slice)
    opens: list[Mode] = []
    if analysis and pictured:
        opens.append("image" if analysis.image else "heat map")
    if not pictured or asked or options.precision is not None or _is_few(snapshot):
        opens.append("digits")
    notes = notes_of(snapshot)
    statistics: list[Line] = []
    if analysis:
        phrases = _phrases(analysis, snapshot, options)
        # The counts of classes say more than their mean does.
        counted = analysis.classes and not analysis.statistics.masked
        statistics += statistics_lines([each for each in phrases if each.tone or not counted])
        notes += [analysis.refusal] if analysis.refusal else []
        if not analysis.statistics.exact:
            notes.append(f"{sample_note(analysis.statistics, metadata.size)}; {_UNREAD}")
    statistics += highlight_lines(snapshot, options.precision)
    dense = excerpt is not None and snapshot.entries is None and bool(metadata.size)
    return RichDisplay(
        metadata=metadata_line(metadata),
        details=printable(" · ".join(full_facts(metadata))),
        trailer=options.trailer,
        alarms=alarms_line(digits) if digits and not analysis else (),
        title_beside_digits=bool(digits and digits.is_narrow and not (analysis or statistics)),
        notes=tuple(notes),
        statistics=tuple(statistics),
        digits=digits,
        opens=tuple(opens),
        figures=_once(partial(_figures, snapshot, from_digits=not (pictured or brief))),
        kind=metadata.kind,
        shape=tuple(map(int, metadata.shape or ())) if dense else None,
        axis_names=tuple(name and printable(name) for name in metadata.axis_names),
        fits_browser=_fits_browser(snapshot),
    )


def _is_few(snapshot: TensorSnapshot) -> bool:
    """Whether the digits stay on show beside a picture that was asked for."""
    return not snapshot.elided and (snapshot.metadata.size or 0) <= FEW_FLOATS


def _phrases(analysis: Analysis, snapshot: TensorSnapshot, options: Options) -> list[Phrase]:
    return phrases_of(analysis.statistics, snapshot.metadata.kind, options.precision)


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
        lay_out_overview(analysis, metadata),
        lay_out_image(analysis.image, analysis, metadata) if analysis.image else None,
        lay_out_histogram(analysis.histogram, metadata) if analysis.histogram else None,
    )


def _fits_browser(snapshot: TensorSnapshot) -> bool:
    metadata, excerpt = snapshot.metadata, snapshot.excerpt
    lengths = [length for length in metadata.shape or () if isinstance(length, int)]
    return (
        max(lengths, default=0) <= LARGEST_COUNT
        and (excerpt is None or excerpt.values.size <= MOST_CELLS)
        and all(_fits_browser(part) for _, part in snapshot.parts)
    )

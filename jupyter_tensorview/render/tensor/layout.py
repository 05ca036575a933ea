"""Decides what the display of a tensor says."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ...options import Options
from ...tensors.analysis import Analysis
from ...tensors.excerpt import Excerpt
from ...tensors.snapshot import TensorSnapshot
from ...tensors.source import Index
from ...tensors.style import PrintStyle
from ..line import Line, Span, line_of
from ..pictures.layout import lay_out_histogram, lay_out_image, lay_out_overview
from ..statistics import Phrase, phrases_of, sample_note
from ..words import format_index, format_shape, printable, shortened
from .digits import padded_cells
from .digits_layout import lay_out_excerpt
from .document import DigitsDocument, Figures, Mode, PlainDisplay, RichDisplay, TensorDocument
from .literal import write_literal
from .trailer import finer_style, notes_of, trailer_text

Result = TypeVar("Result")

#: A tensor with more digits than this on show is left to the static output.
MOST_CELLS = 20_000
#: A browser counts exactly up to here.
LARGEST_COUNT = 2**53 - 1
_LONGEST_DTYPE = 120
_UNREAD = 'the rest is unchecked: stats="exact" reads it'


def lay_out_tensor(
    snapshot: TensorSnapshot, options: Options, *, brief: bool = False
) -> TensorDocument:
    """A `brief` document has no pictures to switch to where its digits say everything."""
    if options.stats == "off" and snapshot.analysis:
        snapshot = replace(snapshot, analysis=None)
    return TensorDocument(
        plain=_once(partial(_plain_display, snapshot, options)),
        rich=_once(partial(_rich_display, snapshot, options, brief)),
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
    if not pictured or asked or options.precision is not None:
        opens.append("digits")
    notes = notes_of(snapshot)
    if analysis and not analysis.statistics.exact:
        notes.append(f"{sample_note(analysis.statistics, metadata.size)}; {_UNREAD}")
    dense = excerpt is not None and snapshot.entries is None and bool(metadata.size)
    return RichDisplay(
        title=_title(snapshot, None if analysis else digits),
        notes=tuple(notes),
        statistics=_statistics_lines(_phrases(analysis, snapshot, options)) if analysis else (),
        digits=digits,
        opens=tuple(opens),
        figures=_once(partial(_figures, snapshot, from_digits=not (pictured or brief))),
        trailer=options.trailer,
        trailers={form: trailer_text(metadata, form) for form in ("short", "full")},
        kind=metadata.kind,
        shape=tuple(map(int, metadata.shape or ())) if dense else None,
        axis_names=tuple(name and printable(name) for name in metadata.axis_names),
        fits_browser=_fits_browser(snapshot),
    )


def _title(snapshot: TensorSnapshot, digits: DigitsDocument | None) -> Line:
    """The type, dtype, shape and device, and how many of `digits` are NaN or inf."""
    metadata = snapshot.metadata
    shape = metadata.shape
    if shape is not None and metadata.axis_names:
        pairs = zip(metadata.axis_names, shape, strict=True)
        shape = tuple(f"{name}: {length}" if name else length for name, length in pairs)
    tones = digits.tones if digits and digits.axes else []
    where = " shown" * snapshot.elided
    return line_of(
        Span(f"{metadata.framework}.{metadata.type_name}", "faint"),
        shortened(metadata.dtype, _LONGEST_DTYPE),
        Span(format_shape(shape), "strong"),
        Span(" · ".join(filter(None, [metadata.device, metadata.gradient])), "faint"),
        Span(f"{tones.count('nan'):,} NaN{where}", "nan") if "nan" in tones else None,
        Span(f"{tones.count('inf'):,} inf{where}", "inf") if "inf" in tones else None,
    )


def _phrases(analysis: Analysis, snapshot: TensorSnapshot, options: Options) -> list[Phrase]:
    return phrases_of(analysis.statistics, snapshot.metadata.kind, options.precision)


def _statistics_lines(phrases: list[Phrase]) -> tuple[Line, ...]:
    """The ordinary phrases on one line, and those about NaN and inf on the next."""
    lines: dict[bool, Line] = {False: (), True: ()}
    for phrase in phrases:
        line = lines[bool(phrase.tone)]
        lines[bool(phrase.tone)] = (*line, *["\xa0\xa0 "] * bool(line), *phrase.line)
    return tuple(filter(None, lines.values()))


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

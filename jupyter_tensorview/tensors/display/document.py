"""The document of a tensor: all that its text, HTML and JSON are written from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from markupsafe import Markup

from ...document.base import Document
from ...document.line import Line, Tone
from ...document.payload import Json
from ..metadata import Kind
from ..source import Array, Index
from ..style import PrintStyle

if TYPE_CHECKING:
    from ..pictures.document import FigureDocument, HistogramDocument

Mode = Literal["digits", "image", "heat map"]

#: In characters.
_NARROW = 82
#: In values. A table of counts or a small square matrix keeps its columns.
_LONGEST_ROW = 32


@dataclass(frozen=True)
class ExactFloats:
    """Enough to write real values again at any precision."""

    #: The shortest decimals that read back as the same floats.
    values: list[str]
    bits: int
    notation: Literal["fixed", "scientific", "whole"]
    #: Whether the precision is an upper limit, as in numpy.
    shortest: bool


@dataclass(frozen=True)
class DigitsAxis:
    length: int
    #: The positions that have values.
    positions: tuple[int, ...]
    #: The label of each of those positions.
    ticks: tuple[str, ...] | None


@dataclass(frozen=True, eq=False)
class DigitsDocument:
    """Values as their framework writes them. Each list is row-major; late slices may be absent."""

    axes: tuple[DigitsAxis, ...]
    kind: Kind
    style: PrintStyle
    #: Padded on the right, so that decimal points line up when cells are set to the right.
    padded: list[str]
    #: "nan", "inf", "faint" for a masked value, or "".
    tones: list[Tone]
    #: The opacity of each cell's background, negative for a negative value.
    shades: list[float]
    #: One for real values, and two for complex ones. Only the interactive view needs them.
    floats: Callable[[], tuple[ExactFloats, ...]]
    #: The values themselves, if they are real floats that a browser can hold and none is masked.
    real_values: Array | None = None
    #: For a sparse tensor, the index of each cell.
    entries: tuple[Index, ...] | None = None
    #: What to say where there are no cells.
    nothing: str = ""

    @property
    def cells(self) -> list[str]:
        return [cell.strip() for cell in self.padded]

    @property
    def elided(self) -> bool:
        return any(len(axis.positions) < axis.length for axis in self.axes)

    @property
    def has_long_rows(self) -> bool:
        """Whether a few whole rows are each too long for a window, and so wrap."""
        if len(self.axes) < 2 or self.elided or any(axis.ticks for axis in self.axes):
            return False
        return self.axes[-1].length > _LONGEST_ROW

    @property
    def is_narrow(self) -> bool:
        """Whether all the slices, side by side, are no wider than a line of the plain repr."""
        if not (self.axes and self.padded):
            return True
        *outer, columns = self.axes
        widest = max(map(len, [*self.padded, *(columns.ticks or ())]))
        rows = len(outer[-1].positions) if outer else 1
        margin = max(map(len, outer[-1].ticks or ["00"])) + 2 if outer else 0
        slices = len(self.padded) // (rows * len(columns.positions))
        return slices * (len(columns.positions) * (widest + 2) + margin) <= _NARROW


@dataclass(frozen=True)
class Figures:
    heat_map: FigureDocument | None = None
    image: FigureDocument | None = None
    histogram: HistogramDocument | None = None


@dataclass(frozen=True)
class PlainDisplay:
    """What only the text shows."""

    #: The framework's own repr.
    literal: str
    #: The stored values of a sparse tensor, the trailer, the statistics and the notes.
    lines: tuple[str, ...]


@dataclass(frozen=True)
class RichDisplay:
    """What HTML and JSON show."""

    #: The type, dtype, shape and device. It takes the trailer's place, and "off" hides it.
    metadata: Line
    #: What is on show at first. With a picture and no "digits", those are folded.
    opens: tuple[Mode, ...]
    #: Where the digits say everything, only the interactive view needs these, to switch to.
    figures: Callable[[], Figures]
    #: What a full trailer adds to the metadata.
    details: str = ""
    trailer: str = "short"
    #: The counts of NaN and inf among the digits, where there are no statistics.
    alarms: Line = ()
    #: Whether the digits are narrow, and the metadata stands beside them to save a line.
    title_beside_digits: bool = False
    notes: tuple[str, ...] = ()
    statistics: tuple[Line, ...] = ()
    digits: DigitsDocument | None = None
    kind: Kind = "float"
    #: The shape, if the tensor is dense and has values, so that a kernel can explore it.
    shape: Index | None = None
    axis_names: tuple[str | None, ...] = ()
    #: Whether a browser can count its positions and hold its digits.
    fits_browser: bool = True
    #: Every value, where `digits` has only the corners. They are folded.
    all_digits: DigitsDocument | None = None
    #: Where every value is the same: what is said in place of digits, statistics and pictures.
    constant: Line = ()
    #: For a slice, as `Metadata.taken`.
    taken: tuple[tuple[int | range, int], ...] = ()


@dataclass(frozen=True)
class TensorDocument(Document):
    """Each display is laid out when it is first asked for, so that text alone stays cheap."""

    plain: Callable[[], PlainDisplay]
    rich: Callable[[], RichDisplay]
    #: Labelled tensors that are shown with this one: ragged components, a tangent.
    parts: tuple[tuple[str, TensorDocument], ...]
    #: The corners and the statistics, where `plain` has every value.
    abridged: Callable[[], PlainDisplay | None] = lambda: None
    #: Whether it stands under a row of a table, which has the frame and the metadata already.
    in_row: bool = False

    kind = "tensor"

    def to_text(self) -> str:
        from .tensor_text import to_text

        return to_text(self)

    def to_html(self) -> Markup:
        from .tensor_html import to_html

        return to_html(self)

    def to_json(self) -> Json | None:
        from .tensor_payload import to_payload

        return to_payload(self)

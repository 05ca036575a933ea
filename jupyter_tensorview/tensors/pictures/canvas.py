"""Places labels and marks around a bitmap, in pixels from its top left corner."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from markupsafe import Markup

from ...document.markup import NEUTRAL, joined, tag
from ...document.words import printable, shortened

#: The width of a character and the height of a line, in the small type of labels.
CHARACTER, LINE = 6.1, 12
SMALL = f"font-size:10px;line-height:{LINE}px"
_LONGEST_LABEL = 16
_GAP = 4
FITS = "max-width:100%"
#: In pixels. No notebook is narrower.
_ALWAYS_FITS = 280


def label_of(text: str, most: int = _LONGEST_LABEL) -> str:
    """A user's label, on one short line."""
    return shortened(printable(text[: most + 1]), most)


def width_of(text: str) -> int:
    """At least the width of the widest line. Beyond Latin letters, a glyph may be twice as wide."""
    lines = text.split("\n")
    return math.ceil(CHARACTER * max(len(t) + sum(c > "\u2e7f" for c in t) for t in lines))


@dataclass
class Canvas:
    """Its margins grow to hold whatever is put outside the bitmap."""

    width: int
    height: int
    left: int = 0
    top: int = 0
    right: int = 0
    bottom: int = 0
    _labels: list[Markup] = field(default_factory=list)
    _marks: list[Markup] = field(default_factory=list)

    def begin_group(self, name: str) -> None:
        """Without styles the labels run on under the bitmap, and only then is this name seen."""
        self._labels.append(
            tag("span", tag("br") if self._labels else None, f"{name}:", style="display:none")
        )

    def write(self, text: str, x: float, y: float, align: float = 0) -> None:
        """Faint text with its top at `y`. `align` is 0 to start at `x`, and 1 to end there."""
        width = width_of(text)
        x -= width * align
        self.reserve(x, y, width, LINE)
        self._add_label(text, self.placed(x, y))

    def write_beside(self, lines: list[str], y: float, pitch: int = LINE, x: int = 0) -> None:
        """Lines that end just left of `x`, each in the middle of `pitch` pixels."""
        text = "\n".join(lines)
        width = width_of(text) + _GAP
        self.reserve(x - width, y, width, pitch * len(lines))
        style = f"right:100%;margin-right:{_GAP - x}px;top:{y:.0f}px;text-align:right"
        spacing = "" if pitch == LINE else f";line-height:{pitch}px"
        self._add_label(text, f"position:absolute;{style}{spacing}")

    def write_after(self, text: str, y: float) -> None:
        """Bold text that starts just right of the bitmap."""
        self.reserve(self.width, y, width_of(text) + 2 * _GAP, LINE)
        style = f"position:absolute;left:100%;margin-left:{2 * _GAP}px;top:{y:.0f}px"
        self._marks.append(tag("b", text, style=style))

    def write_hanging(self, text: str, x: float, y: float, drop: int) -> None:
        """A label at the foot of a thin line that hangs from `x`, `y`."""
        self.reserve(x, y, width_of(text) + 3, drop + LINE)
        style = f"padding:{drop}px 0 0 2px;border-left:1px solid rgba({NEUTRAL},.5)"
        self._add_label(text, f"{self.placed(x, y)};{style}")

    def mark(
        self, x: float, y: float, style: str, text: str = "", title: str = "", size: int = 0
    ) -> None:
        """Something at full strength, above the bitmap and the labels. `size` makes it square."""
        self._marks.append(
            tag("div", text, style=f"{self.placed(x, y, size)};{style}", title=title)
        )

    def reserve(self, x: float, y: float, width: float, height: float) -> None:
        """Widens the margins to hold this box."""
        self.left, self.top = max(self.left, math.ceil(-x)), max(self.top, math.ceil(-y))
        self.right = max(self.right, math.ceil(x + width - self.width))
        self.bottom = max(self.bottom, math.ceil(y + height - self.height))

    def _add_label(self, text: str, style: str) -> None:
        self._labels.append(tag("span", text, style=style))

    def placed(self, x: float, y: float, size: int = 0) -> str:
        """The style of something at this place, which follows a bitmap that is squeezed."""
        style = f"position:absolute;left:{x:.0f}px;top:{y:.0f}px"
        if size:
            style += f";width:{size}px;height:{size}px"
        if self.width > _ALWAYS_FITS and x > 0:
            style += f";left:{100 * x / self.width:.2f}%"
        return style

    def around(self, bitmap: Markup) -> Markup:
        """In a narrow window the bitmap is squeezed across, so that none of it is cut off."""
        fits = self.width <= _ALWAYS_FITS
        size = f"{'width' if fits else 'max-width'}:{self.width}px;height:{self.height}px"
        margin = f"margin:{self.top}px {self.right}px {self.bottom}px {self.left}px"
        # The labels are placed, so the spaces between them take no room until styles are dropped.
        labels = tag("div", joined(self._labels, " "), style="opacity:.62;height:0")
        style = f"position:relative;white-space:pre;{SMALL};{size};{margin}"
        drawn = tag("div", bitmap, labels, self._marks, style=style)
        outer = f"width:{self.left + self.width + self.right}px;{FITS}"
        return drawn if fits else tag("div", drawn, style=outer)

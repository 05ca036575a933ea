"""The document of a run: all that its text, HTML and JSON are written from.

It serves a probe, and the program of a comparison of two runs.
"""

from __future__ import annotations

from dataclasses import dataclass

from markupsafe import Markup

from ....document.base import Document
from ....document.payload import Json
from ....graphs.display.document import GraphDocument
from ....tensors.display.document import TensorDocument


@dataclass(frozen=True)
class ValueSummary:
    """What stands beside a value in the program."""

    type: str
    #: The least and greatest finite value, or why they were not read.
    range: str = ""
    #: The mean and the standard deviation.
    spread: str = ""
    #: The counts of NaN and inf.
    flaws: str = ""
    #: "nan" or "inf" for an alarm. A mask's inf raises none.
    tone: str = ""
    #: In a comparison of runs, in place of the statistics: its error against its counterpart, the
    #: key of that counterpart, and the error's place on the strip's scale, from 0 to 1.
    error: str = ""
    counterpart: str = ""
    heat: float | None = None

    @property
    def cells(self) -> tuple[str, str, str]:
        """Its columns. NaN and inf take the place of the mean, which says little beside them."""
        if self.error:
            return self.type, self.error, self.counterpart
        return self.type, self.range, self.flaws or self.spread

    def __str__(self) -> str:
        facts = ", ".join(filter(None, [self.range, self.spread, self.flaws]))
        return f"{self.type} {(self.error and f'error {self.error}') or facts}".strip()


@dataclass(frozen=True)
class OperandPanel:
    """An input or an output of the op that a finding blames."""

    #: "input", "output", or "" for a tensor that came from outside the run.
    role: str
    name: str
    #: Its type and statistics, for where there is no `tensor`.
    summary: str
    tensor: TensorDocument | None
    #: What follows its name in the text: `brief`, and then `digits` if it has only a few.
    brief: str
    digits: TensorDocument | None


@dataclass(frozen=True)
class FindingPanel:
    """Reads as "`label`: `culprit`; `explanation`", then `source` and `consequence`."""

    #: "nan", "inf" or "error". A "mask" raises no alarm, and gets one faint line.
    tone: str
    label: str
    culprit: str
    explanation: str = ""
    source: str = ""
    consequence: str = ""
    statement: int | None = None
    operands: tuple[OperandPanel, ...] = ()
    #: Whether the operands are on show at first.
    open: bool = False


@dataclass(frozen=True)
class StripBar:
    """Consecutive ops, of which `statement` has the greatest value."""

    ops: int
    #: From 0 to 1.
    height: float
    value: str
    statement: int
    #: "nan" or "inf". Such a bar has the full height.
    tone: str = ""
    backward: bool = False
    #: Whether it holds the first divergence of two runs.
    marked: bool = False


@dataclass(frozen=True)
class RunStrip:
    """A bar chart of one quantity along the run."""

    caption: str
    bars: tuple[StripBar, ...]
    bottom: str
    top: str
    #: Whether the top is the limit of a dtype.
    at_ceiling: bool
    #: The kind and the name of each colour that needs explaining.
    legend: tuple[tuple[str, str], ...]
    #: The chart in block characters, and the key to those.
    blocks: str
    blocks_key: str


@dataclass(frozen=True)
class CodeRow:
    text: str
    summary: ValueSummary | None = None
    #: The badge of a blamed op, and its tone.
    mark: str = ""
    tone: str = ""
    #: For the op that raised, the types of its inputs.
    input_types: str = ""


@dataclass(frozen=True)
class CommentRow:
    """A source line, or a note of ops that are left out."""

    text: str


@dataclass(frozen=True)
class FoldRow:
    name: str
    note: str
    rows: tuple[ProgramRow, ...]
    open: bool
    #: Text cannot be clicked open, so it may show a fold that starts closed elsewhere.
    open_in_text: bool
    #: Of its last result.
    summary: ValueSummary | None


ProgramRow = CodeRow | CommentRow | FoldRow


@dataclass(frozen=True)
class ProbeDocument(Document):
    #: The headline of a run that raises no alarm, else "".
    verdict: str
    findings: tuple[FindingPanel, ...]
    strip: RunStrip | None
    #: The statements, with the title, the facts and the closing notes.
    program: GraphDocument
    #: One for each of `program.symbols`.
    values: tuple[ValueSummary, ...]
    #: The program as static output nests it.
    rows: tuple[ProgramRow, ...]
    #: The heading and the width in characters of each of a value's `cells`.
    columns: tuple[tuple[str, int], ...]
    #: For a comparison of runs, the statement of the first divergence and its badge.
    mark: tuple[int, str] | None = None
    #: Whether a front end can ask for the tensor of any symbol, with its number as the key.
    opens_values: bool = False

    kind = "probe"

    def to_text(self) -> str:
        from .text import to_text

        return to_text(self)

    def to_html(self) -> Markup:
        from .html import to_html

        return to_html(self)

    def to_json(self) -> Json | None:
        from .payload import to_payload

        return to_payload(self)

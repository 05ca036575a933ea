"""The composite document, and the blocks that it is made of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from textwrap import indent
from typing import Literal

from markupsafe import Markup

from . import markup
from .base import Document
from .line import Line, line_html, line_payload, line_text
from .markup import fold, frame, joined, tag
from .payload import Json, present
from .words import printable, printable_lines


class ReportBlock(ABC):
    """A part of a report. ``schema/report.json`` describes its JSON."""

    @abstractmethod
    def text_lines(self) -> Iterator[str]: ...

    @abstractmethod
    def to_html(self) -> Markup: ...

    @abstractmethod
    def to_json(self) -> Json: ...

    def has_text(self) -> bool:
        """False for a block that holds pictures alone."""
        return True

    def narrowed(self, width: int) -> ReportBlock:
        return self


class _StaticOnly(Exception):
    """An embedded document has no payload, so the static output must show the whole report."""


def _text_lines(blocks: Iterable[ReportBlock]) -> Iterator[str]:
    return (line for block in blocks for line in block.text_lines())


def _html(blocks: Iterable[ReportBlock]) -> Markup:
    return joined(block.to_html() for block in blocks)


def _json(blocks: Iterable[ReportBlock]) -> list[Json]:
    return [block.to_json() for block in blocks]


def _narrowed(blocks: Iterable[ReportBlock], width: int) -> tuple[ReportBlock, ...]:
    return tuple(block.narrowed(width) for block in blocks)


@dataclass(frozen=True)
class Report(Document):
    """Blocks, one under another. An output that is made of them needs a layout and no more."""

    blocks: tuple[ReportBlock, ...]

    kind = "report"

    def to_text(self) -> str:
        return "\n".join(_text_lines(self.blocks))

    def to_html(self) -> Markup:
        return frame(_html(self.blocks))

    def to_json(self) -> Json | None:
        try:
            return {"blocks": _json(self.blocks)}
        except _StaticOnly:
            return None

    def narrowed(self, width: int) -> Report:
        return Report(_narrowed(self.blocks, width))


@dataclass(frozen=True)
class Paragraph(ReportBlock):
    line: Line
    #: The key of a row in a table of the report. The line's indices lead to that row's tensor.
    key: str | None = None

    def text_lines(self) -> Iterator[str]:
        yield line_text(self.line)

    def to_html(self) -> Markup:
        return markup.line(line_html(self.line))

    def to_json(self) -> Json:
        written: Json = {"type": "paragraph", "line": line_payload(self.line)}
        return written if self.key is None else written | {"key": self.key}


@dataclass(frozen=True)
class Headline(Paragraph):
    """The first line of a report. A browser puts a button beside it that copies the text."""

    def to_json(self) -> Json:
        return super().to_json() | {"headline": True}


@dataclass(frozen=True)
class Preformatted(ReportBlock):
    """Text that keeps its spaces and line breaks."""

    text: str

    def text_lines(self) -> Iterator[str]:
        return map(printable, self.text.split("\n"))

    def to_html(self) -> Markup:
        return markup.preformatted(self.text)

    def to_json(self) -> Json:
        return {"type": "text", "text": printable_lines(self.text)}


@dataclass(frozen=True)
class Callout(ReportBlock):
    """Blocks with a rule at their left. Text indents all lines but the first."""

    #: "nan" is red and "inf" is purple. Without one the rule is grey.
    tone: Literal["", "nan", "inf"]
    blocks: tuple[ReportBlock, ...]

    def text_lines(self) -> Iterator[str]:
        for at, line in enumerate(_text_lines(self.blocks)):
            yield indent(line, "  ") if at else line

    def to_html(self) -> Markup:
        colour = markup.TONE_COLOURS.get(self.tone, markup.NEUTRAL)
        style = f"margin:4px 0;padding:1px 8px;border-left:3px solid rgba({colour},.6)"
        if self.tone:
            style += f";{markup.fill(colour, 0.07)}"
        return tag("div", _html(self.blocks), style=style)

    def to_json(self) -> Json:
        return {"type": "callout", "blocks": _json(self.blocks), **present(tone=self.tone)}

    def narrowed(self, width: int) -> Callout:
        return replace(self, blocks=_narrowed(self.blocks, width - 2))


@dataclass(frozen=True)
class ByMedium(ReportBlock):
    """The same facts twice: as text puts them, and for where there is emphasis and folding."""

    text: tuple[ReportBlock, ...]
    rich: tuple[ReportBlock, ...]

    def has_text(self) -> bool:
        return bool(self.text)

    def text_lines(self) -> Iterator[str]:
        return _text_lines(self.text)

    def to_html(self) -> Markup:
        return _html(self.rich)

    def to_json(self) -> Json:
        return {"type": "group", "blocks": _json(self.rich)}

    def narrowed(self, width: int) -> ByMedium:
        return replace(self, text=_narrowed(self.text, width))


@dataclass(frozen=True)
class Section(ReportBlock):
    """Blocks that fold under a summary. Text gives the summary alone unless it is open."""

    summary: Line
    blocks: tuple[ReportBlock, ...]
    open: bool = False

    def has_text(self) -> bool:
        return not self.blocks or any(block.has_text() for block in self.blocks)

    def text_lines(self) -> Iterator[str]:
        if not self.has_text():
            return
        if not self.open:
            yield f"▸ {line_text(self.summary)}"
            return
        yield line_text(self.summary)
        yield from (indent(line, "  ") for line in _text_lines(self.blocks))

    def to_html(self) -> Markup:
        inner = tag("div", _html(self.blocks), style="margin-left:14px")
        return fold(line_html(self.summary), inner, open=self.open)

    def to_json(self) -> Json:
        return {
            "type": "section",
            "summary": line_payload(self.summary),
            "blocks": _json(self.blocks),
            "open": self.open,
        }

    def narrowed(self, width: int) -> Section:
        return replace(self, blocks=_narrowed(self.blocks, width - 2))


@dataclass(frozen=True)
class SideBySide(ReportBlock):
    """Columns of blocks. They stack in a narrow window, and in text."""

    columns: tuple[tuple[ReportBlock, ...], ...]

    def has_text(self) -> bool:
        return any(block.has_text() for column in self.columns for block in column)

    def text_lines(self) -> Iterator[str]:
        return (line for column in self.columns for line in _text_lines(column))

    def to_html(self) -> Markup:
        cells = (tag("div", _html(column), style="max-width:100%") for column in self.columns)
        return tag("div", cells, style="display:flex;flex-wrap:wrap;gap:4px 24px")

    def to_json(self) -> Json:
        return {"type": "columns", "columns": [_json(column) for column in self.columns]}


@dataclass(frozen=True)
class Embedded(ReportBlock):
    document: Document
    #: False for a document that is there for its picture.
    in_text: bool = True

    def has_text(self) -> bool:
        return self.in_text

    def text_lines(self) -> Iterator[str]:
        if self.in_text:
            yield self.document.to_text()

    def to_html(self) -> Markup:
        return self.document.to_html()

    def to_json(self) -> Json:
        payload = self.document.to_payload()
        if payload is None:
            raise _StaticOnly
        return {"type": "embedded", "payload": payload}

    def narrowed(self, width: int) -> Embedded:
        return replace(self, document=self.document.narrowed(width))

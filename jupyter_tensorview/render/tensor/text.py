"""A tensor as text: the framework's own repr, then the trailer, statistics and notes."""

from __future__ import annotations

from textwrap import indent

from ...tensors.excerpt import Excerpt
from ...tensors.source import Index
from ...tensors.style import PrintStyle
from ..tensor.layout import lay_out_tensor
from ..words import format_index, printable
from .digits import padded_cells
from .document import TensorDocument
from .literal import write_literal
from .survey import statistics_text
from .trailer import finer_style, notes_of, trailer_text


def to_text(document: TensorDocument) -> str:
    snapshot, options = document.snapshot, document.options
    metadata, excerpt = snapshot.metadata, snapshot.excerpt
    style = snapshot.style.under(options)
    if excerpt is not None and snapshot.entries is not None:
        entries = _entry_lines(excerpt, snapshot.entries, metadata.spelling.dialect, style)
        lines = [write_literal(metadata, None, style), *entries]
    else:
        lines = [write_literal(metadata, excerpt, style)]
    lines.append(trailer_text(metadata, options.trailer))
    if snapshot.survey and options.stats != "off" and snapshot.elided:
        lines.append(statistics_text(snapshot, options))
    lines += notes_of(snapshot)
    # Someone who chose the precision expects rounding.
    if options.precision is None and (finer := finer_style(snapshot, options)):
        lines.append(
            f"these values differ; at precision {finer[0].precision}: {', '.join(finer[1])}"
        )
    for label, part in snapshot.parts:
        lines += [f"{printable(label)}:", indent(to_text(lay_out_tensor(part, options)), "  ")]
    return "\n".join(filter(None, lines))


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

"""The metadata under the values, and the notes that keep a display truthful."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...document.words import format_bytes, printable, shortened
from ...options import Options
from ..excerpt import LIMIT
from ..metadata import Metadata, widened
from ..snapshot import TensorSnapshot
from ..style import PrintStyle
from .digits import padded_cells

_LONGEST_LABEL = 300
_MOST_FINER_VALUES = 4


def trailer_text(metadata: Metadata, trailer: str) -> str:
    """``[ CPUFloatType{2,2} ]``, as TorchScript prints it, or nothing."""
    if trailer == "off":
        return ""
    sizes = "?" if metadata.shape is None else ",".join(map(str, metadata.shape))
    facts = [f"{shortened(metadata.type_label, _LONGEST_LABEL)}{{{sizes}}}", *metadata.qualifiers]
    if any(metadata.axis_names):
        facts.append(f"axes: ({', '.join(name or '_' for name in metadata.axis_names)})")
    if trailer == "full":
        facts += full_facts(metadata)
    return printable(f"[ {', '.join(facts)} ]")


def full_facts(metadata: Metadata) -> list[str]:
    """What the full trailer adds to the short one."""
    if metadata.nbytes is None:
        return list(metadata.details)
    rounded = f" ({format_bytes(metadata.nbytes)})" if metadata.nbytes >= 1000 else ""
    return [f"bytes: {metadata.nbytes}{rounded}", *metadata.details]


def notes_of(snapshot: TensorSnapshot) -> list[str]:
    """Notes that no option turns off: why values are missing, and what was cut."""
    notes = list(snapshot.metadata.notes)
    if snapshot.unavailable:
        notes.append(f"values unavailable: {snapshot.unavailable}")
    excerpt = snapshot.excerpt
    if excerpt and excerpt.over_budget:
        shown = f"showing {excerpt.values.size:,} of {snapshot.metadata.size or 0:,} values"
        at_limit = snapshot.style.threshold >= LIMIT
        why = f"the limit is {LIMIT:,}" if at_limit else "a higher threshold shows more"
        notes.append(f"{shown}; {why}")
    if excerpt and excerpt.cell_limit:
        notes.append(f"cells are cut at {excerpt.cell_limit} characters")
    return [printable(note) for note in notes]


def finer_style(snapshot: TensorSnapshot, options: Options) -> tuple[PrintStyle, list[str]] | None:
    """If different values would all print alike: a style that tells them apart, and examples."""
    excerpt = snapshot.excerpt
    if options.precision is not None:  # someone who chose the precision expects rounding
        return None
    if excerpt is None or snapshot.metadata.kind != "float" or options.stats == "off":
        return None
    values = excerpt.values
    values = widened(values.compressed() if isinstance(values, np.ma.MaskedArray) else values)
    values = values[np.isfinite(values)]
    if not values.size or (low := values.min()) == (high := values.max()):
        return None
    dialect, style = snapshot.metadata.spelling.dialect, snapshot.style.under(options)
    if float(high) - float(low) > max(-float(low), float(high), 1) * 10.0**-style.precision:
        return None  # too far apart to round alike, so spare the formatting
    if len(set(padded_cells(np.array([low, high]), dialect, style)[0])) > 1:
        return None
    distinct = values[np.sort(np.unique(values, return_index=True)[1])[:_MOST_FINER_VALUES]]
    for precision in range(style.precision + 1, 22):
        finer = replace(style, precision=precision)
        cells = [cell.strip() for cell in padded_cells(distinct, dialect, finer)[0]]
        if len(set(cells)) == len(cells):
            return finer, cells
    return None

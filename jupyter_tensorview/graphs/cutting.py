"""Chooses which lines of a long program are shown."""

from __future__ import annotations

from collections.abc import Sequence

from .lines import CodeLine
from .outline import Region

THRESHOLD = 1000
#: The bytes of all shown lines. Text, HTML and JSON each hold them, in 512 kB together.
_MOST_BYTES = 110_000
_LONGEST_LINE = 2000


def clipped(text: str) -> str:
    if len(text) <= _LONGEST_LINE:
        return text
    return f"{text[:_LONGEST_LINE]}  # … {len(text) - _LONGEST_LINE:,} more characters"


def kept_lines(
    roots: Sequence[Region], lines: Sequence[CodeLine], threshold: int | None
) -> list[bool]:
    """Every segment is cut at the same length, and a module's repeats go before anything else."""
    ranks = [0] * len(lines)
    label_bytes = [0] * len(lines)
    for root in roots:
        ranks[root.start : root.stop] = range(root.stop - root.start)
        for region in root.walk():
            label_bytes[region.start] += 80 + min(len(region.name) + len(region.kind), 320)
            for index in range(region.first_stop, region.stop) if region.repeats > 1 else ():
                ranks[index] += len(lines)
    ranks[roots[-1].start] = ranks[-1] = -1  # The entry's signature and its result.
    kept = [False] * len(lines)
    count, room = THRESHOLD if threshold is None else threshold, _MOST_BYTES
    for index in sorted(range(len(lines)), key=ranks.__getitem__):
        count -= bool(lines[index].text)
        room -= label_bytes[index] + _bytes(lines[index])
        if count < 0 or room < 0:
            break
        kept[index] = True
    return kept


def _bytes(line: CodeLine) -> int:
    text = clipped(line.text)
    # Quotes, brackets and backslashes grow when they are escaped, other scripts when encoded.
    escaped = len(text.encode("ascii", "backslashreplace")) + 4 * sum(map(text.count, "\"'<>&\\"))
    return escaped + 12 * (1 + min(len(line.defines), 64)) + 2 * min(len(line.uses), 64)

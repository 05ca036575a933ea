"""The one verdict of the package: of a comparison, and of a check."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..document.report import ReportBlock
    from ..options import Options


class Verdict(Enum):
    """Only a match is true."""

    #: Everything that a user could observe was compared, and is equal.
    MATCH = "match"
    #: Nothing that was compared differs, but something was not compared.
    INCOMPLETE = "incomplete"
    MISMATCH = "mismatch"

    def __bool__(self) -> bool:
        return self is Verdict.MATCH


def overall(parts: Iterable[Verdict]) -> Verdict:
    """The verdict of a whole: the worst of its parts'.

    >>> overall([Verdict.MATCH, Verdict.INCOMPLETE])
    <Verdict.INCOMPLETE: 'incomplete'>
    """
    return max(set(parts), key=list(Verdict).index, default=Verdict.MATCH)


@dataclass(frozen=True)
class ItemVerdict:
    """The verdict on one thing that a user can observe, such as an entry, a label or a setting."""

    #: Its path or name: ``h.0.weight``, ``the graph``. Empty for the whole.
    path: str
    verdict: Verdict
    #: How it differs, or why it was not compared. With a match, a remark that is shown too.
    reason: str = ""
    #: What a mismatch adds to a result's `mismatched`.
    count: int = 1
    #: Lays out more about it, such as a diff, to go under the report.
    details: Callable[[Options], Sequence[ReportBlock]] | None = None

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.path, self.reason)))

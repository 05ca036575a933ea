"""The one verdict of the package: of a comparison, and of a check."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum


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
    return max(parts, key=list(Verdict).index, default=Verdict.MATCH)

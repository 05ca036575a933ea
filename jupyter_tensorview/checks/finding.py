"""What a check found, and its display."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..comparison.verdict import Verdict
from ..document.code import source_code
from ..document.line import Span, Tone
from ..document.report import Headline, Paragraph, Report, ReportBlock
from ..frames import Author, author_of
from ..options import Options
from ..runs.events import CallSite
from ..runs.layers.places import Culprit, culprit_at

_WORDS: dict[Verdict, tuple[str, Tone]] = {
    Verdict.MATCH: ("pass:", "strong"),
    Verdict.INCOMPLETE: ("incomplete:", "inf"),
    Verdict.MISMATCH: ("fail:", "nan"),
}


@dataclass(frozen=True)
class CheckFinding:
    """It holds none of the user's tensors."""

    verdict: Verdict
    headline: str
    #: Sentences under the headline.
    notes: tuple[str, ...] = ()
    culprit: Culprit | None = None
    #: The culprit's line of source.
    line: str = ""
    #: A picture, a table or code.
    evidence: tuple[ReportBlock, ...] = ()


def blamed(finding: CheckFinding, op: str, site: CallSite) -> CheckFinding:
    """With this culprit, and its line unless that is inside torch or jax."""
    shown = site.caller or site.location
    line = shown.text if shown and author_of(shown.file) is not Author.FRAMEWORK else ""
    return replace(finding, culprit=culprit_at(op, site.module, site.location), line=line)


def incomplete(headline: str, *notes: str) -> CheckFinding:
    return CheckFinding(Verdict.INCOMPLETE, headline, notes)


def lay_out_check(finding: CheckFinding, options: Options) -> Report:
    word, tone = _WORDS[finding.verdict]
    blocks: list[ReportBlock] = [Headline((Span(word, tone), " ", finding.headline))]
    if finding.line:
        blocks.append(source_code([(">", finding.line.strip())]))
    blocks += (Paragraph((Span(note, "faint"),)) for note in finding.notes)
    return Report((*blocks, *finding.evidence))

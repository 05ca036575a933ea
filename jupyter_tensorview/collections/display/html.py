"""A collection as static HTML: totals, what is wrong, and a table that folds."""

from __future__ import annotations

from markupsafe import Markup

from ...document import markup
from ...document.line import line_html
from ...document.markup import faint, fold, frame, joined, line, preformatted, tag
from ...document.table.table_html import table_html
from .document import CollectionDocument, SmallValue

_BLOCK = "white-space:pre-wrap;word-break:normal;line-height:16px;margin-right:7px"


def to_html(document: CollectionDocument) -> Markup:
    if document.small:
        return frame(_small(document.small))
    title, table = line_html(document.title), table_html(document.table)
    if document.problems:  # these stay in sight when the table is folded
        shown = [line(title), _problems(document), fold(faint("entries"), table, open=True)]
    else:
        shown = [fold(title, table, open=True)]
    texts = {"more digits": document.digits, "structure": document.structure}
    shown += (fold(faint(label), preformatted(text)) for label, text in texts.items() if text)
    return frame(shown)


def _small(small: SmallValue) -> Markup:
    blocks = [
        preformatted(joined(map(line_html, lines), "\n"), style=_BLOCK) for lines in small.blocks
    ]
    flow = tag("div", blocks, style="display:flex;flex-wrap:wrap;align-items:flex-start")
    return joined([flow, tag("div", line_html(small.summary)) if small.summary else None])


def _problems(document: CollectionDocument) -> Markup:
    named = (line(line_html(problem.line)) for problem in document.problems)
    more = document.more_problems and faint(document.more_problems)
    style = f"margin:4px 0;padding:1px 8px;border-left:3px solid rgba({markup.NEUTRAL},.5)"
    return tag("div", named, more, style=style)

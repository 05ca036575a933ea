"""A collection as static HTML: totals, what is wrong, and a table that folds."""

from __future__ import annotations

from markupsafe import Markup

from .. import markup
from ..line import line_html
from ..markup import faint, fold, frame, line, preformatted, tag
from ..table.html import table_html
from .document import CollectionDocument


def to_html(document: CollectionDocument) -> Markup:
    title, table = line_html(document.title), table_html(document.table)
    if document.problems:  # these stay in sight when the table is folded
        shown = [line(title), _problems(document), fold(faint("entries"), table, open=True)]
    else:
        shown = [fold(title, table, open=True)]
    if document.structure:
        shown.append(fold(faint("structure"), preformatted(document.structure)))
    return frame(shown)


def _problems(document: CollectionDocument) -> Markup:
    named = (line(line_html(problem.line)) for problem in document.problems)
    more = document.more_problems and faint(document.more_problems)
    style = f"margin:4px 0;padding:1px 8px;border-left:3px solid rgba({markup.NEUTRAL},.5)"
    return tag("div", named, more, style=style)

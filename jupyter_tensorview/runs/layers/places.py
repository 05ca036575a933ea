"""Says where an op ran: in which layer, and at which line."""

from __future__ import annotations

from dataclasses import dataclass

from ...document.words import printable
from ...frames import Author, author_of
from ...graphs.model import Location
from ..events import CallSite

_LONGEST_LABEL = 160


@dataclass(frozen=True)
class Culprit:
    """Where a NaN, an inf or an exception began."""

    #: ``"rsqrt"``, or what brought it in: ``"argument x"``, ``"weight fc.weight"``.
    op: str
    #: The path that ``named_modules()`` gives; ``""`` outside any submodule.
    module: str
    #: ``"file:line"``; ``""`` for a graph that carries no source.
    source: str


def culprit_at(op: str, module: str, location: Location | None) -> Culprit:
    return Culprit(op, module, f"{location.file}:{location.line}" if location else "")


def clipped(text: str, most: int) -> str:
    """Both ends of a long text."""
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"


def short_label(text: str) -> str:
    return clipped(printable(text), _LONGEST_LABEL)


def format_layer(path: str, kind: str = "") -> str:
    """
    >>> format_layer("3", "Linear"), format_layer("h.3.attn", "Attention"), format_layer("", "GPT")
    ('layer 3 (Linear)', 'h.3.attn (Attention)', 'GPT')
    """
    name = f"layer {path}" if path[:1].isdecimal() else path
    return short_label(f"{name} ({kind})" if name and kind else name or kind)


def format_place(site: CallSite, op: str = "") -> str:
    """``addmm in layer 3 (Linear), called at model.py:12``, or ``log at model.py:9``.

    Where the op's own line is a library's, the user's line that led to it is given instead.
    A line inside one of torch's own layers says no more than the layer's name.
    """
    layer = format_layer(site.module, site.scope[-1].kind) if site.scope else ""
    what = f"{op} in {layer}" if op and layer else op or layer
    location = site.caller or site.location
    if location is None or (layer and author_of(location.file) is Author.FRAMEWORK):
        return what
    line = printable(str(location.shortened()))
    where = f"called at {line}" if site.caller or (op and layer) else f"at {line}"
    return f"{what}, {where}" if layer else f"{what} {where}".lstrip()

"""The look that every static display shares, and HTML that is escaped by default.

An untrusted notebook loses style sheets, SVG and CSS variables. So styles are inline, text
inherits its colour, and fills are translucent: the same markup suits light and dark themes.
Some viewers drop inline styles too, so whatever matters is also said by an element or attribute.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup, escape

from .words import printable_lines

Child = str | Iterable[str] | None

# The interactive view's CSS and TypeScript are generated from the same file.
PALETTE = json.loads(Path(__file__).with_name("palette.json").read_text())
OPACITY: dict[str, float] = PALETTE["opacity"]
# Colours, as the channels of an rgba(). Red is kept for NaN and errors.
POSITIVE, NEGATIVE, INFINITE, ALARM, NEUTRAL = (
    ",".join(map(str, PALETTE["colours"][name]))
    for name in ("positive", "negative", "infinite", "alarm", "neutral")
)
CLASS_COLOURS = [",".join(map(str, channels)) for channels in PALETTE["classes"]]
TONE_COLOURS = {"nan": ALARM, "inf": INFINITE}

MONOSPACE = "font-family:Menlo,Consolas,DejaVu Sans Mono,monospace"
FAINT = "opacity:.62"
RULE = f"1px solid rgba({NEUTRAL},.3)"
#: These two undo the margins, fixed layout and stripes that notebooks give to tables.
TABLE = "border-collapse:collapse;border:0;margin:0;table-layout:auto;font-size:12px"
ROW = "background:none"
#: Undoes the margins, colours, type and wrapping that notebooks give to a ``<pre>``.
_PRE = "margin:0;padding:0;background:none;color:inherit;font:inherit;white-space:pre"


def fill(colour: str, strength: float) -> str:
    """A translucent background."""
    return f"background:rgba({colour},{round(strength, 2):g})"


def tag(name: str, *children: Child, **attributes: object) -> Markup:
    """An element. Children and attributes are escaped unless they are `Markup` already.

    ``None`` is left out, as is an attribute that is ``False`` or empty; ``class_`` is ``class``.
    """
    # Quarto would otherwise restyle a table, and drop the styles of its cells.
    written = ' data-quarto-disable-processing="true"' if name == "table" else ""
    for key, value in attributes.items():
        if value is True:
            written += f" {key.rstrip('_')}"
        elif value is not None and value is not False and value != "":
            text = value if isinstance(value, Markup) else escaped_text(str(value))
            written += f' {key.rstrip("_")}="{text}"'
    if name in ("img", "br", "col"):
        return _trusted(f"<{name}{written}>")
    return _trusted(f"<{name}{written}>{_escaped(children)}</{name}>")


def joined(children: Iterable[Child], separator: str = "") -> Markup:
    """The children side by side, escaped. Empty ones get no separator."""
    return _trusted(_escaped(children, _child(separator)))


def _escaped(children: Iterable[Child], separator: str = "") -> str:
    # str.join, since Markup.join would escape and wrap every child again.
    return str.join(separator, [_child(child) for child in children if child])


def _child(child: str | Iterable[str]) -> str:
    if isinstance(child, Markup):
        return child
    if not isinstance(child, str):
        return _escaped(child)
    return escaped_text(child if child.isprintable() else printable_lines(child))


def escaped_text(text: str) -> str:
    """Most text needs no escaping, and finding that out is much quicker than `escape`."""
    is_plain = not ("<" in text or ">" in text or "&" in text or '"' in text or "'" in text)
    return text if is_plain else str(escape(text))


def _trusted(html: str) -> Markup:
    """`Markup(html)`, without the checks of its constructor, which take most of a tag's time."""
    return str.__new__(Markup, html)


def faint(*children: Child) -> Markup:
    return tag("span", *children, style=FAINT)


def badge(text: str, colour: str = ALARM) -> Markup:
    """A solid label for what must not be missed."""
    style = f"background:rgb({colour});color:#fff;padding:0 5px;border-radius:3px;font-weight:bold"
    return tag("mark", text, style=style)


def line(*children: Child, style: str = "") -> Markup:
    return tag("div", *children, style=f"margin:2px 0;{style}".rstrip(";"))


def preformatted(*children: Child, style: str = "") -> Markup:
    """Text that keeps its spaces and line breaks. The children must be inline."""
    return tag("pre", *children, style=f"{_PRE};{style}".rstrip(";"))


def fold(summary: Child, *children: Child, open: bool = False) -> Markup:
    return tag("details", tag("summary", summary, style="cursor:pointer"), *children, open=open)


def frame(*children: Child) -> Markup:
    """The root of a display. Its classes keep MathJax from typesetting a user's ``$x$``."""
    return tag(
        "div",
        *children,
        class_="tensorview tex2jax_ignore mathjax_ignore",
        style=f"{MONOSPACE};font-size:12px;line-height:1.5;overflow-x:auto",
    )

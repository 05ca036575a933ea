"""A report costs one layout: its text, HTML and JSON are written for it, and say the same."""

import numpy as np
from markupsafe import Markup

import jupyter_tensorview as tv
from jupyter_tensorview.document.code import source_code
from jupyter_tensorview.document.line import Span
from jupyter_tensorview.document.report import (
    Embedded,
    Paragraph,
    Report,
    Section,
    SideBySide,
)
from jupyter_tensorview.document.table import plain_table
from jupyter_tensorview.view import PAYLOAD_TYPE, Capture, View
from tests.extension.payloads import bundle_of, content_of

BLOCKS = (
    Paragraph((Span("Error:", "nan"), " <b>\x1b")),
    Section(("closed",), (Paragraph(("hidden",)),)),
    Section(("opened",), (source_code([("-", "y = f(x)"), ("+", "y = '<i>'"), "return y"]),), True),
    SideBySide(((Paragraph(("left",)),), (Paragraph(("right",)),))),
    plain_table(("name", "size"), ((("weight",), ("3",)), (("b",), ("12000",))), numeric=(1,)),
)


def view_of(*blocks):
    return View(Capture(blocks, lambda blocks, options: Report(blocks)), tv.get_options())


def strings_in(data):
    if isinstance(data, str):
        return data
    parts = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return "".join(map(strings_in, parts))


def test_text():
    assert repr(view_of(*BLOCKS)).split("\n") == [
        "Error: <b>\\x1b",
        "▸ closed",
        "opened",
        "  - y = f(x)",
        "  + y = '<i>'",
        "    return y",
        "left",
        "right",
        "name     size",
        "weight      3",
        "b       12000",
    ]


def test_static_and_interactive_output_state_the_same_facts():
    view = view_of(*BLOCKS)
    static, interactive = Markup(view._repr_html_()).striptags(), strings_in(content_of(view))
    for fact in ("Error:", "<b>\\x1b", "hidden", "'<i>'", "left", "right", "weight", "12000"):
        assert fact in static and fact in interactive
    assert "<i>" not in view._repr_html_()


def test_another_document_is_embedded_whole():
    tensor = tv.view(np.arange(3))
    report = view_of(Embedded(tensor._document), Embedded(tensor._document, in_text=False))
    assert repr(report) == repr(tensor)
    assert report._repr_html_().count(tensor._repr_html_()) == 2
    assert content_of(report)["blocks"][0]["payload"] == bundle_of(tensor)[PAYLOAD_TYPE]


def test_a_report_is_static_if_what_it_embeds_is():
    tensor = tv.view(np.zeros(30_000), threshold=30_000)
    assert PAYLOAD_TYPE not in bundle_of(view_of(Embedded(tensor._document)))

"""The one table: plain cells, a tree whose repeats fold, and columns that give way."""

import base64
import json
import zlib

from markupsafe import Markup

from jupyter_tensorview.document.line import Span
from jupyter_tensorview.document.report import Paragraph, Report
from jupyter_tensorview.document.table import Table, TableColumn, TableRow, plain_table
from jupyter_tensorview.document.table.tree import TreeNode, tree_rows
from jupyter_tensorview.document.terminal import fitted_text
from tests.extension.payloads import content_of

from .test_report import view_of

COLUMNS = (TableColumn("layer"), TableColumn("class"), TableColumn("size", numeric=True))


def node(path, form, *children, marked=False):
    return TreeNode(path, path.rpartition(".")[2], form, 1, children, marked)


def block(at, marked=False):
    attention = node(f"h.{at}.attn", "Attn", marked=marked)
    return node(f"h.{at}", "Block", attention, node(f"h.{at}.mlp", "MLP"))


def tree(*nodes, **limits):
    def row_of(alike):
        return TableRow(("", alike[0].form, str(sum(each.data for each in alike))))

    return Table(COLUMNS, tree_rows(nodes, row_of, **limits))


def saved_rows(table):
    packed = content_of(view_of(table))["blocks"][0]["table"]["saved"]
    return json.loads(zlib.decompress(base64.b64decode(packed), wbits=-zlib.MAX_WBITS))


def test_repeats_fold_to_one_row_and_are_saved_one_by_one():
    table = tree(node("h", "List", *map(block, range(12))), node("ln", "Norm"))
    assert list(table.text_lines()) == [
        "layer     class  size",
        "h         List      1",
        "  0–11    Block    12",
        "    attn  Attn     12",
        "    mlp   MLP      12",
        "ln        Norm      1",
    ]
    assert [row["cells"][0] for row in saved_rows(table)] == [f"h.{at}" for at in range(12)]
    assert table.entries[0].children[0].children[0].cells[0] == "h.*.attn"


def test_a_marked_node_is_on_show_however_little_room_there_is():
    blocks = (block(at, marked=at == 4) for at in range(12))
    lines = tree(node("h", "List", *blocks), open_lines=0).text_lines()
    assert [line[:10].rstrip() for line in lines] == [
        *("layer", "h", "  0–3 ▸", "  4", "    attn", "    mlp", "  5–11 ▸")
    ]


def test_siblings_with_names_of_their_own_are_not_repeats():
    table = tree(node("q", "Linear"), node("k", "Linear"))
    assert [row.label for row in table.entries] == ["q", "k"]


def test_a_wide_tree_lists_its_ends_and_saves_the_rest():
    table = tree(*(node(f"n{at}", f"Class{at}") for at in range(1000)))
    assert len(list(table.text_lines())) == 62
    assert len(saved_rows(table)) == 940


def test_a_row_opens_to_blocks():
    ops = plain_table((), [("add", Span("<b>", "faint"))])
    rows = [
        TableRow((name, "", ""), blocks=(ops, Paragraph((name,))), open=name == "a")
        for name in "ab"
    ]
    table = Table(COLUMNS, tuple(rows))
    assert list(table.text_lines()) == ["layer", "a", "  add  <b>", "  a", "b ▸"]
    assert Markup(table.to_html()).striptags().count("<b>") == 2
    content_of(view_of(table))


def test_columns_are_dropped_by_priority():
    columns = (
        TableColumn("name"),
        TableColumn("needed", priority=2),
        TableColumn("spare", priority=1),
    )
    report = Report((Table(columns, (TableRow(("a" * 14, "b" * 8, "c" * 8)),)),))
    assert fitted_text(report, 30).split("\n") == [
        "name            needed",
        "aaaaaaaaaaaaaa  bbbbbbbb",
        "(no room for: spare)",
    ]

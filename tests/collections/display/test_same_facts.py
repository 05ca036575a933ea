"""The static HTML and the payload of a collection say the same things."""

import re
from html import unescape

import numpy as np
import pytest
import torch

import jupyter_tensorview as tv

from ...extension.payloads import blocks_of, table_of, text_of


def words(text):
    return " ".join(text.split())


def html_text(html):
    return words(unescape(re.sub(r"<[^>]*>", "", html)))


def flattened(entries):
    for entry in entries:
        yield entry
        yield from flattened(entry.get("entries", entry.get("children", [])))


def layers(count):
    random = np.random.default_rng(0)
    weights = {f"h.{n}.{k}": random.normal(size=50) for n in range(count) for k in "abcde"}
    weights["h.2.b"][7], weights["h.3.a"][0] = np.nan, np.inf
    return {**weights, "step": 7, "tied": weights["h.0.a"]}


@pytest.mark.parametrize(
    "build",
    [
        lambda: layers(5),
        lambda: layers(60),
        lambda: torch.nn.Sequential(torch.nn.Linear(40, 40), torch.nn.BatchNorm1d(40)),
    ],
)
def test_rows_folds_and_problems_agree(build):
    view = tv.view(build())
    html, table = view._repr_html_(), table_of(view)
    entries = list(flattened(table["entries"]))
    lines = [block["line"] for block in blocks_of(view, "paragraph")]
    lines += [entry["summary"] for entry in entries if "summary" in entry]
    assert [line for line in map(text_of, lines) if words(line) not in html_text(html)] == []

    drawn = [re.findall(r"<t[dh].*?</t[dh]>", row) for row in re.findall(r"<tr.*?</tr>", html)]
    static = [list(filter(None, map(html_text, cells)))[1:] for cells in drawn]
    rows = [entry for entry in entries if "cells" in entry]
    interactive = [
        list(filter(None, [*map(text_of, row["cells"][1:]), row.get("remark")])) for row in rows
    ]
    titles = [column["title"] for column in table["columns"][1:]]
    assert [cells for cells in static if cells and cells != titles] == interactive
    assert html.count("<img") == sum("counts" in row for row in rows)

    states = re.findall(r"<details( open)?><summary[^>]*>(.*?)</summary>", html)
    is_open = {html_text(summary): bool(state) for state, summary in states}
    for fold in (entry for entry in entries if "entries" in entry):
        assert is_open[words(text_of(fold["summary"]))] == fold.get("open", False)

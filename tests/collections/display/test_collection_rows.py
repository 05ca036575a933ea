"""Which rows a long table keeps and saves, and what it keeps of the plain repr."""

import base64
import json
import re
import zlib
from collections import OrderedDict, namedtuple
from html import unescape

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from IPython.lib.pretty import pretty

import jupyter_tensorview as tv

from ...extension.payloads import blocks_of, bundle_of, checked, content_of, table_of, text_of


def entries_of(entries):
    for entry in entries:
        yield entry
        yield from entries_of(entry.get("entries", []))


def all_rows(view):
    """The listed rows and the saved ones, and how many entries are neither."""
    table = table_of(view)
    saved = json.loads(zlib.decompress(base64.b64decode(table["saved"]), -zlib.MAX_WBITS))
    checked({"columns": table["columns"], "entries": saved}, "table.json")
    rows, unsaved = [], 0
    for entry in entries_of(table["entries"]):
        if "saved" in entry:
            rows += saved[entry["saved"]["start"] : entry["saved"]["stop"]]
            unsaved += entry["saved"]["unsaved"]
        rows += [entry] * ("cells" in entry)
    return rows, unsaved


def layers(count=320):
    random = np.random.default_rng(0)
    return {f"layers.{n}.weight": random.normal(size=(20, 20)) for n in range(count)}


def test_every_row_is_saved_in_order_and_compactly():
    weights = layers(1500)
    view = tv.view(weights)
    rows, unsaved = all_rows(view)
    assert ([row["cells"][0] for row in rows], unsaved) == (list(weights), 0)
    assert [float(row["cells"][5]) for row in rows] == [
        pytest.approx(each.max(), rel=0.01) for each in weights.values()
    ]
    assert len(table_of(view)["saved"]) < 50 * len(weights)


def test_past_the_limit_both_ends_are_saved_and_the_rest_is_counted(monkeypatch):
    monkeypatch.setattr("jupyter_tensorview.collections.tabulate._MOST_SAVED", 200)
    rows, unsaved = all_rows(tv.view([np.array(float(n)) for n in range(1000)]))
    assert [row["order"][4] for row in rows] == [*range(100), *range(900, 1000)]
    assert unsaved == 800


@pytest.mark.parametrize(
    "spoil",
    [
        lambda weight: weight.put(0, 1e6),
        lambda weight: weight.put(0, -9),
        lambda weight: weight.fill(0),
        lambda weight: np.multiply(weight, 1e-4, out=weight),
    ],
)
def test_a_row_that_stands_out_is_listed(spoil):
    weights = layers()
    assert "layers.157.weight" not in str(tv.view(weights))
    spoil(weights["layers.157.weight"])
    assert "\nlayers.157.weight" in str(tv.view(weights))


def test_only_an_extreme_value_is_named_above_the_table():
    weights = layers()
    weights["layers.157.weight"][3, 4] = -9
    assert "\n!" not in str(tv.view(weights))
    weights["layers.157.weight"][3, 4] = -1e6
    assert str(tv.view(weights)).split("\n")[1] == (
        "! layers.157.weight: -1e+06 at [3, 4], far beyond the values of other rows"
    )


def optimizer_state():
    model = torch.nn.Sequential(*(torch.nn.Linear(4, 4) for _ in range(60)))
    optimizer = torch.optim.Adam(model.parameters(), betas=(0.85, 0.975))
    model(torch.ones(4)).sum().backward()
    optimizer.step()
    return optimizer.state_dict()


LARGE = np.ones(5000)


@pytest.mark.parametrize(
    ("build", "kept"),
    [
        (optimizer_state, "(0.85, 0.975)"),
        (lambda: {"w": LARGE, "classes": [f"class {n}" for n in range(10)]}, "'class 9'"),
        (lambda: {"w": LARGE, "config": transformers.GPT2Config(n_inner=1234)}, "1234"),
        (lambda: {"w": LARGE, "ids": [list(range(7000, 7500))]}, "7250"),
        (lambda: tuple(np.arange(900) + 1000 * n for n in range(5, 9)), "8450"),
        (lambda: {n: np.arange(100) + 1000 * n for n in range(12)}, "11050"),
        (lambda: (pd.DataFrame({"id": [2**60 + 1], "score": [0.5]}), LARGE), str(2**60 + 1)),
        (lambda: (pd.DataFrame({"id": [2**60 + 1], "score": [0.5]}), np.ones(2)), str(2**60 + 1)),
        (lambda: torch.nn.Sequential(*map(torch.nn.LayerNorm, range(1, 300))), "(298): LayerNorm"),
    ],
)
def test_what_the_plain_repr_shows_is_kept(build, kept):
    assert kept in pretty(build())
    view = tv.view(build())
    assert kept in unescape(view._repr_html_())
    assert kept in json.dumps(content_of(view))


def test_a_repr_that_is_cut_says_so():
    html = tv.view({"w": LARGE, "log": list(range(100_000))})._repr_html_()
    assert "cut here" in html and len(html) < 50_000


def small_text(value, **options):
    """The lines of a small value, which its static HTML and its payload must agree on."""
    view = tv.view(value, **options)
    small = blocks_of(view, "literal")[0]
    blocks = ["\n".join(map(text_of, block)) for block in small["pieces"]]
    static = re.findall(r"<pre.*?</pre>", view._repr_html_(), re.DOTALL)
    assert [unescape(re.sub(r"<[^>]*>", "", block)) for block in static] == blocks
    return " ".join(blocks), text_of(small.get("summary", []))


@pytest.mark.parametrize(
    "value",
    [
        (np.arange(3), np.ones(3)),
        (np.arange(3),),
        [torch.eye(2), torch.ones(2, requires_grad=True)],
        {"loss": torch.tensor(0.5), "names": ["a", "b"], "inner": {"x": np.eye(2)}},
        [torch.tensor(n / 7) for n in range(12)],
        namedtuple("Pair", "a b")(np.ones(2), 3),
        [torch.empty(2, device="meta")],
    ],
)
def test_a_small_value_reads_as_ipython_writes_it(value):
    assert small_text(value)[0].split() == pretty(value).split()
    assert small_text(value)[0].count("\n") <= pretty(value).count("\n")


def test_one_line_gives_the_types_or_the_nan():
    assert (
        small_text((np.arange(3), np.arange(3), np.eye(2)))[1] == "2 × int64 (3,) · float64 (2, 2)"
    )
    assert small_text([np.ones(2)], trailer="off")[1] == ""
    assert small_text({"x": np.array([1, np.nan])}, trailer="off")[1] == "x 1 NaN at [1]"
    assert small_text(OrderedDict(x=np.ones(1) / 3), precision=2)[0] == (
        "OrderedDict({'x': array([0.33])})"
    )


@pytest.mark.parametrize(
    "value",
    [
        [np.ones(2000)],
        [np.ones((20, 2)), np.ones((20, 2))],
        torch.nn.Linear(2, 2),
        [np.ones(2), torch.distributions.Normal(torch.ones(2), 1.0)],
    ],
)
def test_a_table_is_for_what_needs_one(value):
    assert "<table" in bundle_of(tv.view(value))["text/html"]
    assert not blocks_of(tv.view(value), "literal")


def test_wide_rows_start_under_a_long_label():
    ids = torch.full((2, 10), 50256)
    lines = small_text(transformers.BatchEncoding({"input_ids": ids}))[0].split("\n")
    assert lines[:2] == ["BatchEncoding({'input_ids':", "  " + repr(ids).split("\n")[0]]


def test_numbers_beside_tensors_sort_by_value():
    numbers = [3, np.float32(0.5), True, 10**400, float("nan"), -float("inf"), np.array(True)]
    rows = table_of(tv.view([LARGE, *numbers]))["entries"][1:]
    assert [row.get("order", [None])[-3:][0] for row in rows] == [
        *(3, 0.5, None, 2.0**1023, None, -(2.0**1023), 1)
    ]


def test_a_row_has_its_key_its_figures_and_their_true_values():
    table = table_of(tv.view({"w": np.arange(2000.0), "note": "hi"}))
    assert [column["title"] for column in table["columns"]][3:6] == ["bytes", "min", "max"]
    row, note = table["entries"]
    assert row["cells"][:6] == ["w", "(2000,)", "float64", "16 kB", "0", "1999"]
    assert (row["key"], row["order"][:7]) == ("w", [None, 2000, None, 16000, 0, 1999, 999.5])
    assert note == {"cells": ["note", "'hi'"]}

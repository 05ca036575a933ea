"""The static HTML and the payload of a comparison say the same things."""

import re

import numpy as np
import pytest

import jupyter_tensorview as tv

from ...collections.display.test_same_facts import flattened, html_text, words
from ...extension.payloads import content_of, text_of


def two_tensors():
    expected = np.random.default_rng(0).normal(size=(40, 50))
    actual = expected + 0.01
    actual[3, 4], actual[5, 6] = np.nan, np.inf
    return actual.astype("f4"), expected


def two_collections(count):
    expected = {f"w{n}": np.ones((3, 3)) for n in range(count)}
    actual = {key: value + n % 2 for n, (key, value) in enumerate(expected.items())}
    return {**actual, "mode": "train", "extra": np.ones(1)}, {**expected, "mode": "eval"}


@pytest.mark.parametrize("operands", [two_tensors(), two_collections(4), two_collections(300)])
def test_verdict_facts_rows_and_pictures_agree(operands):
    result = tv.compare(*operands)
    html, (headline, block) = result._repr_html_(), content_of(result)["blocks"]
    facts, table = tables_of(block)
    entries, pictures = list(flattened(table["entries"])), block["pictures"]
    summaries = (entry["summary"] for entry in entries if "summary" in entry)
    lines = [headline["blocks"][0]["line"], *summaries]
    said = [*map(text_of, lines), pictures["caption"], pictures.get("path", "")]
    assert [text for text in said if words(text) not in html_text(html)] == []

    drawn = [re.findall(r"<t[dh].*?</t[dh]>", row) for row in re.findall(r"<tr.*?</tr>", html)]
    static = [list(filter(None, map(html_text, cells))) for cells in drawn]
    rows = [
        *(list(map(text_of, fact["cells"])) for fact in facts["entries"]),
        *([*row["cells"], row.get("remark")] for row in entries if "cells" in row),
    ]
    titles = [column["title"] for column in table["columns"]]
    listed = [cells for cells in static if len(cells) > 1 and cells != titles]
    assert listed == [list(filter(None, row)) for row in rows]


def tables_of(block):
    """That of the facts, and that of the pairs or the mismatches."""
    folded = [group["blocks"][0]["blocks"][0] for group in block.get("below", ())]
    return [each["table"] for each in (*block["above"], *folded)]

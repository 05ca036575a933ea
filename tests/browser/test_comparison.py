"""The comparison of two collections, and a file's table, in JupyterLab."""

import pytest
from playwright.sync_api import expect

from .outputs import button, part, watch_errors

SETUP = """
import numpy as np, jupyter_tensorview as tv
expected = {f"e{n}": np.full((40, 50), 1.0 + n) for n in range(300)}
actual = {key: old + (n >= 7) * (1 + n) * n / 100 for n, (key, old) in enumerate(expected.items())}
actual["e150"][12, 34] = np.nan
ramp = np.arange(2000.0).reshape(40, 50)
bad = np.where(ramp == 1999, np.inf, -ramp)
np.savez("weights.npz", bad=bad, **{f"w{n}": ramp + n for n in range(9)})
"""
CELLS = [
    SETUP,
    "tv.compare(actual, expected, rtol=1e-3)",
    "tv.load('weights.npz')",
    "tv.compare({'x': np.where(ramp == 57, -1, ramp).T}, tv.load('weights.npz'))",
    "tv.compare(ramp + 1, ramp * 1)",
    "tv.compare(np.array([[1e-9, 1], [2, 8]]), np.array([[3.0, 1], [2, 4]]))",
]


@pytest.fixture(scope="module")
def notebook(server, browser):
    notebook = server.open(browser, CELLS)
    errors = watch_errors(notebook)
    notebook.run_all()
    yield notebook
    notebook.close()
    assert not errors


def paths(output):
    return part(output, "table").nth(1).locator("tbody td:first-child button")


def test_an_index_and_a_path_open_their_pair(notebook):
    output = notebook.output(1)
    button(output, "[12, 34]").first.click()
    expect(part(output, "readout")).to_have_text(
        ["actual[12, 34] = nan", "expected[12, 34] = 151.0"]
    )
    button(output, "e7").last.click()
    expect(part(output, "table").nth(2)).to_contain_text(
        "a constant offset: actual ≈ expected + 0.56"
    )
    expect(part(output, "table").nth(2)).to_contain_text("rtol=0.001")


def test_sorting_and_filtering_see_the_rows_that_are_not_listed(notebook):
    output = notebook.output(1)
    expect(button(output, "e20")).to_have_count(0)
    output.get_by_role("searchbox").fill("e20")
    expect(button(output, "e20")).to_have_count(1)
    output.get_by_role("searchbox").fill("")
    button(output, "rel L2").click()
    expect(paths(output).first).to_have_text("e150")
    button(output, "rel L2").click()
    expect(paths(output).nth(8)).to_have_text("e8")


def test_a_file_is_explored_though_no_variable_holds_it(notebook):
    output = notebook.output(2)
    button(output, "[39, 49]").first.click()
    expect(part(output, "readout")).to_have_text("[39, 49] = inf")


def test_a_renamed_and_transposed_weight_is_explored_beside_its_counterpart(notebook):
    output = notebook.output(3)
    button(output, "[7, 1]").first.click()
    expect(part(output, "readout")).to_have_text(["actual[7, 1] = -1.0", "expected[7, 1] = 57.0"])


def test_a_listed_mismatch_leads_to_both_values(notebook):
    output = notebook.output(4)
    output.get_by_text("first mismatches").click()
    button(output, "[0, 3]").click()
    expect(part(output, "readout")).to_have_text(["actual[0, 3] = 4.0", "expected[0, 3] = 3.0"])


def test_both_sides_have_one_notation_and_one_scale_of_shades(notebook):
    output = notebook.output(5)
    button(output, "[1, 1]").first.click()
    ones = [part(output, "grid").nth(side).get_by_text("1.0e+00") for side in (0, 1)]
    for cell in ones:
        expect(cell).to_have_count(1)
    actual, expected = (cell.evaluate("node => node.style.background") for cell in ones)
    assert actual == expected != ""


@pytest.mark.parametrize("width", [600, 700, 1400])
def test_the_tools_cover_nothing(notebook, width):
    notebook.page.set_viewport_size({"width": width, "height": 900})
    output = notebook.output(1)
    part(output, "table").first.hover()
    tools = [output.get_by_role("searchbox"), output.get_by_role("button", name="Copy the text")]
    content = [output.get_by_text("entries differ"), part(output, "table").first]
    boxes = "node => [...node.getClientRects()].map(box => box.toJSON())"
    for (tool,) in (each.evaluate(boxes) for each in tools):
        for box in (box for each in content for box in each.evaluate(boxes)):
            across = min(tool["right"], box["right"]) - max(tool["left"], box["left"])
            down = min(tool["bottom"], box["bottom"]) - max(tool["top"], box["top"])
            assert min(across, down) <= 1

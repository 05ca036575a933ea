"""What works in a notebook that is reopened untrusted and with no kernel."""

import copy
import re
from pathlib import Path

import nbformat
import numpy as np
import pytest
import scipy.sparse
from playwright.sync_api import expect

import jupyter_tensorview as tv
from jupyter_tensorview.view import PAYLOAD_TYPE

from ..extension.payloads import bundle_of
from .outputs import button, cell_texts, clipboard, part, tooltip, watch_errors, write_notebook

FIXTURE = Path(__file__).parents[1] / "fixtures/saved-v1.ipynb"
MARKUP = "<img src=x onerror=alert(1)>"
THIRDS = np.arange(6).reshape(2, 3) / 3


def ramp():
    """Row r holds r, apart from a NaN."""
    values = np.arange(600.0).repeat(600).reshape(600, 600)
    values[412, 133] = np.nan
    return values


def spoiled(change):
    bundle = copy.deepcopy(bundle_of(tv.view(ramp())))
    change(bundle[PAYLOAD_TYPE])
    bundle["text/html"] += MARKUP
    return bundle


def outputs():
    layers = {f"h{at}.w": np.full((40, 40), at) * np.eye(40) for at in (2, 10, 1)}
    return {
        "options": tv.view(THIRDS),
        "selection": tv.view(THIRDS),
        "modes": tv.view(THIRDS),
        "long": tv.view(np.arange(100)),
        "scalar": tv.view(np.float32(1.5)),
        "ramp": tv.view(ramp()),
        "table": tv.view({**layers, "bias": np.array([[1, np.nan]])}),
        "sparse": tv.view(scipy.sparse.coo_array(([7.5], ([3], [4])), shape=(9, 9))),
        "image": tv.view(np.broadcast_to(np.uint8([255, 128, 0]), (32, 32, 3)).copy()),
        "strings": tv.view(np.array([MARKUP])),
        "keys": tv.view({MARKUP: np.ones(2), "text": MARKUP}),
        "labels": tv.view(THIRDS, labels={0: ["<b>x</b>", "$y$"]}, axis_names=[MARKUP, "b"]),
        "compared keys": tv.compare({MARKUP: np.ones(2)}, {MARKUP: np.zeros(2)}),
        "newer": spoiled(lambda payload: payload.update(version=2)),
        "unknown kind": spoiled(lambda payload: payload.update(kind="hologram")),
        "wrong type": spoiled(lambda payload: payload["content"].update(title=7)),
        "contradictory": spoiled(
            lambda payload: payload["content"]["picture"].update(steps=[1, 1])
        ),
    }


@pytest.fixture(scope="module")
def saved(server, browser, tmp_path_factory):
    """Gives each output by its name. No test may cause a script error or leave the server."""
    views = outputs()
    path = write_notebook(tmp_path_factory.mktemp("saved") / "saved.ipynb", views.values())
    notebook = server.open(browser, path, kernel=False)
    errors = watch_errors(notebook)
    assert not notebook.page.evaluate("jupyterapp.shell.currentWidget.model.cells.get(0).trusted")
    yield lambda name: notebook.output(list(views).index(name))
    fetched = notebook.page.evaluate("performance.getEntriesByType('resource').map(it => it.name)")
    notebook.close()
    assert not errors
    assert [url for url in fetched if not url.startswith((server.url, "data:"))] == []


def test_precision_and_trailer_change(saved):
    output = saved("options")
    assert cell_texts(output)[:3] == ["0.", "0.33333333", "0.66666667"]
    button(output, "options").click()
    output.get_by_label("precision").fill("2")
    assert cell_texts(output)[:3] == ["0.", "0.33", "0.67"]
    button(output, "full").click()
    expect(output).to_contain_text("numpy.ndarray float64 (2, 3) cpu bytes: 48")
    button(output, "off").click()
    assert "float64" not in output.inner_text()


def test_a_lower_threshold_leaves_the_corners(saved):
    output = saved("long")
    button(output, "options").click()
    output.get_by_label("threshold").fill("10")
    assert cell_texts(output) == ["0", "1", "2", "97", "98", "99"]
    output.get_by_label("threshold").fill("100")
    assert len(cell_texts(output)) == 100


def test_a_selection_is_described_and_copied(saved):
    output = saved("selection")
    third = output.get_by_role("cell", name="0.33333333", exact=True)
    third.hover()
    expect(tooltip(output)).to_have_text("[0, 1] 0.3333333333333333")
    third.click()
    output.page.keyboard.press("Shift+ArrowDown")
    output.page.keyboard.press("Shift+ArrowRight")
    expect(tooltip(output)).to_have_text("[1, 2] 1.6666666666666667")
    button(output, "Copy the slice expression of the selection").press("Enter")
    expect(output).to_contain_text("copied")
    assert clipboard(output) == "[:, 1:3]"
    button(output, "Copy the text").click()
    expect(button(output, "Copy the text")).to_have_text("copied")
    assert clipboard(output) == str(tv.view(THIRDS))


def test_digits_heat_map_and_histogram_take_turns(saved):
    output = saved("modes")
    button(output, "heat map").click()
    assert not cell_texts(output)
    part(output, "panel").hover(position={"x": 2, "y": 2})
    expect(tooltip(output)).to_have_text("[0, 0] 0.0")
    button(output, "histogram").press("Space")
    part(output, "bars").locator("span").first.hover()
    expect(tooltip(output)).to_contain_text("1 value, 17%")
    expect(part(output, "panel")).to_have_count(0)
    button(output, "digits").click()
    assert len(cell_texts(output)) == 6


def test_a_pooled_cell_tells_its_range_and_a_click_tells_why_there_is_no_more(saved):
    output = saved("ramp")
    part(output, "ring").hover()
    said = re.fullmatch(
        r"\[(\d+):(\d+), (\d+):(\d+)\] NaN, within (\S+) … (\S+)", tooltip(output).inner_text()
    )
    top, bottom, left, right, low, high = map(float, said.groups())
    assert top <= 412 < bottom and left <= 133 < right
    assert top - 10 < low <= top and bottom - 1 <= high < bottom + 10
    part(output, "ring").click()
    expect(output.get_by_role("status")).to_contain_text("No kernel is running.")
    expect(part(output, "panel")).to_be_visible()


def test_a_table_sorts_and_filters(saved):
    output = saved("table")
    paths = output.locator("tbody .jp-TensorView-plain")
    button(output, "max").click()
    expect(paths).to_have_text(["h10.w", "h2.w", "h1.w", "bias"])
    button(output, "path").click()
    expect(paths).to_have_text(["bias", "h1.w", "h2.w", "h10.w"])
    output.get_by_label("filter").fill("h1")
    expect(paths).to_have_text(["h1.w", "h10.w"])
    output.get_by_label("filter").fill("nan")
    expect(paths).to_have_text(["bias"])
    assert cell_texts(output) == ["1.", "nan"]


def test_a_scalar_is_one_line(saved):
    expect(saved("scalar")).to_contain_text("1.5")
    assert saved("scalar").locator(".jp-TensorView").bounding_box()["height"] < 30


def test_sparse_entries_have_their_indices(saved):
    expect(part(saved("sparse"), "grid").get_by_role("row")).to_have_text("[3, 4]7.5")


def test_an_image_has_its_colours(saved):
    canvas = saved("image").locator("canvas").element_handle()
    pixel = "canvas => canvas.getContext('2d').getImageData(5, 5, 1, 1).data.join()"
    saved("image").page.wait_for_function(f"it => ({pixel})(it) === '255,128,0,255'", arg=canvas)


@pytest.mark.parametrize("name", ["strings", "keys", "labels", "compared keys"])
def test_markup_stays_text(saved, name):
    root = saved(name).locator(".jp-TensorView:not(.jp-mod-static)")
    expect(root).to_contain_text(MARKUP)
    expect(root.locator("img, b:text-is('x'), mjx-container")).to_have_count(0)


@pytest.mark.parametrize("name", ["newer", "unknown kind", "wrong type", "contradictory"])
def test_a_payload_that_cannot_be_read_gives_the_sanitized_static_output(saved, name):
    root = saved(name).locator(".jp-TensorView.jp-mod-static")
    expect(root.locator(".tensorview")).to_contain_text("[412, 133]")
    expect(root.locator("[onerror]")).to_have_count(0)


def test_every_kind_of_output_of_the_first_release_opens(open_notebook):
    """Each says what the text beside it says. This fixture is never regenerated either."""
    path = FIXTURE.with_name("saved-v1-every-kind.ipynb")
    notebook = open_notebook(path, kernel=False)
    shows = {
        1: ["max 2.849"],
        2: ["1 NaN", "[1, 20, 30]"],
        3: ["log"],
        4: ["uint8"],
        5: ["6 tensors", "1.0.weight", "[3, 4]"],
        6: ["small", "step"],
        7: ["150 tensors", "layer0.weight"],
        8: ["4,765 of 4,800", "NaN only in actual"],
        9: ["1 of 6 common entries", "1.0.weight"],
        10: ["layer_forward", "F.linear"],
        11: ["3 of 8 statements differ", "F.gelu"],
        12: ["gelu in 1.1", "weight 1.0.weight", "F.linear"],
        13: ["No NaN or inf", "F.linear"],
        14: ["First divergence", "F.relu", "F.gelu"],
        15: ["cannot be multiplied", "self.weight"],
        16: ["step 0", "module 1.0"],
        17: ["weights.pt", "0.0.weight"],
    }
    for at, phrases in shows.items():
        root = notebook.output(at).locator(".jp-TensorView:not(.jp-mod-static)").first
        root.scroll_into_view_if_needed()
        for words in phrases:
            expect(root).to_contain_text(words, use_inner_text=True)


def test_every_output_of_the_saved_v1_notebook_opens(open_notebook):
    """The fixture is never regenerated: it stands for the notebooks that users have saved."""
    notebook = open_notebook(FIXTURE, kernel=False)
    cells = nbformat.read(FIXTURE, as_version=4).cells
    kinds = {output.data[PAYLOAD_TYPE]["kind"] for cell in cells for output in cell.outputs}
    assert kinds == {"tensor", "collection", "comparison", "graph", "probe"}
    for at, cell in enumerate(cells):
        root = notebook.output(at).locator(".jp-TensorView:not(.jp-mod-static)")
        for words in cell.metadata.shows:
            expect(root).to_contain_text(words, use_inner_text=True)

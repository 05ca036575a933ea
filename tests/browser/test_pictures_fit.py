"""Pictures fit a narrow window, digits are a click away, and hover tells only what is known."""

import re

import numpy as np
import pytest
import torch
from playwright.sync_api import expect

import jupyter_tensorview as tv

from ..extension.payloads import bundle_of
from .outputs import button, cell_texts, part, tooltip, watch_errors, write_notebook

RANDOM = np.random.default_rng(0)
LOSS = np.concatenate([np.linspace(2, 0.3, 1800), np.linspace(0.3, 5.25, 200)])
IDS = RANDOM.integers(1000, 30_000, (8, 128)) * (np.arange(128) < 90)
WORDS = [f"w{at}" for at in range(60)]
WAVES = np.sin(np.arange(3 * 20 * 20).reshape(3, 20, 20) / 30) * 2
FLOATS = np.where(np.arange(1000) == 7, np.nan, RANDOM.standard_normal(1000)).astype(np.float32)
WIDE = {
    "loss": tv.view(LOSS),
    "heads": tv.view(RANDOM.random((1, 12, 64, 64))),
    "labelled heads": tv.view(RANDOM.random((5, 9, 9)), labels={1: WORDS[:9], 2: WORDS[:9]}),
    "labelled columns": tv.view(RANDOM.random((6, 60)), labels={1: WORDS}),
    "images": tv.view(RANDOM.random((8, 3, 80, 80))),
}
OTHERS = {
    "ids": tv.view(IDS),
    "constant": tv.view(np.zeros((512, 768), np.float32)),
    "wide digits": tv.view(RANDOM.random((3, 20))),
    "jpeg": tv.view(RANDOM.standard_normal((3, 128, 256)), image=True),
    "png": tv.view(WAVES),
    "float32": tv.view(torch.from_numpy(FLOATS)),
    "float64": tv.view(FLOATS.astype(float) / 3),
    "mask": tv.view(IDS[:4] > 9000),
}


@pytest.fixture(scope="module")
def saved(server, browser, tmp_path_factory):
    static = {f"static {name}": {"text/html": view._repr_html_()} for name, view in WIDE.items()}
    views = {**WIDE, **static, **OTHERS}
    path = write_notebook(tmp_path_factory.mktemp("fit") / "fit.ipynb", views.values())
    notebook = server.open(browser, path, kernel=False, width=700)
    errors = watch_errors(notebook)
    yield lambda name: notebook.output(list(views).index(name))
    notebook.close()
    assert not errors


FITS = """output => {
  const { right } = output.getBoundingClientRect();
  const drawn = [...output.querySelectorAll('canvas, svg, img, b')];
  const boxes = drawn.map(it => it.getBoundingClientRect());
  return boxes.length > 0 && boxes.every(box => box.right <= right);
}"""


@pytest.mark.parametrize("name", [*WIDE, *(f"static {name}" for name in WIDE)])
def test_nothing_of_a_picture_is_cut_off_at_700_pixels(saved, name):
    output = saved(name)
    output.page.wait_for_function(FITS, arg=output.element_handle())


def test_a_squeezed_picture_is_still_pointed_at_truly(saved):
    output = saved("labelled columns")
    panel = part(output, "panel")
    panel.hover(position={"x": panel.bounding_box()["width"] - 2, "y": 2})
    expect(tooltip(output)).to_contain_text("[0, 59]")
    label, box = output.get_by_text("w58", exact=True).last.bounding_box(), panel.bounding_box()
    assert int((label["x"] + label["width"] / 2 - box["x"]) / box["width"] * 60) == 58


def test_digits_that_scroll_sideways_say_so(saved):
    digits = part(saved("wide digits"), "digits")
    assert digits.evaluate("node => node.scrollWidth > node.clientWidth")
    expect(digits).to_have_css("background-attachment", "local, local, scroll, scroll")


def test_a_curve_gives_its_last_value_and_its_digits_are_a_click_away(saved):
    output = saved("loss")
    expect(output.get_by_text("last 5.25")).to_be_visible()
    output.get_by_text("digits at the corners").click()
    expect(output.get_by_role("cell", name="5.25", exact=True)).to_be_visible()


def test_token_ids_show_ids_and_all_of_them_without_a_kernel(saved):
    output = saved("ids")
    expect(output.get_by_role("cell", name=str(IDS[0, 0]), exact=True)).to_be_visible()
    expect(part(output, "panel")).to_have_count(0)
    expect(output).not_to_contain_text("mean")
    output.get_by_text("all 1,024 values").click()
    expect(part(output, "long-rows")).to_be_visible()
    assert cell_texts(output.locator("details")) == list(map(str, IDS.ravel()))
    assert part(output, "digits").last.evaluate("node => node.scrollWidth <= node.clientWidth")


def test_a_constant_is_one_line(saved):
    output = saved("constant")
    expect(output).to_contain_text("all 0.")
    value, title = (part(output, name).first.bounding_box() for name in ("strong", "title"))
    assert abs(value["y"] - title["y"]) < 5
    assert not cell_texts(output)
    button(output, "digits").click()
    assert set(cell_texts(output)) == {"0."}


def test_hover_on_an_image_gives_true_bounds_or_none(saved):
    output = saved("jpeg")
    part(output, "panel").hover(position={"x": 50, "y": 50})
    expect(tooltip(output)).to_have_text(re.compile(r"^\[:, \d+, \d+\] click for the values$"))
    for x in (2, 100, 200):
        part(saved("png"), "panel").hover(position={"x": x, "y": x})
        at = x // 18
        expect(tooltip(output)).to_contain_text(f"[:, {at}, {at}] R")
        bounds = re.findall(r"[RGB] (\S+) … ([^,]+)", tooltip(output).inner_text())
        for (low, high), value in zip(bounds, WAVES[:, at, at], strict=True):
            assert float(low) <= value <= float(high) < float(low) + 0.05


def test_digits_that_the_payload_leaves_to_the_text_are_restored(saved):
    for name in ("float32", "float64", "mask"):
        saved(name).locator("summary").click()
        expect(part(saved(name), "grid").first).to_be_visible()
    assert cell_texts(saved("mask")) == list(map(str, (IDS[:4] > 9000).ravel()))
    written = re.findall(r"-?\d\.\d+e[-+]\d+|nan", str(OTHERS["float64"]))
    assert cell_texts(saved("float64")) == written
    output = saved("float32")
    button(output, "options").click()
    output.get_by_label("precision").fill("20")
    shown = np.array(cell_texts(output), float)
    np.testing.assert_allclose(shown, FLOATS, rtol=1e-12)


def test_every_output_of_a_long_notebook_is_built_unseen_and_at_once_for_printing(saved):
    built = """bundle => {
      const { outputs } = jupyterapp.shell.currentWidget.content.widgets[0].model;
      const area = jupyterapp.shell.currentWidget.content.widgets[0].outputArea.node;
      const count = () => area.querySelectorAll('.jp-TensorView-grid').length;
      const add = () => Array.from({ length: 20 }, () =>
        outputs.add({ output_type: 'display_data', data: bundle, metadata: {} }));
      add();
      const before = [count(), area.textContent.split('4242').length - 1];
      window.dispatchEvent(new Event('beforeprint'));
      const printed = count();
      add();
      return [...before, printed];
    }"""
    output = saved("loss")
    at_first, searchable, printed = output.page.evaluate(
        built, bundle_of(tv.view(np.array([4242])))
    )
    assert at_first < 12 and searchable == 20 and printed >= 20
    expect(output.get_by_role("cell", name="4242")).to_have_count(40)

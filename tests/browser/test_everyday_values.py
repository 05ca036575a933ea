"""Small tensors stay small, tools cover nothing, and tooltips tell the truth."""

import numpy as np
import pytest
import torch
from playwright.sync_api import expect

import jupyter_tensorview as tv

from ..extension.payloads import bundle_of
from .outputs import cell_texts, part, tooltip, watch_errors, write_notebook

RANDOM = np.random.default_rng(0)
TOKENS = [f"tok{at}" for at in range(46)]
NOISE = torch.from_numpy(RANDOM.standard_normal((30, 30), np.float32))
SMALL = {
    "three integers": np.array([1, 2, 3]),
    "scalar": torch.tensor(2.5),
    "five floats": torch.linspace(0, 1, 5, requires_grad=True),
    "words": np.array(["cat", "dog"]),
    "empty": np.empty((0, 3)),
    "one row": np.ones((1, 4)),
    "matrix": np.array([[1, np.nan], [3, 4]]),
    "column": np.arange(10).reshape(10, 1),
    "ten by ten": np.arange(100).reshape(10, 10),
    "slices": np.arange(24).reshape(2, 3, 4),
    "token ids": RANDOM.integers(0, 50_000, 100),
    "a batch of one": RANDOM.integers(0, 50_000, (1, 43)),
    "thirty floats": torch.from_numpy(RANDOM.random(30, np.float32)),
}
PICTURED = {
    "digits as bytes": tv.view(NOISE),
    "image": tv.view(np.broadcast_to(np.uint8([255, 128, 0]), (32, 32, 3)).copy()),
    "classes": tv.view(np.repeat([0, 1, 255], 1000).reshape(60, 50)),
    "log": tv.view(np.logspace(3, -6, 2500).reshape(50, 50)),
    "heads": tv.view(
        RANDOM.random((12, 46, 46)), axis_names="head q k", labels={1: TOKENS, 2: TOKENS}
    ),
}


def outputs():
    """Each small value three times: its plain repr, our static HTML and our interactive view."""
    bundles = {}
    for name, value in SMALL.items():
        ours = bundle_of(tv.view(value))
        bundles[name, "plain"] = {"text/plain": repr(value)}
        bundles[name, "static"] = {"text/html": ours["text/html"]}
        bundles[name, "interactive"] = ours
    return {**PICTURED, **bundles}


@pytest.fixture(scope="module")
def saved(server, browser, tmp_path_factory):
    views = outputs()
    path = write_notebook(tmp_path_factory.mktemp("everyday") / "saved.ipynb", views.values())
    notebook = server.open(browser, path, kernel=False)
    errors = watch_errors(notebook)
    yield lambda name: notebook.output(list(views).index(name))
    notebook.close()
    assert not errors


def resize(output, width):
    output.page.set_viewport_size({"width": width, "height": 900})
    narrowed = "width => Math.abs(jupyterapp.shell.currentWidget.node.offsetWidth - width) < 100"
    output.page.wait_for_function(narrowed, arg=width)


def height_of(output):
    """Of the content, which the prompt beside it does not stretch."""
    return output.locator(".jp-OutputArea-output > *").first.bounding_box()["height"]


@pytest.mark.parametrize("width", [1280, 900])
def test_a_small_tensor_is_at_most_one_line_taller_than_its_repr(saved, width):
    resize(saved("log"), width)
    line = height_of(saved(("scalar", "plain")))
    extra_lines = {
        (name, form): (height_of(saved((name, form))) - height_of(saved((name, "plain")))) / line
        for name in SMALL
        for form in ("static", "interactive")
    }
    # A line with buttons is a pixel or two higher than one of text.
    assert {key: extra for key, extra in extra_lines.items() if extra > 1.2} == {}


@pytest.mark.parametrize("name", ["token ids", "a batch of one"])
def test_a_long_vector_wraps_to_the_window(saved, name):
    for form in ("static", "interactive"):
        output, heights = saved((name, form)), []
        for width in (700, 1280):
            resize(output, width)
            heights.append(height_of(output))
        assert heights[0] > heights[1] + 15


OVERLAPS = """root => {
  const tools = [...root.querySelectorAll('.jp-TensorView-tools > *')];
  const content = [...root.querySelectorAll('td, th, canvas, [class$=line], [class$=title]')];
  const [these, those] = [tools, content].map(all => all.map(it => it.getBoundingClientRect()));
  const meet = (a, b) =>
    a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  const outside = these.filter(it => it.right > root.getBoundingClientRect().right + 1);
  return [these.length > 0, these.some(a => those.some(b => meet(a, b))), outside.length];
}"""


@pytest.mark.parametrize("width", [600, 700, 1400])
def test_the_tools_cover_nothing(saved, width):
    resize(saved("log"), width)
    for name in [*PICTURED, *((name, "interactive") for name in SMALL)]:
        assert saved(name).evaluate(OVERLAPS) == [True, False, 0], name


def test_every_digit_is_one_visible_fold_away_and_reads_as_python_writes_it(saved):
    output = saved("digits as bytes")
    output.locator("summary").click()
    expect(part(output, "grid")).to_be_visible()
    assert cell_texts(output) == [f"{value:.4e}" for value in NOISE.ravel().tolist()]


@pytest.mark.parametrize(
    ("name", "said"),
    [("image", "[0, 0, :] R 255, G 128, B 0"), ("classes", "[0, 0] 0"), ("log", "[0, 0] 1000")],
)
def test_a_tooltip_gives_the_value(saved, name, said):
    part(saved(name), "panel").hover(position={"x": 2, "y": 2})
    expect(tooltip(saved(name))).to_contain_text(said)


def test_classes_have_their_counts(saved):
    expect(part(saved("classes"), "classes")).to_contain_text("255: 1,000 (33.3%)")


def test_a_click_on_a_head_enlarges_it_with_its_labels(saved):
    output = saved("heads")
    part(output, "panel").nth(5).click()
    enlarged = part(output, "enlarged")
    expect(enlarged).to_contain_text("panel head 5, enlarged")
    expect(enlarged.get_by_text("tok45", exact=True)).to_have_count(2)
    part(enlarged, "panel").hover(position={"x": 15, "y": 3})
    expect(tooltip(output)).to_contain_text("[5, 0, 1]")
    expect(tooltip(output)).to_contain_text("tok0 → tok1")


def test_a_tooltip_follows_an_output_that_is_replaced_and_goes_with_it(saved):
    output = saved(("three integers", "interactive"))
    output.get_by_role("cell", name="1", exact=True).hover()
    expect(tooltip(output)).to_have_text("[0] 1")
    change = """(node, data) => {
      const cells = jupyterapp.shell.currentWidget.content.widgets;
      const { outputs } = cells.find(it => it.node.contains(node)).model;
      data ? outputs.set(0, { output_type: 'display_data', data, metadata: {} }) : outputs.clear();
    }"""
    output.evaluate(change, bundle_of(tv.view(np.array([7, 8, 9]))))
    expect(tooltip(output)).to_have_text("[0] 7")
    output.evaluate(change, None)
    expect(tooltip(output)).to_be_hidden()

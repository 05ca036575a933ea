"""Tables and small collections in a reopened notebook, with and without the extension."""

import re

import matplotlib.figure
import numpy as np
import pytest
import torch
from IPython.lib.pretty import pretty
from playwright.sync_api import expect

import jupyter_tensorview as tv

from .outputs import button, part, watch_errors, write_notebook

PLANTED = "resnet.encoder.stages.9.layers.3.layer.convolution.weight"
WIDTHS = (600, 700, 900, 1400)


def small_values():
    random, figure = np.random.default_rng(0), matplotlib.figure.Figure()
    axes = figure.subplots(2, 2)
    return {
        "unique": np.unique([1, 1, 2, 3], return_counts=True),
        "where": np.where(random.random((6, 6)) > 0.7),
        "topk": torch.topk(torch.arange(10.0), 3),
        "three": [np.arange(3), np.ones(2), np.zeros(4)],
        "hist": axes[0, 0].hist(random.normal(size=100)),
        "subplots": (figure, axes),
        "eigh": np.linalg.eigh(np.eye(2)),
        "metrics": {name: torch.tensor(0.5) for name in ("loss", "accuracy", "f1", "recall")},
        "losses": [torch.tensor(step / 7) for step in range(24)],
    }


def weights():
    random = np.random.default_rng(0)
    names = ("convolution.weight", "normalization.weight", "normalization.running_mean", "bias")
    found = {
        f"resnet.encoder.stages.{stage}.layers.{layer}.layer.{name}": random.normal(size=(8, 8))
        for stage in range(20)
        for layer in range(4)
        for name in names
    }
    found[PLANTED][0, 0] = 3.99  # the largest, but too close to the others to stand out
    for array in found.values():
        np.clip(array, -4.5, 3.99 if array is found[PLANTED] else 3, out=array)
    found["resnet.encoder.stages.11.layers.2.layer.bias"][:2] = 0
    return found


def model():
    def block(at):
        layers = torch.nn.LayerNorm(8), torch.nn.Linear(8, 8), torch.nn.GELU()
        torch.nn.init.constant_(layers[1].weight, 2 + at / 10_000)
        return torch.nn.Sequential(*layers)

    return torch.nn.ModuleDict({"h": torch.nn.ModuleList(map(block, range(12)))})


def unstyled(view):
    return {"text/html": re.sub(r' style="[^"]*"', "", view._repr_html_())}


def outputs():
    bundles = {}
    for name, value in small_values().items():
        bundles[name] = tv.view(value)
        bundles[f"static {name}"] = {"text/html": tv.view(value)._repr_html_()}
        bundles[f"plain {name}"] = {"text/plain": pretty(value)}
    names = [f"class {number}" for number in range(100)]
    steps = {name: torch.tensor(value) for name, value in {"a": 9.0, "b": 3e9, "c": 500.0}.items()}
    return {
        **bundles,
        "weights": tv.view(weights()),
        "static weights": {"text/html": tv.view(weights())._repr_html_()},
        "unstyled weights": unstyled(tv.view(weights())),
        "unstyled small": unstyled(tv.view({"m": np.array([[1, np.nan], [2, 3]]), "n": 1})),
        "scalars": tv.view({**steps, "d": torch.arange(2000.0), "e": 70}),
        "model": tv.view(model()),
        "static model": {"text/html": tv.view(model())._repr_html_()},
        "history": tv.view([{"step": at, "loss": np.array(at % 50 / 7)} for at in range(90)]),
        "wide": tv.view([{f"metric_{n}": np.array(0.5) for n in range(20)}] * 3),
        "close": tv.view(
            {f"w{n}": np.linspace(0, x, 5000) for n, x in enumerate([2.341, 2.344, 2.342])}
        ),
        "long": tv.view([np.full(5, float(number)) for number in range(1200)]),
        "folds": tv.view({"ids": np.arange(7000, 7900), "names": names}),
    }


@pytest.fixture(scope="module")
def notebook(server, browser, tmp_path_factory):
    bundles = outputs()
    path = write_notebook(tmp_path_factory.mktemp("tables") / "tables.ipynb", bundles.values())
    notebook = server.open(browser, path, kernel=False)
    notebook.names, errors = list(bundles), watch_errors(notebook)
    yield notebook
    notebook.close()
    assert not errors


@pytest.fixture
def saved(notebook):
    """Gives an output by its name, in a window of some width."""

    def saved(name, width=1280):
        notebook.page.set_viewport_size({"width": width, "height": 900})
        return notebook.output(notebook.names.index(name))

    return saved


def paths(output):
    return part(output, "path").locator("button")


def is_inside(inner, outer):
    box, frame = inner.bounding_box(), outer.bounding_box()
    return all(
        frame[start] - 1 <= box[start] and box[start] + box[size] <= frame[start] + frame[size] + 1
        for start, size in (("x", "width"), ("y", "height"))
    )


#: The words of some elements that are split across two lines.
BROKEN_WORDS = """nodes => nodes.flatMap(node => {
    const walker = document.createTreeWalker(node, NodeFilter.SHOW_TEXT), broken = [];
    while (walker.nextNode()) {
        for (const word of walker.currentNode.data.matchAll(/\\w+/g)) {
            const range = new Range();
            range.setStart(walker.currentNode, word.index);
            range.setEnd(walker.currentNode, word.index + word[0].length);
            const tops = new Set([...range.getClientRects()].map(rect => rect.top));
            if (tops.size > 1) broken.push(word[0]);
        }
    }
    return broken;
})"""


@pytest.mark.parametrize("width", [700, 1280])
def test_a_small_value_is_at_most_one_line_taller_than_its_plain_repr(saved, width):
    def height(name):
        output = saved(name, width).locator(".jp-OutputArea-output")
        content = output.locator("> *").first
        expect(content).to_be_visible()
        return content.bounding_box()["height"]

    line = height("plain unique")
    taller = {
        form + name: (height(form + name) - height(f"plain {name}")) / line
        for name in small_values()
        for form in ("", "static ")
    }
    assert {name: lines for name, lines in taller.items() if lines > 1.05} == {}
    expect(part(saved("unique"), "literal")).to_have_text("(array([1, 2, 3]), array([2, 1, 1]))")


def test_a_small_value_leads_to_its_table(saved):
    output = saved("topk")
    button(output, "table").click()
    expect(paths(output)).to_have_text(["values", "indices"])


def test_sort_and_filter_see_the_rows_that_are_not_listed(saved):
    assert PLANTED not in str(tv.view(weights()))
    output = saved("weights")
    button(output, "max").click()
    expect(paths(output)).to_have_count(320)
    expect(paths(output).first).to_have_text(PLANTED)
    output.get_by_label("filter").fill("stages.9. running")
    expect(output.get_by_role("status")).to_contain_text("4 of 320 rows match")
    output.get_by_label("filter").fill("")
    button(output, "max").click(click_count=2)
    output.get_by_role("button", name="resnet.encoder.stages.9 ").click()
    expect(button(output, PLANTED)).to_have_text("…3.layer.convolution.weight")


def test_rows_of_digits_and_numbers_sort_by_value(saved):
    output = saved("scalars")
    button(output, "max").click()
    expect(part(output, "path")).to_have_text(["b", "d", "c", "e", "a"])


def test_a_long_list_is_drawn_a_page_at_a_time(saved):
    output = saved("long")
    button(output, "max").click()
    expect(paths(output).first).to_have_text("[1199]")
    expect(paths(output)).to_have_count(500)
    output.get_by_role("button", name="700 more rows").click()
    expect(paths(output)).to_have_count(1000)


def test_what_a_row_cuts_is_one_fold_away(saved):
    output = saved("folds")
    for summary, text in (("digits", "7456"), ("list of 100 items", "'class 99'")):
        expect(output.get_by_text(text)).to_be_hidden()
        output.locator("summary", has_text=summary).click()
        expect(output.get_by_text(text)).to_be_visible()


@pytest.mark.parametrize("width", WIDTHS)
def test_a_table_fits_its_width_and_offers_the_columns_that_it_drops(saved, width):
    output = saved("weights", width)
    scroller, offer = part(output, "scroller"), part(output, "dropped-note").locator("button")
    expect(offer).to_have_count(int(width < 1400))
    assert part(output, "path").evaluate_all(BROKEN_WORDS) == []
    if width < 1400:
        expect(button(output, "bytes")).to_be_hidden()
        assert all(is_inside(button(output, title), scroller) for title in ("shape", "min", "max"))
        offer.click()
    for title in ("mean", "std"):
        button(output, title).click()
        expect(output.locator("th[aria-sort=descending]")).to_have_text(title)
    assert is_inside(paths(output).first, scroller)
    assert part(output, "path").evaluate_all(BROKEN_WORDS) == []
    button(output, "std").click(click_count=2)
    if width < 1400:
        offer.click()


def test_a_table_that_must_scroll_shows_that_it_does(saved):
    scroller = part(saved("wide", 700), "scroller")
    expect(scroller).to_have_css("background-image", re.compile("gradient"))
    assert scroller.evaluate("node => node.scrollWidth > node.clientWidth")


def test_rows_sort_by_their_values_and_not_by_their_rounded_text(saved):
    output = saved("close")
    button(output, "max").click()
    expect(paths(output)).to_have_text(["w1", "w2", "w0"])
    expect(output.get_by_role("cell", name="2.34", exact=True)).to_have_count(3)


def test_filtering_and_sorting_show_without_the_pointer(saved):
    output = saved("weights")
    output.page.mouse.move(0, 0)
    is_seen = "node => node.checkVisibility({opacityProperty: true})"
    assert output.get_by_label("filter").evaluate(is_seen)
    sign = "node => getComputedStyle(node, '::after').content"
    assert output.locator("th", has_text="max").evaluate(sign) == '"↕"'


def test_a_tree_folds_and_its_repeats_open_one_by_one(saved):
    output = saved("model")
    expect(output.get_by_text("12 × Sequential")).to_be_visible()
    expect(part(output, "path")).to_have_text(
        ["h", "0–11", "0", "weight", "bias", "1", "weight", "bias", "2"]
    )
    output.get_by_role("button", name="each of the 12").click()
    button(output, "Unfold h.7").click()
    button(output, "Unfold h.7.1").click()
    expect(button(output, "h.7.1.weight")).to_have_text("weight")
    button(output, "max").click()
    expect(part(output, "path").nth(1)).to_have_text("h.10.1.weight")
    button(output, "max").click(click_count=2)
    button(output, "Unfold h").click()
    expect(part(output, "path")).to_have_text(["h"])


def test_a_static_tree_folds_and_keeps_its_columns_in_line(saved):
    output = saved("static model", 700)
    cells = output.locator("td", has_text=re.compile(r"^(shape|GELU|\(8,\)|ModuleList.*)$"))
    assert len({round(cell.bounding_box()["x"]) for cell in cells.all()}) == 1
    output.locator("summary", has_text="12 × Sequential").click()
    expect(output.get_by_text("GELU").first).to_be_hidden()


def test_a_trusted_static_table_drops_the_columns_that_do_not_fit(browser):
    page = browser.new_page()
    page.set_content(tv.view(weights())._repr_html_())
    cue, seen = page.locator("[style*=list-item]"), {}
    for width in (1300, 700):
        page.set_viewport_size({"width": width, "height": 900})
        headings = page.locator("tr").first.locator("td:not(:empty)").all()
        seen[width] = [each.text_content() for each in headings if each.bounding_box()["width"]]
        assert cue.is_visible() == (width == 700)
        assert page.locator("[style*='overflow:auto']").first.evaluate(
            "node => node.scrollWidth <= node.clientWidth"
        )
    page.close()
    assert seen[1300] == ["path", "shape", "dtype", "bytes", "min", "max", "mean", "std"]
    assert {"path", "shape", "min", "max"} <= set(seen[700]) and "bytes" not in seen[700]


def test_records_sort_by_a_field(saved):
    output = saved("history")
    button(output, "loss").click()
    expect(part(output, "path").first).to_have_text("[49]")


def test_a_match_comes_into_view(saved):
    output = saved("weights", 700)
    scroller = part(output, "scroller")
    button(output, "min").click()
    scroller.evaluate("node => node.scrollTo(0, 3000)")
    output.get_by_label("filter").fill("zeros")
    expect(paths(output)).to_have_count(1)
    assert is_inside(part(output, "found"), scroller) and is_inside(paths(output), scroller)
    output.get_by_label("filter").fill("")
    button(output, "min").click(click_count=2)


@pytest.mark.parametrize("width", [700, 1400])
def test_static_paths_wrap_only_at_separators(saved, width):
    cells = saved("static weights", width).locator("td:first-child:not([colspan]):visible")
    expect(cells.nth(1)).to_have_text("…0.layer.convolution.weight")
    assert cells.evaluate_all(BROKEN_WORDS) == []


def test_a_table_reads_without_styles(saved):
    output = saved("unstyled weights")
    rows = output.locator("table:visible", has_text="convolution").first.locator("tr")
    titles, first = (rows.nth(at).locator("th, td") for at in (0, 1))
    expect(titles).to_have_text(["path", "shape", "dtype", "bytes", "min", "max", "mean", "std"])
    assert [titles.nth(at).bounding_box()["x"] for at in range(8)] == [
        first.nth(at).bounding_box()["x"] for at in range(8)
    ]
    assert output.locator("img:visible").first.bounding_box()["width"] == 64


def test_a_small_value_reads_without_styles(saved):
    text = saved("unstyled small").locator("pre")
    assert text.inner_text().split("\n")[1] == " " * 13 + "[ 2.,  3.]]),"
    expect(text.locator("mark")).to_have_text("nan")

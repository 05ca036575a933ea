"""Probes in a notebook: reopened with no kernel, saved by release 0.1.0, and live."""

import re
from pathlib import Path

import nbformat
import pytest
import torch
from playwright.sync_api import expect

import jupyter_tensorview as tv

from .outputs import button, cell_texts, part, tooltip, watch_errors, write_notebook

MARKUP = "<img src=x onerror=alert(1)>"


def root_of_shifted(x):
    healthy = x.cos()
    return (x - 2).sqrt().neg() + healthy


def grow(x):
    for _ in range(40):
        x = x * 2
    return x


def fail(x):
    raise ValueError(MARKUP)


@pytest.fixture(scope="module")
def saved(server, browser, tmp_path_factory):
    views = {
        "nan": tv.probe(root_of_shifted, torch.arange(1.0, 81.0).reshape(8, 10)),
        "strip": tv.probe(grow, torch.ones(2, dtype=torch.float16)),
        "error": tv.probe(fail, torch.ones(2)),
        "calm": tv.probe(torch.nn.Sequential(torch.nn.Linear(2, 3)), torch.ones(1, 2)),
    }
    path = write_notebook(tmp_path_factory.mktemp("probes") / "probes.ipynb", views.values())
    written = nbformat.read(path, as_version=4)
    frozen = Path(__file__).parents[1] / "fixtures" / "saved-v1-every-kind.ipynb"
    written.cells += nbformat.read(frozen, as_version=4).cells[12:15]
    nbformat.write(written, path)
    notebook = server.open(browser, path, kernel=False)
    errors = watch_errors(notebook)
    yield lambda name: notebook.output([*views, "old nan", "old calm", "old runs"].index(name))
    notebook.close()
    assert not errors


def test_one_click_goes_from_the_headline_to_the_culprits_values(saved):
    output = saved("nan")
    expect(output).to_contain_text("its input has 1 negative value, at [0, 0]")
    expect(part(output, "tinted")).to_contain_text("sqrt = torch.sqrt(sub) ◀ First NaN")
    output.locator("summary", has_text="values").click()
    given, made = part(output, "report-columns").locator("> div").all()
    for exhibit in given, made:
        exhibit.hover()
        button(exhibit, "digits").click()
    assert cell_texts(given)[:2] == ["-1.", "0."]
    assert cell_texts(made)[:2] == ["nan", "0.0000"]


def test_a_bar_of_the_strip_leads_to_its_op(saved):
    output = saved("strip")
    expect(part(output, "magnitude-ticks")).to_contain_text("65504 (float16 max)")
    bar = part(output, "magnitude").nth(9)
    bar.hover()
    expect(tooltip(output)).to_contain_text("peak 1024")
    bar.click()
    expect(part(output, "table").locator("tbody tr").first).to_contain_text("all 1024")
    output.page.keyboard.press("ArrowRight")
    expect(part(output, "table").locator("tbody tr").first).to_contain_text("all 2048")


def test_an_error_is_text_and_a_healthy_run_is_calm(saved):
    expect(part(saved("error"), "callout")).to_contain_text(MARKUP)
    expect(saved("error").locator("img")).to_have_count(0)
    calm = saved("calm")
    expect(calm).to_contain_text("9 parameters, 12 FLOPs")
    expect(part(calm, "badge")).to_have_count(0)
    expect(calm).not_to_contain_text("addmm")
    button(calm, "Unfold 0").click()
    expect(calm).to_contain_text("torch.addmm(self[0].bias, input, t)")


def test_the_culprit_is_readable_in_a_narrow_window(saved):
    output = saved("nan")
    output.page.set_viewport_size({"width": 600, "height": 900})
    for text in ("◀ First NaN", "1 NaN"):
        badge = part(output, "tinted").get_by_text(text, exact=True)
        badge.scroll_into_view_if_needed()
        expect(badge).to_be_in_viewport(ratio=0.99)
    output.page.set_viewport_size({"width": 1280, "height": 900})


def test_a_probe_of_the_first_release_keeps_its_code_strip_and_diagram(saved):
    output = saved("old nan")
    part(output, "finding").first.get_by_role("button", name="gelu in 1.1").click()
    expect(part(output, "code-row", "selected")).to_contain_text("First NaN")
    button(output, "diagram").click()
    expect(part(part(output, "node", "origin-nan"), "node-title")).to_contain_text(["gelu"])
    part(saved("old calm"), "magnitude").nth(1).click()
    expect(part(saved("old calm"), "code-row", "selected")).to_have_count(1)
    expect(part(saved("old runs"), "code-row", "origin-nan")).to_contain_text("First divergence")


RUNS = """
import torch, jupyter_tensorview as tv
class Block(torch.nn.Module):
    def __init__(self, slope):
        super().__init__()
        self.slope = slope
    def forward(self, x):
        return (x * self.slope).sin().neg()
x = torch.linspace(-1, 1, 12).reshape(3, 4)
def deep(slope):
    return torch.nn.Sequential(*(Block(slope if n == 50 else 1) for n in range(60)))
actual, expected = tv.record(deep(1.05), x), tv.record(deep(1), x)
actual
"""


@pytest.fixture(scope="module")
def live(server, browser):
    one_line = "tv.compare(tv.record(deep(1.05), x), tv.record(deep(1), x))"
    cells = [
        RUNS,
        "tv.compare(actual, expected)",
        "actual.layers",
        one_line,
        "import gc; gc.collect()",
    ]
    notebook = server.open(browser, cells)
    errors = watch_errors(notebook)
    notebook.run_all()
    yield notebook
    notebook.close()
    assert not errors


def test_any_op_of_a_recorded_run_opens_to_its_tensor_and_key(live):
    output = live.output(0)
    button(output, "Unfold 0–59").click()
    button(output, "Unfold 50").click()
    output.get_by_role("button", name="mul_50 = neg_49 * 1.05").click()
    expect(output).to_contain_text('run["50/mul"]')
    output.locator("input").first.fill("0/sin")
    button(output, "0/sin").click()
    expect(output).to_contain_text('run["0/sin"]')
    expect(output).to_contain_text("-0.84147")


def test_a_comparison_of_runs_opens_at_the_divergence(live):
    output = live.output(1)
    expect(output).to_contain_text("its input is the same, and its output is 5% off.")
    marked = part(output, "tinted").filter(has_text="First divergence")
    expect(marked).to_contain_text("* 1.05")
    marked.get_by_role("button").click()
    expect(output).to_contain_text('run["50/mul"]')
    part(output, "magnitudes").locator(".jp-TensorView-magnitude-marked").click()
    expect(output).to_contain_text("1 row matches")


def test_a_comparison_of_runs_that_no_variable_holds_is_explored(live):
    output = live.output(3)
    button(output, "[0, 0]").first.click()
    readouts = [re.compile(rf"{side}\[0, 0\] = -?0\.\d+") for side in ("actual", "expected")]
    expect(part(output, "readout")).to_have_text(readouts)
    part(output, "tinted").filter(has_text="First divergence").get_by_role("button").click()
    expect(output).to_contain_text('run["50/mul"]')
    expect(output).not_to_contain_text("is gone")


def test_the_layers_sort_by_time(live):
    output = live.output(2)
    button(output, "own time").click()
    times = output.locator("tbody td[data-column='7']").all_text_contents()
    figures = [float(text.removesuffix(" ms").replace(",", "") or 0) for text in times]
    assert len(figures) == 61 and figures == sorted(figures, reverse=True)

"""Probes in a notebook that is reopened untrusted and with no kernel."""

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
    nan = tv.probe(root_of_shifted, torch.arange(1.0, 81.0).reshape(8, 10))
    overflow = tv.probe(grow, torch.ones(2, dtype=torch.float16))
    views = {"headline": nan, "diagram": nan, "strip": overflow, "wheel": overflow}
    views |= {"error": tv.probe(fail, torch.ones(2)), "calm": tv.probe(torch.cos, torch.ones(2))}
    path = write_notebook(tmp_path_factory.mktemp("probes") / "probes.ipynb", views.values())
    notebook = server.open(browser, path, kernel=False)
    errors = watch_errors(notebook)
    yield lambda name: notebook.output(list(views).index(name))
    notebook.close()
    assert not errors


def test_one_click_goes_from_the_headline_to_the_culprits_values(saved):
    output = saved("headline")
    expect(output).to_contain_text("its input has 1 negative value, at [0, 0]")
    expect(part(output, "exhibit")).to_have_count(0)
    part(output, "finding").get_by_role("button", name="sqrt at test_probe.py").click()
    expect(part(output, "code-row", "selected")).to_contain_text("sqrt = torch.sqrt(sub)First NaN")
    expect(part(output, "inspector")).to_contain_text("sub float32{8,10}  -1 … 78")
    expect(part(output, "exhibit")).to_have_count(2)
    given, made = part(output, "exhibit").all()
    button(given, "digits").click()
    button(made, "digits").click()
    assert cell_texts(given)[:2] == ["-1.", "0."]
    assert cell_texts(made)[:2] == ["nan", "0.0000"]


def test_the_diagram_colours_the_path_of_the_nan(saved):
    output = saved("diagram")
    button(output, "diagram").click()
    expect(part(part(output, "node", "origin-nan"), "node-title")).to_have_text("sqrt")
    expect(part(part(output, "node", "holds-nan"), "node-title")).to_have_text(["neg", "add"])
    expect(part(output, "wire-nan")).to_have_count(3)
    expect(part(output, "wire-nan").first.locator("path").first).to_have_css(
        "stroke", "rgb(215, 40, 45)"
    )
    part(output, "node").filter(has_text="neg").click()
    expect(part(output, "inspector")).to_contain_text("neg float32{8,10}  -8.83 … 0")
    expect(part(output, "inspector")).to_contain_text("1 NaN")


def test_a_bar_of_the_strip_leads_to_its_op(saved):
    output = saved("strip")
    expect(part(output, "magnitude-ticks")).to_contain_text("65504 (float16 max)")
    bar = part(output, "magnitude").nth(9)
    bar.hover()
    expect(tooltip(output)).to_contain_text("peak 1024")
    bar.click()
    expect(part(output, "code-row", "selected")).to_contain_text("all 1024")
    output.page.keyboard.press("ArrowRight")
    expect(part(output, "code-row", "selected")).to_contain_text("all 2048")


def test_a_long_listing_leaves_the_wheel_to_the_page(saved):
    code = part(saved("wheel"), "code", "clipped")
    code.hover()
    top, scrolled = code.bounding_box()["y"], code.evaluate("it => it.scrollTop")
    code.page.mouse.wheel(0, 100)
    moved = "([it, top]) => it.getBoundingClientRect().y < top"
    code.page.wait_for_function(moved, arg=[code.element_handle(), top])
    assert code.evaluate("it => it.scrollTop") == scrolled
    code.click()
    expect(code).to_have_css("overflow-y", "auto")


def test_an_error_is_text_and_a_healthy_run_is_calm(saved):
    expect(part(saved("error"), "finding")).to_contain_text(MARKUP)
    expect(saved("error").locator("img")).to_have_count(0)
    expect(part(saved("calm"), "probe")).to_contain_text("No NaN or inf")
    expect(part(saved("calm"), "badge")).to_have_count(0)


def with_a_long_line(features_before_scaling):
    return torch.nn.functional.layer_norm(features_before_scaling, [10], eps=-1e6).tanh()


def test_the_culprit_line_is_readable_in_a_narrow_window(server, browser, tmp_path):
    probe = tv.probe(with_a_long_line, torch.arange(80.0).reshape(8, 10))
    notebook = server.open(
        browser, write_notebook(tmp_path / "narrow.ipynb", [probe]), kernel=False
    )
    row, code = part(notebook.output(0), "origin-nan"), part(notebook.output(0), "code")
    for width in 900, 600:
        notebook.page.set_viewport_size({"width": width, "height": 900})
        notebook.page.wait_for_function(
            "([it, width]) => it.getBoundingClientRect().right <= width",
            arg=[code.element_handle(), width],
        )
        line, values = (part(row, name).bounding_box() for name in ("statement", "columns"))
        assert line["width"] > min(0.8 * code.bounding_box()["width"], 400)
        assert values["y"] >= line["y"] + line["height"] - 1
        assert code.evaluate("it => it.scrollWidth <= it.clientWidth")
    notebook.close()


COMPARISON = """
import torch, jupyter_tensorview as tv
def deep(x, slope):
    for layer in range(4):
        x = (x * (slope if layer == 2 else 2)).tanh()
    return x
x = torch.linspace(-1, 1, 12).reshape(3, 4)
actual, expected = tv.record(deep, x, 2.1), tv.record(deep, x, 2)
actual
"""


@pytest.fixture(scope="module")
def live(server, browser):
    notebook = server.open(browser, [COMPARISON, "tv.compare(actual, expected)"])
    errors = watch_errors(notebook)
    notebook.run_all()
    yield notebook
    notebook.close()
    assert not errors


def test_a_line_or_a_node_of_a_recorded_run_opens_its_tensor(live):
    output = live.output(0)
    opened = part(output, "opened-value")
    part(output, "code-row").filter(has_text="mul = x * 2").locator(
        ".jp-TensorView-columns"
    ).click()
    expect(opened).to_contain_text("-1.63636")
    button(output, "diagram").click()
    part(output, "node").filter(has_text="tanh").first.click()
    expect(opened).to_contain_text("-0.96402")


def test_a_comparison_of_runs_marks_the_divergence_everywhere(live):
    output = live.output(1)
    expect(output).to_contain_text("Its input is identical; its output differs by 0.05.")
    expect(part(output, "code-row", "origin-nan")).to_contain_text("* 2.1First divergence")
    part(output, "magnitudes").locator(".jp-TensorView-magnitude-marked").click()
    expect(part(output, "inspector")).to_contain_text("error 0.05 against mul_2")
    expect(part(output, "opened-value")).to_contain_text("-2.01")
    button(output, "diagram").click()
    expect(part(part(output, "node", "origin-nan"), "node-title")).to_have_text("mul")
    # The last tanh and the three ops before it are off; the first two layers are exact.
    expect(part(output, "heat")).to_have_count(4)

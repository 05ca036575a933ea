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

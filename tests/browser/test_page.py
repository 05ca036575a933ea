"""The file that `View.save` writes, opened from disk with no network."""

import numpy as np
import pytest
from playwright.sync_api import expect

import jupyter_tensorview as tv

from .kinds import MARKUP, every_kind
from .outputs import button, cell_texts, part, tooltip


@pytest.fixture
def open_page(browser, tmp_path):
    """No page may fetch anything, open a dialog or log an error."""
    context = browser.new_context(offline=True, viewport={"width": 1000, "height": 800})
    trouble = []

    def open_page(view):
        path = tmp_path / "a <b>&c.html"
        view.save(path)
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("dialog", lambda dialog: trouble.append(dialog.message))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda sent: sent.url.startswith("http") and trouble.append(sent.url))
        page.goto(path.as_uri())
        return page.locator("main")

    yield open_page
    context.close()
    assert trouble == []


def test_every_kind_is_interactive(open_page):
    for name, view in every_kind().items():
        output = open_page(view)
        expect(output, name).to_have_class("jp-TensorView")
        expect(output.locator(".tensorview"), name).to_have_count(0)


def test_a_tensor_changes_its_view_and_has_tooltips(open_page):
    output = open_page(every_kind()["heat map"])
    part(output, "panel").first.hover()
    expect(tooltip(output)).to_contain_text("[0, ")
    button(output, "digits").click()
    assert "0.12573022" in cell_texts(output)


def test_a_graph_draws_its_diagram_from_the_one_file(open_page):
    output = open_page(every_kind()["graph"])
    button(output, "diagram").click()
    expect(part(output, "node").first).to_be_visible()


@pytest.mark.parametrize("name", ["strings", "dict"])
def test_a_users_text_stays_text(open_page, name):
    output = open_page(every_kind()[name])
    expect(output).to_contain_text(MARKUP[:20])
    expect(output.locator("img[onerror]")).to_have_count(0)
    expect(output.page).to_have_title("a <b>&c")


def test_the_theme_follows_the_system_unless_one_is_chosen(open_page):
    output = open_page(every_kind()["digits"])
    expect(output).to_have_css("color", "rgb(33, 33, 33)")
    output.page.emulate_media(color_scheme="dark")
    expect(output).to_have_css("color", "rgb(236, 236, 236)")
    button(output, "light").click()
    expect(output).to_have_css("color", "rgb(33, 33, 33)")


def test_an_output_with_no_payload_keeps_its_static_html(open_page):
    output = open_page(tv.view(np.array(["long" * 10] * 1000)))
    expect(output.locator(".tensorview")).to_contain_text("longlong")


def test_with_scripts_off_the_static_html_shows(browser, tmp_path):
    every_kind()["heat map"].save(tmp_path / "page.html")
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((tmp_path / "page.html").as_uri())
        expect(page.locator(".tensorview")).to_contain_text("[2, 100, 150]")

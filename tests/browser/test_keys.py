"""The keys of an output stay with it. Notebook 7 reads keys earlier than JupyterLab does."""

import pytest
from playwright.sync_api import expect

from .kinds import every_kind
from .outputs import button, part, write_notebook

#: To a notebook these cut, delete, add or convert a cell, or restart or interrupt the kernel.
COMMANDS = ["x", "d", "d", "0", "0", "i", "i", "a", "b", "m", "Enter", "ArrowDown", "j"]
KINDS = ["graph", "digits", "heat map", "model", "probe"]


@pytest.fixture(scope="module", params=["notebook", "lab"])
def notebook(request, server, browser, tmp_path_factory):
    views = [every_kind()[name] for name in KINDS]
    path = write_notebook(tmp_path_factory.mktemp("keys") / "keys.ipynb", views)
    notebook = server.open(browser, path, app=request.param)
    yield notebook
    notebook.close()


def test_the_arrow_keys_move_through_a_graphs_code(notebook):
    output = notebook.output(0)
    part(output, "code-row").first.click()
    notebook.page.keyboard.press("ArrowDown")
    first = part(output, "inspector").text_content()
    notebook.page.keyboard.press("ArrowDown")
    expect(part(output, "inspector")).not_to_have_text(first)
    expect(part(output, "code")).to_be_focused()


def test_no_plain_key_reaches_the_notebook(notebook):
    page = notebook.page
    before = page.evaluate("jupyterapp.shell.currentWidget.model.toString()")
    for cell in range(len(KINDS)):
        output = notebook.output(cell)
        for target in (output.locator("[tabindex='0']"), output.locator("button:visible")):
            if target.count():
                target.last.focus()
                for key in COMMANDS:
                    page.keyboard.press(key)
                expect(output.locator(".jp-TensorView:focus-within")).to_have_count(1)
    expect(page.locator(".jp-Dialog")).to_have_count(0)
    assert page.evaluate("jupyterapp.shell.currentWidget.model.toString()") == before


def test_saving_and_the_notebooks_own_keys_still_work(notebook):
    page = notebook.page
    button(notebook.output(1), "options").press("x")
    with page.expect_request(lambda request: request.method == "PUT" and ".ipynb" in request.url):
        page.keyboard.press("Control+s")
    page.locator(".jp-InputPrompt").first.click()
    page.keyboard.press("b")
    expect(page.locator(".jp-Cell")).to_have_count(len(KINDS) + 1)


def active_cell(page):
    return page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex")


def test_after_a_click_the_notebook_gets_the_keys_that_the_output_has_no_use_for(notebook):
    page, output = notebook.page, notebook.page.locator(".jp-Cell", has_text="(4, 12)")
    for target in (part(output, "title"), output.locator("td").nth(3), button(output, "options")):
        target.click()
        before = active_cell(page)
        page.keyboard.press("j")
        assert active_cell(page) == before + 1


def test_escape_frees_the_keys(notebook):
    page, output = notebook.page, notebook.page.locator(".jp-Cell", has_text="(4, 12)")
    output.locator("td").nth(3).click()
    before = active_cell(page)
    for key in ("ArrowDown", "j"):
        page.keyboard.press(key)
    assert active_cell(page) == before
    for key in ("Escape", "j"):
        page.keyboard.press(key)
    assert active_cell(page) == before + 1


def test_no_enter_in_a_text_box_runs_the_cell(notebook):
    page, box = notebook.page, notebook.page.locator(".jp-TensorView [type=search]:visible").last
    box.click()
    before = page.evaluate("jupyterapp.shell.currentWidget.model.toString()"), active_cell(page)
    for key in ("j", "Shift+Enter", "Control+Enter", "Alt+Enter"):
        page.keyboard.press(key)
    expect(box).to_be_focused()
    assert page.evaluate("jupyterapp.shell.currentWidget.model.toString()") == before[0]
    for key in ("Escape", "k"):
        page.keyboard.press(key)
    assert active_cell(page) == before[1] - 1
    expect(box).to_have_value("j")

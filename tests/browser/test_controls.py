"""The widgets and the static HTML, in a real JupyterLab."""

import nbformat
import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from .lab import start_server

SETUP = "%load_ext jupyter_tensorview\nimport numpy as np"


@pytest.fixture(scope="module")
def server():
    """Without our JupyterLab extension, as in any other front end."""
    with start_server(extension=False) as server:
        yield server


def enter(field, text):
    field.fill(text)
    field.press("Enter")
    field.blur()


def test_controls_change_an_output_that_outlives_the_kernel(open_notebook):
    notebook = open_notebook([SETUP, "%tensorview np.arange(40).reshape(2, 20) / 3"])
    notebook.run_all()
    panel = notebook.output(1)
    shown = panel.locator(".tensorview").last

    def cell(text):
        return shown.get_by_role("cell", name=text, exact=True)

    expect(cell("3.33333333")).to_be_visible()

    panel.locator(".noUi-handle").press("ArrowLeft")
    expect(cell("3.3333333")).to_be_visible()

    enter(panel.get_by_label("threshold"), "10")
    expect(shown).to_contain_text("⋯")
    expect(cell("3.3333333")).to_have_count(0)

    panel.get_by_label("trailer").select_option("full")
    expect(shown).to_contain_text("strides: (160, 8)")

    enter(panel.get_by_label("slice", exact=True), "1, open")
    expect(panel).to_contain_text("slice: 'open' is not an index")
    enter(panel.get_by_label("slice", exact=True), "1, 10:12")
    expect(cell("10.3333333")).to_be_visible()

    reopened = open_notebook(notebook.save(), kernel=False)
    expect(reopened.output(1).locator(".tensorview")).to_contain_text("10.3333333")


def test_an_untrusted_or_exported_output_keeps_its_marks_and_its_text(open_notebook, browser):
    cells = [SETUP, "np.array([1, np.nan])", "np.array(['$x$', '<b>a</b>'])"]
    notebook = open_notebook(cells)
    notebook.run_all()
    expect(notebook.output(2)).to_contain_text("$x$")
    saved = notebook.save()

    page = open_notebook(saved, kernel=False).page
    for exported in (False, True):
        if exported:
            html = HTMLExporter(template_name="basic").from_notebook_node(nbformat.read(saved, 4))[
                0
            ]
            page = browser.new_page()
            page.set_content(html)
        nan = page.locator(".tensorview td", has_text="nan")
        expect(nan).to_have_css("background-color", "rgb(215, 40, 45)")
        expect(page.locator(".tensorview td", has_text="'$x$'")).to_be_visible()
        expect(page.locator(".tensorview td", has_text="'<b>a</b>'")).to_be_visible()

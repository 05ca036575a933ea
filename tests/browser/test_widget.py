"""`%tensorview` the second time: after a reload, in a pasted cell, and with no kernel."""

import pytest
from playwright.sync_api import expect

from .lab import start_server
from .outputs import button, part, watch_errors

SETUP = """
%load_ext jupyter_tensorview
import time, numpy as np, jupyter_tensorview as tv
thirds = np.arange(3) / 3
cube = np.arange(4 * 300 * 500, dtype=np.float32).reshape(4, 300, 500)
cube[2, 120, 330] = np.nan
"""


@pytest.fixture(scope="module", params=[False, True], ids=["no extension", "extension"])
def server(request):
    with start_server(extension=request.param) as server:
        server.has_extension = request.param
        yield server


def live(output):
    return output.locator(".jupyter-widgets .jp-TensorView")


def enter(output, label, text):
    field = output.get_by_label(label, exact=True)
    field.fill(text)
    field.press("Enter")
    field.blur()


def shown(output, text):
    """Hidden cells have no role, so this also checks that the view shows only once."""
    return output.get_by_role("cell", name=text, exact=True)


def test_controls_drive_the_view_after_a_reload_and_in_a_pasted_cell(open_notebook):
    cells = [
        SETUP,
        "%tensorview --precision 3 thirds",
        "%tensorview",
        "tv.set_options(edgeitems=7)",
    ]
    notebook = open_notebook(cells)
    notebook.run_all()
    panel, defaults = notebook.output(1), notebook.output(2)
    expect(shown(panel, "0.333")).to_be_visible()
    expect(live(defaults)).to_contain_text("edgeitems  7")
    expect(defaults.get_by_label("edge items")).to_have_value("7")

    notebook.reload()
    panel.locator(".noUi-handle").press("ArrowLeft")
    expect(shown(panel, "0.33")).to_be_visible()
    expect(shown(panel, "0.333")).to_have_count(0)
    defaults.get_by_label("trailer").select_option("full")
    expect(live(defaults)).to_contain_text("trailer    full")

    notebook.select(1)
    notebook.command("notebook:copy-cell")
    notebook.command("notebook:paste-cell-below")
    # Until the new cell is drawn, the third one is the defaults, which have a slider too.
    expect(notebook.page.locator(".jp-Notebook .jp-Cell")).to_have_count(len(cells) + 1)
    pasted = notebook.output(2)
    pasted.locator(".noUi-handle").press("ArrowLeft")
    expect(shown(pasted, "0.3")).to_be_visible()


def test_the_widget_explores_a_slice_and_says_when_it_cannot(open_notebook):
    notebook = open_notebook([SETUP, "%tensorview cube * 1", "time.sleep(60)"], app="notebook")
    errors = watch_errors(notebook)
    notebook.run(0)
    notebook.run(1)
    output, page = notebook.output(1), notebook.page
    enter(output, "slice", "2, 100:")
    button(output, "[20, 330]").click()
    readout = part(live(output), "readout")
    expect(readout).to_have_text("[20, 330] = nan")
    for key in ("d", "d", "ArrowDown"):
        part(output, "stage").press(key)
    expect(readout).to_have_text("[21, 330] = 360830.0")
    expect(page.locator(".jp-Cell")).to_have_count(3)

    notebook.select(2)
    page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")
    expect(page.locator(".jp-InputPrompt").last).to_contain_text("*")
    button(output, "Go to the minimum").click()
    expect(live(output)).to_contain_text("The kernel is busy")
    notebook.command("notebook:interrupt-kernel")
    expect(readout).to_have_text("[0, 0] = 350000.0")

    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    button(output, "Go to the maximum").click()
    expect(live(output)).to_contain_text("The kernel has restarted")
    assert not errors


def test_a_trusted_notebook_with_no_kernel_shows_the_saved_view(open_notebook, server):
    notebook = open_notebook([SETUP, "%tensorview --precision 3 thirds"])
    notebook.run_all()
    expect(live(notebook.output(1))).to_be_visible()
    notebook.shut_down_kernel()
    notebook.reload()
    output = notebook.output(1)
    expect(shown(output, "0.333")).to_be_visible()
    assert notebook.page.evaluate("jupyterapp.shell.currentWidget.model.cells.get(1).trusted")
    if server.has_extension:
        expect(output).to_contain_text("Run the cell again to use the controls.")
        expect(output).not_to_contain_text("Loading widget")

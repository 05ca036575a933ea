"""What is on screen is what is saved, and a panel outlives neither its use nor its kernel."""

import shutil

import nbformat
import pytest
from playwright.sync_api import expect

from .outputs import button, clipboard, part, watch_errors
from .test_extension_live import run
from .test_widget import enter, live, shown

SETUP = """
%load_ext jupyter_tensorview
import weakref, numpy as np, jupyter_tensorview as tv
thirds = np.arange(3) / 3
cube = np.arange(4 * 300 * 500, dtype=np.float32).reshape(4, 300, 500)
cube[2, 120, 330] = np.nan
made = []
def fresh():
    made.append(weakref.ref(value := np.ones(5)))
    return value
def alive():
    print("alive:", sum(each() is not None for each in made))
"""


@pytest.fixture(scope="module")
def notebook(server, browser):
    """The tests are steps in the life of this one notebook."""
    notebook = server.open(
        browser, [SETUP, "%tensorview --precision 3 thirds", "%tensorview", "", ""]
    )
    errors = watch_errors(notebook)
    notebook.run_all()
    yield notebook
    notebook.close()
    assert not errors


def test_moving_a_control_keeps_the_explorers_place_and_a_slice_is_copied_whole(notebook):
    output = run(notebook, 3, '%tensorview --slice "2, 100::2" cube')
    button(output, "[10, 330]").click()
    part(output, "stage").press("ArrowDown")
    expect(part(output, "readout")).to_have_text("[11, 330] = 361330.0")
    output.get_by_label("trailer").select_option("full")
    expect(live(output)).to_contain_text("bytes: 200000 (200 kB) · strides: (4000, 4)")
    expect(part(output, "readout")).to_have_text("[11, 330] = 361330.0")
    button(output, "Copy the slice expression of the selection").click()
    expect(output).to_contain_text("copied")
    assert clipboard(output) == "[2, 110:135:2, 327:334]"
    enter(output, "slice", "7")
    expect(output).to_contain_text("index 7 is outside axis 0")


def test_moving_a_control_keeps_a_tables_folds_filter_and_order(notebook):
    weights = "{f'{a}.w{n}': np.arange(3000.) * n / 7 for a in 'ab' for n in range(10)}"
    output = run(notebook, 3, f"tv.controls({weights})")
    paths = part(live(output), "path").locator("button")

    def move_the_slider(to_show):
        output.locator(".noUi-handle").press("ArrowRight")
        expect(shown(output, to_show).first).to_be_visible()

    live(output).get_by_role("button", name="a 10 tensors").click()
    move_the_slider("428.43")
    expect(paths).to_have_text([f"b.w{n}" for n in range(10)])
    live(output).get_by_label("filter").fill("b.")
    button(live(output), "max").click()
    move_the_slider("428.429")
    expect(live(output).get_by_label("filter")).to_have_value("b.")
    expect(paths).to_have_text([f"b.w{n}" for n in reversed(range(10))])


@pytest.mark.parametrize(
    ("make", "value"), [("np.random.default_rng(0).random", "np.nan"), ("np.zeros", "1e-3")]
)
def test_the_explorer_says_when_a_value_contradicts_the_snapshot(notebook, make, value):
    output = run(notebook, 3, f"big = {make}((3, 1500, 1000), 'f'); big")
    button(output, "Explore the live tensor").click()
    enter(output, "go to", "1, 700, 701")
    expect(part(output, "readout")).to_contain_text("[1, 700, 701] = 0.")
    expect(output).not_to_contain_text("has changed")
    output.get_by_role("spinbutton", name="axis 0").fill("3")
    expect(output).to_contain_text("index 3 is outside axis 0, of length 3")
    run(notebook, 4, f"big[1, 703, 702] = {value}")
    part(output, "stage").press("ArrowDown")
    expect(output).to_contain_text("The tensor has changed since this output was made. These are")


def test_a_panel_frees_its_tensor_when_its_cell_runs_again_or_its_output_is_cleared(notebook):
    for _ in range(3):
        expect(live(run(notebook, 3, "tv.controls(fresh())"))).to_be_visible()
    expect(run(notebook, 4, "alive()")).to_contain_text("alive: 1")
    notebook.select(3)
    with notebook.page.expect_console_message(lambda message: message.text == "closed"):
        notebook.page.evaluate(
            """() => jupyterapp.shell.currentWidget.sessionContext.iopubMessage.connect(
              (_, message) => message.header.msg_type === 'comm_close' && console.log('closed'))"""
        )
        notebook.command("notebook:clear-cell-output")
    expect(run(notebook, 4, "alive()")).to_contain_text("alive: 0")


def test_a_closed_panel_gives_way_to_its_saved_view(notebook):
    output = run(notebook, 3, "panel = tv.controls(thirds, precision=2); panel")
    expect(live(output)).to_be_visible()
    run(notebook, 4, "panel.close()")
    expect(output.get_by_text("Run the cell again to use the controls.")).to_be_visible()
    expect(shown(output, "0.33")).to_be_visible()


def test_a_change_after_a_reload_is_saved(notebook):
    notebook.reload()
    panel, defaults = notebook.output(1), notebook.output(2)
    panel.locator(".noUi-handle").press("ArrowLeft")
    expect(shown(panel, "0.33")).to_be_visible()
    defaults.get_by_label("trailer").select_option("full")
    expect(live(defaults)).to_contain_text("trailer    full")
    cells = nbformat.read(notebook.save(), 4).cells
    assert cells[1].outputs[0].data["text/plain"].startswith("array([0.  , 0.33, 0.67])")
    assert "trailer    full" in cells[2].outputs[0].data["text/plain"]


def test_a_copy_in_another_tab_keeps_its_saved_view(notebook):
    page, copy = notebook.page, shutil.copy(notebook.path, notebook.path.with_name("copy.ipynb"))
    preference = {"shouldStart": False, "canStart": False}
    notebook.command("docmanager:open", path=copy.name, kernelPreference=preference)
    expect(
        shown(page.get_by_role("tabpanel", name=copy.name).locator(".jp-Cell").nth(1), "0.33")
    ).to_be_visible()
    page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    notebook.command("docmanager:open", path=notebook.path.name)


def test_without_a_kernel_the_saved_data_has_controls_and_what_they_do_is_saved(notebook):
    panel, defaults = notebook.output(1), notebook.output(2)
    expect(live(panel)).to_be_visible()
    notebook.shut_down_kernel()
    for output in (panel, defaults):
        expect(output.locator(".noUi-handle")).to_be_hidden()
        expect(live(output)).to_contain_text("needs a kernel")
    live(panel).get_by_label("precision").fill("5")
    expect(shown(panel, "0.33333")).to_be_visible()

    notebook.reload()
    expect(shown(panel, "0.33333")).to_be_visible()
    expect(panel).to_contain_text("needs a kernel")
    panel.get_by_label("precision").fill("1")
    expect(panel.get_by_label("precision")).to_be_focused()
    button(panel, "full").click()
    notebook.reload()
    expect(shown(panel, "0.3")).to_be_visible()
    expect(panel).to_contain_text("bytes: 24")

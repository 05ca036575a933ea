"""What works with a kernel."""

import pytest
from playwright.sync_api import expect

from .outputs import button, cell_texts, clipboard, part, watch_errors

SETUP = """
import time, numpy as np, jupyter_tensorview as tv
def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
x = ramp(1000, 1000)
x[412, 733] = x[900, 5] = np.nan
x[20, 30] = np.inf
"""
LOAD = "%load_ext jupyter_tensorview"


def write(notebook, cell, source):
    model = f"jupyterapp.shell.currentWidget.model.cells.get({cell}).sharedModel"
    notebook.page.evaluate(f"text => {model}.setSource(text)", source)


def run(notebook, cell, source):
    write(notebook, cell, source)
    notebook.run(cell)
    return notebook.output(cell)


@pytest.fixture(scope="module")
def notebook(server, browser):
    notebook = server.open(browser, [LOAD + SETUP, "", "", "# " + "\n#" * 80])
    errors = watch_errors(notebook)
    notebook.run(0)
    yield notebook
    notebook.close()
    assert not errors


@pytest.fixture
def show(notebook):
    return lambda source: run(notebook, 1, source)


def readout(output):
    return part(output, "readout")


def status(output):
    return output.get_by_role("status").filter(has_text=".")


def extents(output):
    """The first and last row, then column, of the map."""
    return part(output, "map").locator(".jp-TensorView-sheet .jp-TensorView-extents span")


def test_one_click_finds_a_planted_nan_and_shows_its_neighbours(show):
    output = show("x")
    part(output, "ring", "nan").last.click()
    expect(readout(output)).to_have_text("[412, 733] = nan")
    assert {"412732.", "412734.", "411733.", "413733."} <= set(cell_texts(output))


def test_stepping_to_nan_inf_and_the_extremes(show):
    output = show("x")
    button(output, "[412, 733]").click()
    expect(readout(output)).to_have_text("[412, 733] = nan")
    for label, found in [
        ("Go to the next NaN", "[900, 5] = nan"),
        ("Go to the next inf", "[20, 30] = inf"),
        ("Go to the maximum", "[999, 999] = 999999.0"),
        ("Go to the minimum", "[0, 0] = 0.0"),
    ]:
        button(output, label).click()
        expect(readout(output)).to_have_text(found)


def test_zooming_from_a_hundred_million_values_down_to_digits(show):
    output = show("big = np.zeros((10_000, 10_000), np.int8); big[7321, 4455] = 42; big")
    button(output, "Explore the live tensor").click()
    expect(extents(output)).to_have_text(["0", "9999", "0", "9999"])
    part(part(output, "map"), "ring").click()
    expect(readout(output)).to_have_text("[7321, 4455] = 42")
    button(output, "Zoom in").click()
    expect(extents(output)).to_have_text(["6072", "8571", "3206", "5705"])
    for _ in range(4):
        button(output, "Zoom in").click()
    expect(extents(output)).to_have_text(["7315", "7327", "4451", "4460"])


def test_the_map_pans_and_zooms_but_a_plain_wheel_scrolls_the_page(show):
    output = show("x")
    page = output.page
    button(output, "[412, 733]").click()
    expect(extents(output)).to_have_text(["380", "445", "701", "766"])
    panel = part(part(output, "map"), "panel")
    panel.hover(position={"x": 100, "y": 100})
    box = panel.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + 140, box["y"] + 120, steps=3)
    page.mouse.up()
    expect(extents(output)).to_have_text(["375", "440", "691", "756"])
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    expect(extents(output).first).not_to_have_text("375")
    top = panel.bounding_box()["y"]
    page.mouse.wheel(0, 120)
    moved = "([node, top]) => node.getBoundingClientRect().y < top - 50"
    page.wait_for_function(moved, arg=[panel.element_handle(), top])


def test_the_keyboard_explores_and_gives_the_notebook_no_commands(show, notebook):
    output = show("x")
    part(output, "sheet").press("ArrowRight")
    output.page.keyboard.press("Enter")
    expect(readout(output)).to_have_text("[412, 733] = nan")
    for key, found in [("ArrowDown", "[413, 733] = 413733.0"), ("n", "[900, 5] = nan")]:
        part(output, "stage").press(key)
        expect(readout(output)).to_have_text(found)
    for key in "dd":
        part(output, "stage").press(key)
    expect(notebook.page.locator(".jp-Cell")).to_have_count(4)


def test_going_to_an_index_a_slice_and_other_axes(show):
    output = show("cube = ramp(4, 50, 60); tv.view(cube, axis_names='head query key')")
    button(output, "Explore the live tensor").click()
    go_to = output.get_by_label("go to", exact=True)

    def enter(text):
        go_to.fill(text)
        go_to.press("Enter")

    enter("cube[2, -1, 7]")
    expect(readout(output)).to_have_text("[2, 49, 7] = 8947.0")
    enter("2, 50")
    expect(output).to_contain_text("index 50 is outside axis 1")
    enter("1, 10:20, 30:33")
    expect(extents(output)).to_have_text(["10", "19", "30", "32"])
    output.get_by_role("spinbutton", name="head").fill("3")
    expect(readout(output)).to_have_text("[3, 10, 30] = 9630.0")
    output.get_by_label("rows").select_option("head")
    expect(extents(output)).to_have_text(["0", "3", "0", "59"])
    button(output, "Copy the slice expression of the selection").click()
    expect(output).to_contain_text("copied")
    assert clipboard(output) == "[:, 10, 27:34]"


def test_raising_the_threshold_fetches_every_digit(show):
    output = show("np.arange(1200)")
    button(output, "options").click()
    output.get_by_label("threshold").fill("1200")
    expect(output.get_by_role("cell", name="617", exact=True)).to_be_visible()
    assert cell_texts(output) == list(map(str, range(1200)))


def test_a_row_of_a_collection_opens_and_its_nan_is_one_click_away(show):
    output = show("weights = {'clean': ramp(50, 50), 'spoiled': x}; weights")
    button(output, "clean").click()
    expect(part(output, "drawer").first).to_contain_text("float32 (50, 50)")
    button(part(output, "callout"), "[900, 5]").click()
    expect(readout(output)).to_have_text("[900, 5] = nan")


def test_the_error_map_of_a_comparison_leads_to_both_values(show):
    output = show("y = x.copy(); y[640, 320] = -1; tv.compare(y, x)")
    part(output, "figure").last.locator(".jp-TensorView-ring").click()
    expect(readout(output)).to_have_text(
        ["actual[640, 320] = -1.0", "expected[640, 320] = 640320.0"]
    )


@pytest.mark.parametrize(
    ("afterwards", "reason"), [("del z", "is gone"), ("z += 1", "has changed")]
)
def test_a_tensor_out_of_reach_keeps_its_snapshot(show, notebook, afterwards, reason):
    output = show("z = ramp(50, 50); tv.view(z)")
    run(notebook, 2, afterwards)
    button(output, "Explore the live tensor").click()
    expect(status(output)).to_contain_text(reason)
    expect(part(output, "panel")).to_have_count(1)


def test_a_busy_kernel_is_announced_and_then_answers(show, notebook):
    output = show("x")
    write(notebook, 2, "time.sleep(60)")
    notebook.page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex = 2")
    notebook.page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")
    notebook.page.wait_for_function(
        "jupyterapp.shell.currentWidget.sessionContext.session.kernel.status === 'busy'"
    )
    button(output, "[412, 733]").click()
    expect(status(output)).to_contain_text("The kernel is busy")
    notebook.command("notebook:interrupt-kernel")
    expect(readout(output)).to_have_text("[412, 733] = nan")
    expect(status(output)).to_have_count(0)


def test_a_restart_in_the_middle_of_an_exploration(show, notebook):
    output = show("x")
    button(output, "[412, 733]").click()
    expect(readout(output)).to_have_text("[412, 733] = nan")
    notebook.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    for source in ("pass", LOAD + SETUP):
        run(notebook, 2, source)
        status(output).evaluate_all("lines => lines.forEach(line => line.replaceChildren())")
        button(output, "Go to the next NaN").click()
        expect(status(output)).to_contain_text("The kernel has restarted")
        expect(readout(output)).to_have_text("[412, 733] = nan")
    button(show("x"), "[900, 5]").click()
    expect(readout(output)).to_have_text("[900, 5] = nan")


def test_a_console_and_a_cloned_output_reach_the_notebooks_kernel(open_notebook):
    notebook = open_notebook([LOAD + SETUP + "x"], width=1600, height=1400)
    page = notebook.page
    notebook.run(0)
    notebook.command("notebook:create-output-view")
    cloned = page.locator(".jp-LinkedOutputView")
    button(cloned, "[412, 733]").click()
    expect(readout(cloned)).to_have_text("[412, 733] = nan")

    notebook.command("docmanager:open", path=notebook.path.name)
    notebook.command("notebook:create-console")
    console = page.locator(".jp-CodeConsole")
    console.locator(".jp-CodeConsole-input .cm-content").fill("x")
    page.keyboard.press("Shift+Enter")
    button(console, "[900, 5]").click()
    expect(readout(console)).to_have_text("[900, 5] = nan")


def test_notebook_7_explores_a_view_with_no_load_ext(open_notebook):
    notebook = open_notebook([SETUP + "tv.view(x)"], app="notebook")
    errors = watch_errors(notebook)
    notebook.run(0)
    button(notebook.output(0), "[412, 733]").click()
    expect(readout(notebook.output(0))).to_have_text("[412, 733] = nan")
    assert not errors

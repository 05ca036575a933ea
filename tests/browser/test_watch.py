"""The live output of `tv.watch`: over its updates, after a reload, and with its kernel gone."""

from playwright.sync_api import expect

# It goes on for as long as the file of its present phase is missing.
RUN = """
import pathlib, time, numpy as np, jupyter_tensorview as tv
from jupyter_tensorview.api import live_output
live_output._PAUSE, live_output._PAUSE_RATIO = 0.3, 0
with tv.watch() as watch:
    for phase, loss in enumerate([1.0, 1.0, 1e3, float("nan")]):
        while not pathlib.Path(f"{phase}.phase").exists():
            watch.log(loss=loss, weights_of_a_layer=np.ones(2), **{f"phase{phase}": 1.0})
            time.sleep(0.02)
"""
EDGES = """node => [...node.querySelectorAll('details[open] .jp-TensorView-panel')]
    .map(panel => panel.getBoundingClientRect()).map(box => [box.left, box.right])"""


def test_a_live_output_keeps_its_sections_and_catches_up_after_a_reload(open_notebook):
    notebook = open_notebook([RUN])
    output, folder = notebook.output(0), notebook.path.parent
    notebook.page.evaluate("void window.jupyterapp.commands.execute('notebook:run-all-cells')")
    expect(output).to_contain_text("No anomaly")
    output.get_by_text("logged arrays").click()
    (folder / "0.phase").touch()
    expect(output).to_contain_text("phase1")
    expect(output.get_by_text("weights_of_a_layer")).to_be_visible()
    expect(output).not_to_contain_text("Stale")
    edges = output.evaluate(EDGES)  # in one go, since an update replaces the elements
    assert len(edges) > 1 and len({tuple(map(round, each)) for each in edges}) == 1

    notebook.reload()
    saved = notebook.path.read_bytes()
    (folder / "1.phase").touch()
    expect(output).to_contain_text("loss jumped from 1 to 1000")
    expect(output).to_contain_text("so far")
    (folder / "2.phase").touch()
    expect(output).to_contain_text("loss is NaN")
    (folder / "3.phase").touch()
    expect(output).not_to_contain_text("so far")

    # What was saved halfway says so to a reader who has no kernel.
    (halfway := folder / "halfway.ipynb").write_bytes(saved)
    expect(open_notebook(halfway, kernel=False).output(0)).to_contain_text("Stale")
    assert not notebook.errors

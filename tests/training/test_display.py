"""The history is bounded, loses no spike, and shows live in a notebook."""

import json

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import jupyter_tensorview as tv
from jupyter_tensorview.training.history import COLUMNS
from tests.extension.payloads import content_of

from .runs import regression


def logged(values):
    with tv.watch() as watch:
        for value in values:
            watch.log(loss=value)
    return watch


def test_a_spike_a_dip_and_a_nan_survive_a_long_run():
    values = np.ones(20_000)
    values[[777, 9_001, 15_555]] = 5, -3, np.nan
    history = logged(values.tolist())._snapshot().history
    width, low, high = history.steps_per_column, history.low[0], history.high[0]
    assert high.size <= COLUMNS and np.count_nonzero(high != 1) == 2
    assert (high[777 // width], low[9_001 // width]) == (5, -3) and np.isnan(high[15_555 // width])


def test_the_output_does_not_grow_with_the_run():
    short, long = (len(json.dumps(content_of(logged([1.0, 2.0] * n)))) for n in (128, 16_384))
    assert long < 1.5 * short


def test_the_headline_and_the_marked_map():
    model, optimizer, train = regression("dead")
    with tv.watch(model, optimizer) as watch:
        train()
    assert repr(watch).startswith("Step 201: the update of module 0 jumped to ")
    assert repr(tv.view(watch)) == repr(watch)
    sections = [each for each in content_of(watch)["blocks"] if each["type"] == "section"]
    assert [(each["summary"][0]["text"], each["open"]) for each in sections] == [
        ("curves", True),
        ("activations", False),
        ("gradients", False),
        ("updates", True),
        ("dead units", True),
    ]
    pictures = [each["blocks"][0]["payload"]["content"]["picture"] for each in sections]
    marked = [
        [ring["cell"] for ring in each.get("rings", ()) if ring.get("tone")] for each in pictures
    ]
    assert marked == [[201], [], [], [201], [434]]


def test_no_anomaly_is_said_only_of_what_was_judged():
    assert repr(logged([1.0] * 3)).startswith("Too short to judge: 3 steps, with no NaN or inf.")
    assert repr(logged([1.0] * 10)) == (
        "No anomaly in 10 steps.\n"
        "Not measured: gradients (log grads=...), parameters (log params=...)."
    )
    with tv.watch() as watch:
        for _ in range(20):
            watch.log(step_time=0.1)
    assert repr(watch).startswith("Not judged")


def charts_of(watch):
    sections = [each for each in content_of(watch)["blocks"] if each["type"] == "section"]
    blocks = (block for each in sections for block in each["blocks"])
    return [block["payload"]["content"]["picture"] for block in blocks]


def test_a_spike_is_on_the_scale_of_its_curve_and_has_its_number():
    (chart,) = charts_of(logged([876.0 if step == 70 else 4 + step % 3 for step in range(100)]))
    assert chart["scale"]["top"] == 876
    assert [(ring["cell"], ring["label"]) for ring in chart["rings"]] == [(70, "876")]


def test_maps_are_relative_to_each_rows_level_and_line_up_with_the_curves():
    with tv.watch() as watch:
        for step in range(12):
            big = np.full(2, 1e6 * (30 if step == 11 else 1))
            watch.log(loss=1.0, tiny=np.full(2, 1e-6), a_much_longer_name=big)
    curve, grid = charts_of(watch)
    assert (grid["scale"]["least"], grid["scale"]["greatest"]) == pytest.approx((1, 30))
    assert curve["shape"] == grid["shape"][1:]
    assert len({len(label) for label in (*curve["scale"]["ends"], *grid["ticks"][0])}) == 1


def test_save(tmp_path):
    logged([1.0] * 10).save(tmp_path / "run.html")
    assert "No anomaly in 10 steps." in (tmp_path / "run.html").read_text()


def test_one_output_is_updated_at_a_bounded_rate_and_keeps_the_last_state():
    source = """
import jupyter_tensorview as tv
from jupyter_tensorview.api import live_output as module
now = 0.0
module.monotonic = lambda: now
with tv.watch() as watch:
    for step in range(1000):
        now += 1 / 128
        watch.log(loss=1.0)
"""
    kinds = []

    class Client(NotebookClient):
        def process_message(self, message, *rest):
            kinds.append(message["msg_type"])
            return super().process_message(message, *rest)

    notebook = Client(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])).execute()
    (output,) = notebook.cells[0].outputs
    assert output.data["text/plain"].startswith("No anomaly in 1,000 steps.")
    assert (kinds.count("display_data"), kinds.count("update_display_data")) == (1, 3)

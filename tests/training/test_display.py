"""The history is bounded, loses no spike, and shows live in a notebook."""

import json

import nbformat
import numpy as np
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
    assert repr(watch).startswith("First anomaly, step 201: the update of module 0 jumped to ")
    assert "\n" not in repr(watch) and repr(tv.view(watch)) == repr(watch)
    sections = [each for each in content_of(watch)["blocks"] if each["type"] == "section"]
    assert [(each["summary"][0]["text"], each["open"]) for each in sections] == [
        ("activations", False),
        ("gradients", False),
        ("updates", True),
        ("dead units", False),
    ]
    pictures = [each["blocks"][0]["payload"]["content"]["picture"] for each in sections]
    marked = [
        [ring["cell"] for ring in each.get("rings", ()) if ring.get("tone")] for each in pictures
    ]
    assert marked == [[], [], [201], []]


def test_a_healthy_run_says_what_was_measured():
    assert repr(logged([1.0] * 3)) == "No anomaly in 3 steps. Measured: logged values"


def test_one_output_is_updated_at_a_bounded_rate_and_keeps_the_last_state():
    source = """
import jupyter_tensorview as tv
from jupyter_tensorview.api import watch as module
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

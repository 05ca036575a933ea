"""A panel keeps its value only for as long as it is wanted."""

import gc
import weakref

import ipywidgets
import numpy as np
import pytest

import jupyter_tensorview as tv
from jupyter_tensorview.notebook import lifetimes


@pytest.fixture
def fresh(shell):
    """Makes arrays, in a cell or here. `fresh.alive()` says which of them are left."""
    made = []

    def fresh(size=5):
        made.append(weakref.ref(value := np.ones(size, np.uint8)))
        return value

    def alive():
        gc.collect()
        return [at for at, each in enumerate(made) if each() is not None]

    fresh.alive = alive
    shell.user_ns.update(fresh=fresh, tv=tv)
    return fresh


@pytest.mark.parametrize("source", ["%tensorview fresh()", "tv.controls({'x': fresh()})"])
def test_running_a_cell_again_frees_its_panel_and_no_other(shell, fresh, source):
    shell.run_cell("%tensorview [fresh()]")
    for _ in range(5):
        shell.run_cell(source, store_history=True).raise_error()
    assert fresh.alive() == [0, 5]
    shell.run_cell("%unload_ext jupyter_tensorview")
    assert fresh.alive() == []
    assert not shell.events.callbacks["pre_run_cell"].count(lifetimes._before_cell)


def test_close_frees_the_value_and_the_widgets_and_keeps_the_view(fresh):
    before = set(ipywidgets.widgets.widget._instances)
    panel = tv.controls(fresh())
    panel._displayed()
    text = repr(panel)
    panel.close()
    panel.close()
    panel.threshold.value = 1
    assert fresh.alive() == []
    assert set(ipywidgets.widgets.widget._instances) <= before
    assert repr(panel) == text
    assert "has freed its value" in panel._message.value


def test_what_older_panels_hold_is_bounded(fresh, monkeypatch):
    monkeypatch.setattr(lifetimes, "MOST_BYTES", 250)
    kept = fresh(1000)
    first = tv.controls(kept)
    panels = [tv.controls([fresh(100)]), *(tv.controls(fresh(100)) for _ in range(4))]
    assert fresh.alive() == [0, 3, 4, 5]
    first.trailer.value = "off"
    assert "numpy uint8" not in repr(first)

    monkeypatch.setattr(lifetimes, "MOST_PANELS", 2)
    panels.append(tv.controls(fresh()))
    assert fresh.alive() == [0, 5, 6]

import numpy as np
import pytest

import jupyter_tensorview as tv
from jupyter_tensorview.notebook.controls import DefaultsPanel


def test_each_widget_changes_the_view():
    panel = tv.controls(np.arange(10) / 3)
    assert (panel.precision.value, panel.threshold.value) == (8, 1000)
    panel.precision.value = 1
    panel.threshold.value = 5
    panel.edgeitems.value = 2
    panel.trailer.value = "off"
    assert str(panel.view).startswith("array([0. , 0.3, ..., 2.7, 3. ]")
    assert "numpy float64" not in str(panel.view)
    panel._notation.label = "scientific"
    assert str(panel.view).startswith("array([0.0e+00, 3.3e-01,")
    assert tv.get_options() == tv.Options()


def test_the_slice_box_keeps_labels_with_their_positions():
    panel = tv.controls(np.arange(6).reshape(2, 3), labels={1: ["cat", "sat", "mat"]})
    panel._slice.value = "1, 1:"
    assert str(panel.view).splitlines() == [
        "array([4, 5])",
        "[ numpy int64{2} ]",
        "axis 0: sat, mat",
        "slice [1, 1:3] of shape (2, 3); indices count within the slice",
    ]
    assert "sat" in panel.view._repr_html_()
    assert "cat" not in panel.view._repr_html_()


@pytest.mark.parametrize(
    ("widget", "value", "named"),
    [("_slice", "<b>print(1)", "&lt;b&gt;print(1)"), ("threshold", -1, "threshold must be")],
)
def test_a_bad_entry_is_named_and_changes_nothing(widget, value, named):
    panel = tv.controls(np.arange(3))
    before = panel.view
    getattr(panel, widget).value = value
    assert named in panel._message.value
    assert panel.view is before
    panel.precision.value = 1
    assert panel._message.value == ""


def test_a_refused_entry_and_its_error_go_together():
    panel = tv.controls(np.arange(6))
    panel._slice.value = "2:"
    panel._slice.value = "2:, oops"
    assert "oops" in panel._message.value
    panel.trailer.value = "off"
    assert (panel._slice.value, panel._message.value) == ("2:", "")
    assert str(panel.view).startswith("array([2, 3, 4, 5])")


def test_the_defaults_panel_follows_the_defaults_and_sets_none_in_doing_so():
    panel = DefaultsPanel()
    tv.set_options(precision=30, sci_mode=True)
    panel.refresh()
    assert (panel.precision.value, panel._notation.label) == (30, "scientific")
    tv.set_options(precision=None, sci_mode=None)
    panel.refresh()
    assert (panel.precision.value, panel._notation.label) == (4, "auto")
    assert tv.get_options() == tv.Options()


def test_the_defaults_panel_changes_the_defaults():
    DefaultsPanel().trailer.value = "full"
    assert tv.get_options() == tv.Options(trailer="full")

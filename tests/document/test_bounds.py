"""The size of an output depends neither on a tensor's shape nor on the names in it."""

import json
import re

import numpy as np
import pytest
import torch
import xarray as xr

import jupyter_tensorview as tv

LONG = "x" * 300_000


def jagged(*shapes):
    return torch.nested.nested_tensor([torch.ones(shape) for shape in shapes], layout=torch.jagged)


@pytest.mark.parametrize(
    "build",
    [
        lambda: np.zeros(2, [(LONG, "f4")]),
        lambda: np.zeros(3, [(f"{at}", "f4") for at in range(5000)]),
        lambda: np.ones((30, 30)).view(type(LONG, (np.ndarray,), {})),
        lambda: type(LONG, (dict,), {})(a=np.ones(2)),
        lambda: xr.DataArray(np.ones((2, 2)), dims=("a", LONG), coords={"a": [LONG, "b"]}),
        lambda: np.linspace(1, 2, 1000).reshape(1000, 1, 1),
        lambda: np.linspace(1, 2, 6**4).reshape(6, 6, 6, 6, 1) * 1e-9j,
        lambda: jagged(*((length, 12, 12) for length in range(3, 7))),
    ],
)
def test_the_whole_output_is_small(build):
    assert len(json.dumps(tv.view(build())._repr_mimebundle_(), ensure_ascii=False)) < 150_000


def test_digits_too_heavy_for_a_grid_are_all_there_as_text():
    column = np.arange(1000).reshape(1000, 1, 1)
    assert " ".join(map(str, range(1000))) in " ".join(tv.view(column)._repr_html_().split())


def test_each_line_of_such_digits_has_its_index_and_its_nan_is_marked():
    slices = np.arange(1000.0).reshape(250, 2, 2)
    slices[123, 1, 0] = np.nan
    html = tv.view(slices)._repr_html_()
    assert "\n249,1: 998. 999.</pre>" in html
    assert re.search(r'\n123,1: <span style="[^"]+"> nan</span> 495.\n', html)

import re

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import jupyter_tensorview as tv


@pytest.mark.parametrize(
    ("tensor", "trailer"),
    [
        (torch.ones(2, 2), "[ CPUFloatType{2,2} ]"),
        (torch.tensor(1), "[ CPULongType{} ]"),
        (torch.ones(2, dtype=torch.complex64), "[ CPUComplexFloatType{2} ]"),
        (torch.ones(2, dtype=torch.uint8), "[ CPUByteType{2} ]"),
        (np.ones((2, 2)), "[ numpy float64{2,2} ]"),
    ],
)
def test_the_short_trailer_follows_the_native_repr(tensor, trailer):
    assert str(tv.view(tensor)) == f"{tensor!r}\n{trailer}"


@pytest.mark.parametrize(
    ("build", "trailer"),
    [
        (
            lambda: torch.ones(3, 2, requires_grad=True).t()[1:],
            "[ CPUFloatType{1,3}, bytes: 12, strides: (1, 2), non-contiguous, offset: 1, view, "
            "requires_grad: True, grad_fn: SliceBackward0 ]",
        ),
        (
            lambda: np.ones((20, 10)).T,
            "[ numpy float64{10,20}, bytes: 1600 (1.6 kB), strides: (8, 80), F-contiguous, view ]",
        ),
        (lambda: jnp.ones(2), "[ jax float32{2}, bytes: 8, device: cpu:0, not sharded ]"),
    ],
)
def test_the_full_trailer(build, trailer):
    assert str(tv.view(build(), trailer="full")).splitlines()[-1] == trailer


def count_shown(tensor, **options):
    text = str(tv.view(tensor, trailer="off", stats="off", **options))
    return len(re.findall(r"7\.", text)), text.splitlines()[-1]


@pytest.mark.parametrize("full", [np.full, torch.full])
def test_many_short_axes_are_cut_to_a_budget(full):
    assert count_shown(full((6,) * 6, 7.0)) == (
        288,
        "showing 288 of 46,656 values; a higher threshold shows more",
    )
    assert count_shown(full((6,) * 6, 7.0), threshold=50_000)[0] == 46_656


def test_a_raised_threshold_ends_at_the_limit():
    count, note = count_shown(np.broadcast_to(7.0, (10**6, 10**6)), threshold=10**15)
    assert count < 100_000
    assert note.endswith("of 1,000,000,000,000 values; the limit is 100,000")


def test_statistics_appear_only_where_values_are_elided():
    assert "mean" not in str(tv.view(np.arange(1000.0)))
    assert "mean" in str(tv.view(np.arange(1001.0))).splitlines()[-1]
    assert "mean" not in str(tv.view(np.arange(1001.0), stats="off"))


def test_a_view_can_be_viewed_again_with_other_options():
    again = tv.view(tv.view(np.array([1 / 3]), trailer="off"), precision=1)
    assert str(again) == "array([0.3])"


@pytest.mark.parametrize("edgeitems", [0, 1, 5])
def test_viewing_a_view_again_keeps_its_gap(edgeitems):
    again = tv.view(tv.view(np.arange(2000)), edgeitems=edgeitems)
    assert str(again).startswith("array([   0,    1,    2, ..., 1997, 1998, 1999]")


def cells(*elements):
    array = np.empty(len(elements), object)
    for at, element in enumerate(elements):
        array[at] = element
    return array


def test_a_large_tensor_in_a_cell_is_named_and_not_written():
    array = cells(np.broadcast_to(1.0, (2,) * 10), torch.ones(30, 30), ["x" * 10**6])
    assert str(tv.view(array, trailer="off")).splitlines() == [
        "array([ndarray(..., shape=(2, 2, 2, 2, 2, 2, 2, 2, 2, 2)),",
        "       Tensor(..., shape=(30, 30)),",
        "       list(['xxxxxxxxxxxx...xxxxxxxxxxxxx'])], dtype=object)",
    ]

"""Another thread may write to a tensor between two passes over one block."""

import itertools

import numpy as np
import pytest

import jupyter_tensorview as tv
from jupyter_tensorview.tensors.scan import block_cells, scanner

NOISE = np.random.default_rng(0).standard_normal((200, 300)).astype(np.float32)
STATES = {
    "noise": NOISE,
    "NaN": np.full_like(NOISE, np.nan),
    "rare NaN": np.where(NOISE > 3.5, np.nan, NOISE),
    "half -inf": np.where(NOISE > 0, -np.inf, NOISE),
}


@pytest.mark.parametrize(("before", "after"), list(itertools.permutations(STATES, 2)))
def test_a_write_in_the_middle_of_a_block_gives_a_display(before, after, monkeypatch):
    array, strips_of = STATES[before].copy(), block_cells.strips_of

    def then_write(*arguments):
        strips = strips_of(*arguments)
        array[...] = STATES[after]
        return strips

    monkeypatch.setattr(block_cells, "strips_of", then_write)
    assert "float32" in tv.view(array)._repr_html_()
    array[...] = STATES[before]
    selected = scanner._selected

    def after_writing(*arguments):
        array[...] = STATES[after]
        return selected(*arguments)

    monkeypatch.setattr(scanner, "_selected", after_writing)
    summary = tv.summarize(array)
    assert bool(summary.nan_count) == bool(summary.nan_indices)
    assert bool(summary.inf_count) == bool(summary.inf_indices)
    assert summary.mean is None or np.isfinite([summary.mean, summary.std]).all()

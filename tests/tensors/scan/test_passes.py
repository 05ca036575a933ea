import math
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import jupyter_tensorview as tv
from jupyter_tensorview.tensors.readers.numpy import NumpySource
from jupyter_tensorview.tensors.scan import passes, progress
from jupyter_tensorview.tensors.scan.blocks import Window, blocks
from jupyter_tensorview.tensors.scan.passes import scan
from jupyter_tensorview.tensors.scan.result import ScanRequest

from .oracle import assert_pools, indices, quick, restrided, shapes

pytestmark = pytest.mark.filterwarnings("error")

arrays = restrided(npst.arrays(st.sampled_from(["f4", "f8", "i2"]), shapes))


@pytest.fixture
def mapped(tmp_path):
    return lambda *shape: np.memmap(tmp_path / "values", np.float32, "w+", shape=shape)


@quick
@given(arrays, st.integers(1, 50))
def test_blocks_cover_every_value_once(array, most):
    visits = np.zeros(array.shape, int)
    for block in blocks(array.shape, array.strides, most, (2,) * array.ndim):
        assert 0 < visits[block].size <= most
        visits[block] += 1
    assert (visits == 1).all()


@quick
@given(arrays, st.sampled_from([3, 20, 2**19]), st.data())
def test_cells_keep_their_extremes_and_flags(array, block_size, data):
    steps = tuple(data.draw(st.integers(1, length)) for length in array.shape)
    if data.draw(st.booleans()):
        array = np.ma.masked_array(array, data.draw(npst.arrays(bool, array.shape)))
    with patch.object(passes, "BLOCK_SIZE", block_size):
        assert_pools(scan(NumpySource(array), ScanRequest(steps)).grid, array, steps)


@pytest.mark.parametrize("steps", [(70, 90, 1), (7, 3, 3), (300, 64, 2), (1, 200, 3)])
def test_long_runs_pool_like_short_ones(steps):
    array = np.random.default_rng(0).normal(size=(300, 200, 3))[:, : 200 if steps[1] > 3 else 20]
    for view in (array, np.asfortranarray(array)):
        assert_pools(scan(NumpySource(view), ScanRequest(steps)).grid, array, steps)


@quick
@given(arrays)
def test_negatives_and_extremes_are_located(array):
    with patch.object(passes, "BLOCK_SIZE", 8):
        statistics = scan(NumpySource(array), ScanRequest(negatives=True, extremes=True)).statistics
    assert (statistics.negative.count, statistics.negative.first) == (
        (array < 0).sum(),
        indices(array < 0),
    )
    assert statistics.negative_inf.count == (array == -np.inf).sum()
    if statistics.moments:
        assert array[statistics.low_at] == statistics.moments.low
        assert array[statistics.high_at] == statistics.moments.high


def test_picks_meet_every_column():
    array = np.tile(np.arange(64.0), (4096, 1))
    picks = scan(NumpySource(array), ScanRequest(picks=4096)).picks
    assert np.ptp(np.bincount(picks.astype(int), minlength=64)) <= 1


def test_a_window_reads_like_a_slice():
    array = np.arange(120.0).reshape(10, 12)
    window = Window(NumpySource(array), (slice(1, 9, 2), slice(3, 12)))
    assert np.array_equal(window.read((slice(1, 4), slice(0, 9, 4))), array[1:9:2, 3:][1:, ::4])


@quick
@given(npst.array_shapes(max_dims=4, min_side=3, max_side=14), st.integers(1, 3000), st.booleans())
def test_a_sample_keeps_to_its_limit_and_gives_true_indices(shape, limit, transposed):
    array = np.arange(math.prod(shape), dtype=float).reshape(shape)
    array.flat[1::3] = np.nan
    array = array.T if transposed else array
    found = scan(NumpySource(array), ScanRequest(extremes=True), limit=limit)
    assert found.exact == (array.size <= limit)
    assert 0 < found.statistics.size <= limit
    assert all(np.isnan(array[index]) for index in found.statistics.nan.first)
    assert array[found.statistics.high_at] == found.statistics.moments.high


@pytest.mark.parametrize("shape", [(2**22,), (2**11, 2**11), (2**20, 4), (16, 16, 128, 128)])
def test_a_memory_map_is_sampled_evenly_from_few_pages(mapped, shape):
    array = mapped(*shape)
    array.reshape(-1)[:] = np.arange(array.size)
    pages, read = set(), NumpySource.read

    def spy(source, block):
        values = read(source, block)
        pages.update(np.unique(values // 1024).tolist())
        return values

    with patch.object(NumpySource, "read", spy):
        summary = tv.summarize(array)
    assert not summary.exact
    assert summary == tv.summarize(array)
    assert len(pages) < 400
    assert summary.mean == pytest.approx(array.size / 2, rel=0.2)


def test_exact_finds_what_the_sample_cannot(mapped):
    array = mapped(1000, 1000)
    array[501, 333] = np.nan
    line = str(tv.view(array)).splitlines()[-1]
    assert line.startswith("sampled ")
    assert line.endswith('the rest is unchecked: stats="exact" reads it')
    assert "finite" not in line
    assert "unchecked" in tv.view(array)._repr_html_()
    assert str(tv.view(array, stats="exact")).endswith("1 NaN at [501, 333]")
    assert tv.summarize(array, exact=True).nan_indices == ((501, 333),)


def test_memory_is_read_in_full_up_to_the_limit():
    def overlapping(rows):  # 2**14 values a row, in next to no memory
        values = np.ones(2**15 + 1, np.uint8)
        return np.lib.stride_tricks.as_strided(values, (rows, 2**14), (1, 1))

    assert tv.summarize(overlapping(2**14)).exact
    assert not tv.summarize(overlapping(2**14 + 1)).exact


def test_only_a_pass_that_was_asked_for_has_a_progress_bar(mapped, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_WORTH_A_BAR", 1)
    array = mapped(1000, 1000)
    tv.summarize(array)
    tv.summarize(np.array(array), exact=True)
    assert capsys.readouterr() == ("", "")
    tv.summarize(array, exact=True)
    assert "reading" in capsys.readouterr().err


def test_an_interrupt_stops_the_pass_and_clears_the_bar(mapped, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_WORTH_A_BAR", 1)
    reads = [np.zeros((512, 1024)), KeyboardInterrupt]
    with patch.object(NumpySource, "read", side_effect=reads), pytest.raises(KeyboardInterrupt):
        tv.view(mapped(4096, 1024), stats="exact", edgeitems=0)
    assert capsys.readouterr().err.endswith(" \r")


def test_a_column_of_a_memory_map_is_sampled_since_each_value_has_its_own_page(mapped):
    array = mapped(4096, 1024)
    assert tv.summarize(array[:4]).exact
    assert not tv.summarize(array[:, :1]).exact

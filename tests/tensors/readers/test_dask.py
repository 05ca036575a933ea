import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse
import xarray as xr
from distributed import Client, LocalCluster

import jupyter_tensorview as tv
from jupyter_tensorview.tensors.readers.registry import source_of
from jupyter_tensorview.tensors.scan.passes import scan
from jupyter_tensorview.tensors.scan.result import ScanRequest
from tests.tensors.scan.oracle import assert_pools, assert_summarizes


def refuse(*arguments, **keywords):
    pytest.fail("the array was computed")


@pytest.fixture
def values():
    array = np.random.default_rng(0).normal(size=(50, 70))
    array[44, 3], array[41, 69], array[7, 7] = np.nan, np.nan, -np.inf
    return array


def test_looking_computes_nothing():
    lazy = da.ones((400, 600), chunks=(100, 300), dtype=np.float32)
    with dask.config.set(scheduler=refuse):
        view = tv.view(lazy)
        assert "not computed" in view._repr_html_()
        assert "[ dask float32{400,600}, 8 chunks of 100×300 ]" in str(view)
        assert "{?}" in str(tv.view(lazy.ravel()[lazy.ravel() > 0]))
        assert "not computed" in str(tv.view(xr.DataArray(lazy, dims=("y", "x"))))
        summary = tv.summarize(lazy)
    assert (summary.exact, summary.mean) == (False, None)


@pytest.mark.parametrize("chunks", [(50, 70), (9, 11), ((20, 0, 30), (1, 69))])
def test_exact_gives_what_numpy_would(values, chunks):
    lazy = da.from_array(values, chunks=chunks)
    assert_summarizes(tv.summarize(lazy, exact=True), values)
    assert_pools(scan(source_of(lazy), ScanRequest((8, 6)), exact=True).grid, values, (8, 6))
    view = tv.view(lazy, stats="exact")
    assert str(view).splitlines()[-1] == str(tv.view(values)).splitlines()[-1]
    assert "overview of the tensor" in view._repr_html_()


def test_each_chunk_is_computed_once(values):
    computed = []

    def logged(chunk):
        computed.append(chunk.shape)
        return chunk

    lazy = da.from_array(values, chunks=(25, 35)).map_blocks(logged, meta=values[:0, :0])
    tv.view(lazy, stats="exact")._repr_mimebundle_()
    assert computed == [(25, 35)] * 4


def test_unknown_chunk_sizes_stay_unknown_on_the_original(values):
    lazy = da.from_array(values.ravel(), chunks=500)
    kept = lazy[~(lazy < -1)]
    assert_summarizes(tv.summarize(kept, exact=True), kept.compute())
    assert "2 NaN" in str(tv.view(kept, stats="exact"))
    assert np.isnan(kept.shape[0])


def test_masked_sparse_scalar_and_empty_chunks(values):
    lazy = da.from_array(values, chunks=25)
    for kind in (da.ma.masked_greater(lazy, 1), lazy[0].sum(), lazy[:0]):
        assert_summarizes(tv.summarize(kind, exact=True), kind.compute())
    assert_summarizes(tv.summarize(lazy.map_blocks(scipy.sparse.csr_array), exact=True), values)


def test_a_small_array_shows_its_digits_when_asked():
    assert str(tv.view(da.arange(3, chunks=2), stats="exact")).startswith("dask.array([0, 1, 2]")


def test_on_a_cluster_only_partial_results_travel():
    def plant(chunk, block_id=None):
        chunk = chunk.copy()
        if block_id == (2, 1):
            chunk[5, 6] = np.nan
        return chunk

    def traffic(dask_worker):
        return dask_worker.transfer_outgoing_bytes_total, dask_worker.state.executed_count

    lazy = da.random.default_rng(0).random((4000, 4000), chunks=1000).map_blocks(plant, dtype=float)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        view = tv.view(lazy, stats="exact")
        sent, executed = zip(*client.run(traffic).values(), strict=True)
    assert str(view).endswith("1 NaN at [2005, 1006]")
    assert "overview of the tensor" in view._repr_html_()
    assert min(executed) > 0
    assert sum(sent) < lazy.blocks[0, 0].nbytes / 4

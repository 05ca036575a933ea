"""The code for accelerators, run on CPU tensors that claim to be on one."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from torch.fx.experimental.proxy_tensor import make_fx

import jupyter_tensorview as tv
from jupyter_tensorview.adapters.registry import source_of
from jupyter_tensorview.tensors.scan import passes
from jupyter_tensorview.tensors.scan.result import ScanRequest
from jupyter_tensorview.tensors.summary import summarize_source, summary_of
from tests.devices import forced_device

from .oracle import assert_pools, assert_summarizes, indices, quick, shapes

pytestmark = pytest.mark.filterwarnings("error")


def on_device(tensor):
    """A source with no way to read, so that a scan that brings a block to the host fails."""
    source = source_of(tensor)
    source.read = source.start_read = None
    return source


def check(tensor, array, steps, block_size):
    request = ScanRequest(steps, 10**4, negatives=True, extremes=True)
    with forced_device(block_size, small_size=0) as counts:
        found = passes.scan(on_device(tensor), request)
    assert counts.transfers == 1
    statistics = found.statistics
    assert_summarizes(summary_of(statistics), array, tolerance=1e-5)
    assert_pools(found.grid, array, steps)
    assert statistics.negative.first == indices(array < 0)
    assert np.array_equal(np.sort(found.picks), np.sort(array[np.isfinite(array)]).astype(float))
    if statistics.moments:
        assert array[statistics.high_at] == statistics.moments.high


@quick
@given(npst.arrays(st.sampled_from(["f2", "f4", "f8", "u1", "i2", "i8", "?"]), shapes), st.data())
def test_torch(array, data):
    steps = tuple(data.draw(st.integers(1, length)) for length in array.shape)
    check(torch.from_numpy(array), array, steps, 40)


@pytest.mark.parametrize(("mean", "std"), [(0, 1), (1e6, 1), (0, 5e37)])
def test_jax(mean, std):
    array = np.random.default_rng(0).normal(mean, std, (20, 20)).astype(np.float32)
    array[3, 4], array[15, 0], array[15, 1] = np.nan, np.inf, -np.inf
    check(jnp.asarray(array), array, (5, 4), 200)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e5m2, torch.complex64])
def test_narrow_and_complex_dtypes(dtype):
    values = torch.tensor([0.5, torch.nan, 0, 4])
    with forced_device(small_size=0):
        summary = tv.summarize(values.to(dtype))
    assert_summarizes(summary, values.numpy(), 1e-6)


def test_a_trace_records_none_of_it():
    captured = torch.arange(6.0)

    def look(x):
        with forced_device(small_size=0):
            assert summarize_source(on_device(captured)).mean == 2.5
        return x

    graph = make_fx(look)(torch.ones(1)).graph
    assert [node.op for node in graph.nodes] == ["placeholder", "output"]


def test_a_sharded_array_is_reduced_shard_by_shard(monkeypatch):
    array = np.random.default_rng(0).normal(size=(50, 60)).astype(np.float32)
    array[40, 2] = array[30, 55] = np.nan
    mesh = jax.sharding.Mesh(np.reshape(jax.devices(), (2, 2)), ("a", "b"))
    for axes in (("a", "b"), (None, "b")):
        sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
        sharded = jax.device_put(array, sharding)
        source = source_of(sharded)
        monkeypatch.setattr(source, "read", None)
        assert_pools(passes.scan(source, ScanRequest((7, 8))).grid, array, (7, 8))
        assert_summarizes(tv.summarize(sharded), array)
        assert sharded._npy_value is None  # jax's cache of the gathered array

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
from jupyter_tensorview.tensors.source import Source
from jupyter_tensorview.tensors.summary import summarize_source, summary_of

from .oracle import assert_pools, assert_summarizes, indices, quick, shapes

pytestmark = pytest.mark.filterwarnings("error")


class OnDevice(Source):
    """Has no `read`, so a scan that brings a block to the host fails."""

    residence = "device"

    def __init__(self, tensor):
        source = source_of(tensor)
        super().__init__(source.metadata)
        self.resident, self.inert = source.resident, source.inert


def check(tensor, array, steps):
    found = passes.scan(OnDevice(tensor), ScanRequest(steps, 10**4, negatives=True, extremes=True))
    statistics = found.statistics
    assert_summarizes(summary_of(statistics, found.exact), array, tolerance=1e-5)
    assert_pools(found.grid, array, steps)
    assert statistics.negative.first == indices(array < 0)
    assert np.array_equal(np.sort(found.picks), np.sort(array[np.isfinite(array)]).astype(float))
    if statistics.moments:
        assert array[statistics.high_at] == statistics.moments.high


@quick
@given(npst.arrays(st.sampled_from(["f2", "f4", "f8", "u1", "u2", "i8", "?"]), shapes), st.data())
def test_torch(array, data):
    steps = tuple(data.draw(st.integers(1, length)) for length in array.shape)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(passes, "DEVICE_BLOCK_SIZE", 40)
        check(torch.from_numpy(array), array, steps)


@pytest.mark.parametrize(("mean", "std"), [(0, 1), (1e6, 1), (0, 5e37)])
def test_jax(mean, std, monkeypatch):
    monkeypatch.setattr(passes, "DEVICE_BLOCK_SIZE", 200)
    array = np.random.default_rng(0).normal(mean, std, (20, 20)).astype(np.float32)
    array[3, 4], array[15, 0], array[15, 1] = np.nan, np.inf, -np.inf
    check(jnp.asarray(array), array, (5, 4))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e5m2, torch.complex64])
def test_narrow_and_complex_dtypes(dtype):
    values = torch.tensor([0.5, torch.nan, 0, 4])
    assert_summarizes(summarize_source(OnDevice(values.to(dtype))), values.numpy(), 1e-6)


def test_a_trace_records_none_of_it():
    captured = torch.arange(6.0)

    def look(x):
        assert summarize_source(OnDevice(captured)).mean == 2.5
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

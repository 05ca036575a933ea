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
from jupyter_tensorview.tensors.readers.registry import source_of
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


def shown(value):
    return tv.view(value)._repr_mimebundle_()


def test_small_jax_arrays_compile_nothing_and_are_copied_once():
    arrays = [jnp.asarray(np.ones((3 + n, 50 * n + 2), np.float32)) for n in range(10)]
    with forced_device() as counts:
        for array in arrays:
            shown(array)
    assert (counts.compilations, counts.transfers) == (0, 10)
    assert all(array._npy_value is None for array in arrays)  # jax's cache of a host copy


def test_a_large_jax_array_is_reduced_by_one_compiled_function():
    values = np.random.default_rng(0).normal(size=(701, 503)).astype(np.float32)
    values[600, 7] = np.nan
    first, second = jnp.asarray(values), jnp.asarray(-values)
    with forced_device() as counts:
        summary = tv.summarize(first)
        assert (counts.compilations, counts.transfers) == (1, 1)
        assert tv.summarize(second).max == -summary.min
        assert (counts.compilations, counts.transfers) == (1, 2)
    assert summary.nan_indices == ((600, 7),)
    assert summary.std == pytest.approx(np.nanstd(values), rel=1e-5)


@pytest.mark.parametrize("convert", [torch.from_numpy, jnp.asarray])
def test_a_large_tensor_reads_as_it_does_on_the_host(convert):
    values = np.random.default_rng(0).integers(-9, 9, (600, 500)).astype(np.float32)
    values[:, 400:], values[300, 3] = -np.inf, np.nan
    tensor = convert(values)
    on_host = str(tv.view(tensor))
    with forced_device() as counts:
        assert str(tv.view(tensor)) == on_host
    assert counts.transfers <= 5  # the corners, and the statistics
    assert counts.compilations <= 2


@pytest.mark.parametrize("convert", [torch.from_numpy, jnp.asarray])
def test_many_tensors_come_back_in_one_transfer(convert):
    """Small, large, and sampled because of a limit."""
    arrays = [np.full(shape, n, np.float32) for n, shape in enumerate([(), (9,), (600, 500)] * 8)]
    tensors = list(map(convert, arrays))
    with forced_device() as counts:
        limits = [None] * 12 + [5000] * 12
        jobs = zip(map(source_of, tensors), [ScanRequest()] * 24, limits, strict=True)
        results = passes.scan_many(jobs)
    assert counts.transfers == 1
    assert [result.statistics.mean for result in results] == list(range(24))
    assert sum(not result.exact for result in results) == 4


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64, torch.uint16])
def test_a_sample_takes_the_same_values_as_on_the_host(dtype):
    tensor = torch.randint(200, (300, 401), generator=torch.Generator().manual_seed(0)).to(dtype)
    on_host = summarize_source(source_of(tensor), limit=3000)
    with forced_device():
        assert summarize_source(source_of(tensor), limit=3000) == on_host


def test_conjugate_and_negative_bits_reach_a_kernel():
    values = torch.tensor([1 + 2j, 3 - 5j])
    with forced_device(small_size=0):
        assert tv.summarize(values.conj().imag).max == 5
        assert "1.-2.j" in str(tv.view(values.conj()))


def test_bfloat16_is_never_handled_as_uint16(monkeypatch):
    empty = torch.empty

    def without_uint16(*args, dtype=None, **kwargs):
        assert dtype != torch.uint16
        return empty(*args, dtype=dtype, **kwargs)

    monkeypatch.setattr(torch, "empty", without_uint16)
    with forced_device():
        assert "[-1.5000" in str(tv.view(torch.tensor([-1.5, 2], dtype=torch.bfloat16)))


@pytest.fixture
def cuda(monkeypatch):
    """Stands in for an initialised CUDA runtime with two devices, where every tensor is pinned."""
    stand_ins = {
        "is_initialized": lambda: True,
        "is_current_stream_capturing": lambda: False,
        "device_count": lambda: 2,
        "memory_reserved": lambda index: index,
    }
    for name, function in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, function)
    monkeypatch.setattr(torch.Tensor, "is_pinned", lambda tensor: True)
    return lambda name, function: monkeypatch.setattr(torch.cuda, name, function, raising=True)


def test_nothing_is_read_while_a_cuda_graph_is_captured(cuda):
    cuda("is_current_stream_capturing", lambda: True)
    cuda("synchronize", pytest.fail)
    with forced_device() as counts:
        assert "a CUDA graph is being captured" in str(tv.view(torch.ones(3)))
    assert counts.transfers == 0


def test_a_non_blocking_copy_is_waited_for_on_the_devices_in_use(cuda):
    target = torch.zeros(2)
    cuda("synchronize", lambda index: target.__setitem__(index, 7))  # the copy lands now
    assert str(tv.view(target)).startswith("tensor([0., 7.])")


@pytest.mark.needs(jax="0.7.1")
def test_shards_are_reduced_under_a_context_mesh():
    mesh = jax.make_mesh((4,), ("rows",))
    sharded = jax.device_put(np.arange(8.0), jax.NamedSharding(mesh, jax.P("rows")))
    with jax.set_mesh(mesh), forced_device(small_size=0):
        assert tv.summarize(sharded).mean == 3.5
        assert jax.sharding.get_abstract_mesh() == mesh.abstract_mesh

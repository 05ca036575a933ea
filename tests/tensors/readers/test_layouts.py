"""Sparse, ragged, sharded and foreign tensors agree with their dense form."""

import re

import array_api_strict
import jax
import numpy as np
import pytest
import scipy.sparse
import torch
import xarray as xr

import jupyter_tensorview as tv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:tests")

DENSE = np.zeros((4, 6), np.float32)
DENSE[0, 5], DENSE[2, 1], DENSE[3, 3] = 2, np.nan, -7
BATCH = torch.tensor(np.stack([DENSE, DENSE * 3]))

SPARSE = {
    "coo": lambda: torch.tensor(DENSE).to_sparse(),
    "coo_hybrid": lambda: BATCH.to_sparse(2),
    "csr": lambda: torch.tensor(DENSE).to_sparse_csr(),
    "csc_batched": BATCH.to_sparse_csc,
    "bsr": lambda: BATCH.to_sparse_bsr((2, 3)),
    "bsc": lambda: torch.tensor(DENSE).to_sparse_bsc((2, 3)),
    "csr_hybrid": lambda: BATCH.permute(1, 2, 0).contiguous().to_sparse_csr(dense_dim=1),
    **{
        f"scipy_{name}": lambda name=name: scipy.sparse.coo_array(DENSE).asformat(name)
        for name in ("coo", "csr", "csc", "bsr", "lil", "dok", "dia")
    },
}


@pytest.mark.parametrize("build", SPARSE.values(), ids=SPARSE)
def test_sparse_entries_and_statistics(build):
    sparse = build()
    dense = sparse.to_dense().numpy() if torch.is_tensor(sparse) else sparse.toarray()
    rebuilt = np.zeros_like(dense)
    for index, value in re.findall(
        r"^  \[(.*)\] +(\S+)$", str(tv.view(sparse, threshold=99)), re.M
    ):
        rebuilt[tuple(map(int, index.split(",")))] = float(value)
    np.testing.assert_array_equal(rebuilt, dense)
    ours, expected = tv.summarize(sparse), tv.summarize(dense)
    assert (ours.nan_indices, ours.zero_count) == (expected.nan_indices, expected.zero_count)
    assert (ours.mean, ours.std) == pytest.approx((expected.mean, expected.std))


@pytest.mark.parametrize("layout", [torch.strided, torch.jagged])
def test_a_nan_in_a_component_that_is_not_shown_is_located(layout):
    components = [torch.ones(length, 3) for length in (1, 4, 0, 3, 2, 5, 1)]
    components[3][2, 1] = torch.nan
    text = str(tv.view(torch.nested.nested_tensor(components, layout=layout)))
    assert "4 of 7 components are shown" in text
    assert "[3, 2, 1]" in text


@pytest.mark.parametrize("spec", [("a", "b"), (None, "b"), (("a", "b"),), ()])
def test_a_sharded_array_reads_as_the_whole(spec):
    values = np.arange(40 * 60, dtype=np.float32).reshape(40, 60)
    mesh = jax.sharding.Mesh(np.reshape(jax.devices(), (2, 2)), ("a", "b"))
    array = jax.device_put(
        values, jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*spec))
    )
    text, panel = str(tv.view(array, trailer="off", stats="off")), tv.controls(array)
    panel._slice.value = "17:26:3, 35:20:-7"
    assert array._npy_value is None
    assert text == repr(array)
    assert str(panel.view).startswith(repr(array[17:26:3, 35:20:-7]))


def test_an_unknown_array_is_read_through_the_array_api():
    values = np.ones((50, 50))
    values[20, 30] = np.nan
    text = str(tv.view(array_api_strict.asarray(values)))
    assert "[ array_api_strict float64{50,50} ]" in text
    assert "[20, 30]" in text


def test_a_registered_class_and_its_subclasses_display():
    class Field:
        samples = torch.ones(2)

    class Subfield(Field):
        pass

    tv.register_adapter(Field, lambda field: field.samples)
    assert str(tv.view(Subfield())) == "Subfield([1., 1.])\n[ CPUFloatType{2} ]"


def test_a_faulty_adapter_is_named():
    class Opaque:
        pass

    tv.register_adapter(Opaque)
    with pytest.raises(TypeError, match="Opaque does not follow the array API"):
        tv.view(Opaque())
    tv.register_adapter(Opaque, lambda opaque: "text")
    with pytest.raises(TypeError, match="returned a str, not an array"):
        tv.view(Opaque())
    with pytest.raises(TypeError, match="needs a class"):
        tv.register_adapter(Opaque())


def test_an_xarray_file_is_not_loaded_unless_asked(tmp_path):
    xr.DataArray(np.ones((2, 3)), dims=("y", "x")).to_netcdf(tmp_path / "a.nc", engine="scipy")
    with xr.open_dataarray(tmp_path / "a.nc", engine="scipy") as array:
        assert "not computed" in str(tv.view(array))
        assert "[1., 1., 1.]" in str(tv.view(array, stats="exact"))
        assert not array.variable._in_memory

"""Awkward but ordinary tensors, each with what its display must and must not say.

Run as a program, this displays them all and reports as JSON. It is a process of its own because a
naive display of some of them crashes or hangs.
"""

import json
import sys
import tempfile
import warnings
from dataclasses import dataclass

import dask
import dask.array as da
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pandas as pd
import scipy.sparse
import torch
import xarray as xr
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad

import jupyter_tensorview as tv
from benchmarks.measure import bundle_bytes, bundle_of, extra_memory

NAN, INF = float("nan"), float("inf")


@dataclass
class Case:
    build: object
    says: tuple
    never: tuple = ()


CASES = {}


def add(name, build, *says, never=()):
    CASES[name] = Case(build, says, never)


def case(*says, never=()):
    return lambda build: add(build.__name__, build, *says, never=never) or build


def ramp(*shape):
    return torch.arange(float(np.prod(shape))).reshape(shape)


def raw(dtype):
    return torch.tensor([0, 1, 33, 67, 127, 128, 165, 255], dtype=torch.uint8).view(dtype)


# torch: dtypes and values

add("bool", lambda: ramp(2, 2) > 1, "[False, False]", "[ True,  True]", "CPUBoolType{2,2}")
add("bfloat16", lambda: ramp(4).bfloat16(), "[0., 1., 2., 3.]", "CPUBFloat16Type{4}")
add(
    "float16_near_its_limit",
    lambda: torch.tensor([6e4, -6e4, 65504] * 400, dtype=torch.float16),
    "65504.",
    "mean",
    never=("inf", "nan", "NaN"),
)
NUMPY_2 = np.lib.NumpyVersion(np.__version__).major >= 2
NEW_DTYPES = torch.__version__ >= "2.8"
for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", *["e8m0fnu"] * NEW_DTYPES):
    eight = getattr(torch, f"float8_{kind}")
    add(kind, lambda to=eight: torch.tensor([0.5, 1, 4]).to(to), "0.5000, 1.0000, 4.0000", kind)
if NEW_DTYPES:
    packed = torch.float4_e2m1fn_x2
    add("float4", lambda: raw(packed), "two floats per byte", "raw bytes", "165, 255")
for bits in (16, 32, 64):
    top, unsigned = 2**bits - 1, getattr(torch, f"uint{bits}")
    add(f"uint{bits}", lambda top=top, to=unsigned: torch.tensor([7, top], dtype=to), f" {top}]")
for name in ("bits8", "bits4x2", "uint4", "int4"):
    add(name, lambda name=name: raw(getattr(torch, name)), name, "{8}", "raw bytes", "165, 255")
add("bits16", lambda: raw(torch.bits16), "{4}", "raw bytes, as uint16", "65445")
add("complex32", lambda: torch.tensor([1 - 2j]).to(torch.complex32), "[1.-2.j]", "ComplexHalf")
EXTREMES = [-(2**63), 2**53 + 1, 2**63 - 1]
add("int64_extremes", lambda: torch.tensor(EXTREMES), *map(str, EXTREMES))
add("negative_zero", lambda: torch.tensor([-0.0, 0.0, -0.0]), "[-0., 0., -0.]")
add("subnormal", lambda: torch.tensor([1e-45, 2e-39]), "[1.4013e-45, 2.0000e-39]")
add("close_values", lambda: torch.tensor([1.00001, 1.00002, 0.99999]), "1.00001, 1.00002, 0.99999")
add("all_nan", lambda: torch.full((40, 40), NAN), "1,600 NaN", never=("mean", "inf"))


@case("[150, 150]", "[170, 40]", "NaN", "inf")
def hidden_nan():
    tensor = torch.ones(300, 300)
    tensor[150, 150], tensor[170, 40] = NAN, INF
    return tensor


# torch: shapes and sizes

add("scalar", lambda: torch.tensor(2.5), "tensor(2.5000)\n[ CPUFloatType{} ]")
add("empty_huge", lambda: torch.empty(10**9, 0, 10**9), "[], size=(1000000000, 0, 1000000000)")
add("expanded", lambda: torch.tensor(1.5).expand(10**6, 10**6), "1.5000", "{1000000,1000000}")
add("many_axes", lambda: ramp(*[2] * 22), "showing 256 of 4,194,304 values")
add("large_float32", lambda: torch.ones(10**4, 10**4), "mean", never=("sample",))
add("large_bfloat16", lambda: torch.ones(10**4, 10**4, dtype=torch.bfloat16), "mean")
add(
    "large_float8",
    lambda: torch.full((10**4, 10**4), 0x38, dtype=torch.uint8).view(torch.float8_e4m3fn),
    "[[1., 1., 1.,",
)
add("conj_view", lambda: torch.tensor([1 + 2j, 3 - 4j]).conj(), "[1.-2.j, 3.+4.j]")
add("neg_view", lambda: torch.tensor([1 + 2j, 3 - 4j]).conj().imag, "[-2.,  4.]")
add("zero_tensor", lambda: torch._efficientzerotensor(2), "[0., 0.]")

# torch: layouts

add(
    "coo_huge",
    lambda: torch.sparse_coo_tensor([[3, 900000], [8, 5]], [1.0, 2.0], (10**6, 10**6)),
    "sparse_coo",
    "{1000000,1000000}, 2 stored",
    "[900000, 5]  2.",
)
add(
    "coo_duplicates",
    lambda: torch.sparse_coo_tensor([[1, 1, 3]], [2.0, 3.0, 7.0], (5,)),
    "uncoalesced",
    "[1]  5.",
)
add("coo_empty", lambda: torch.zeros(3, 3).to_sparse(), "0 stored")
add("csr", lambda: torch.eye(4).to_sparse_csr(), "sparse_csr", "4 stored")
add(
    "quantized",
    lambda: torch.quantize_per_tensor(ramp(2, 2), 0.1, 0, torch.quint8),
    "[2., 3.]",
    "[ QuantizedCPUQUInt8Type{2,2}, qscheme: per_tensor_affine, scale: 0.1, zero_point: 0 ]",
)
add(
    "quantized_per_channel",
    lambda: torch.quantize_per_channel(
        ramp(2, 2), torch.tensor([0.5, 0.25]), torch.tensor([1, 3]), 1, torch.qint8
    ),
    "[2., 3.]",
    "axis: 1",
    "scale:\n  tensor([0.5000, 0.2500]",
)
add("quantized_packed", lambda: torch.quantize_per_tensor(ramp(4), 1, 0, torch.quint4x2), "packs")
for layout in (torch.strided, torch.jagged):
    add(
        f"nested_{layout}",
        lambda layout=layout: torch.nested.nested_tensor([ramp(2, 3), ramp(5, 3)], layout=layout),
        "axis 1 is ragged, with lengths 2, 5",
        "{2,3}",
        "[12., 13., 14.]",
    )
add("nested_empty", lambda: torch.nested.nested_tensor([]), "{0}")
add("mkldnn", lambda: ramp(2, 2).to_mkldnn(), "[ MkldnnCPUFloatType{2,2} ]", "[2., 3.]")
add("masked", lambda: torch.masked.masked_tensor(ramp(4), ramp(4) < 2), "[0., 1., --, --]")

# torch: no data behind it

add("meta", lambda: torch.empty(64, 128, device="meta"), "MetaFloatType{64,128}", "no data")
add("meta_sparse", lambda: torch.eye(2).to_sparse().to("meta"), "no data")
add("lazy_parameter", lambda: torch.nn.LazyLinear(4).weight, "not initialized")


@case("FakeTensor(..., size=(3, 4))", "fake")
def fake():
    with FakeTensorMode():
        return torch.ones(3, 4)


def resized(nbytes):
    tensor = ramp(64, 64).clone()
    tensor.untyped_storage().resize_(nbytes)
    return tensor


add("freed_storage", lambda: resized(0), "{64,64}", "storage was released")
add("shrunk_storage", lambda: resized(16), "16 of the 16,384 bytes")
add("too_many_axes", lambda: torch.ones([1] * 70), f"more than the {64 if NUMPY_2 else 32} axes")
add("no_quantizer", lambda: torch.empty(2, dtype=torch.qint8), "QInt8Type{2} ]")


@case("storage was released")
def freed_sparse():
    tensor = torch.sparse_coo_tensor([[1, 1]], [1.0, 2.0], (3,))
    tensor._values().untyped_storage().resize_(0)
    return tensor


# torch: autograd and subclasses

add("non_leaf", lambda: ramp(2).requires_grad_().tanh(), "0.7616], grad_fn=<TanhBackward0>")


@case("[0., 2., 4.]")
def stale_view():
    with torch.no_grad():
        return torch.nn.Parameter(ramp(2, 3).clone())[0].mul_(2)


@case("[1., 2.]", "inference tensor")
def inference():
    with torch.inference_mode():
        return ramp(2) + 1


@case("outlived its transform", "batch axis 0")
def escaped_vmap():
    seen = []
    torch.vmap(lambda row: seen.append(row) or row.sum())(ramp(3, 4))
    return seen[0]


@case("outlived its transform", "[0., 1.]")
def escaped_grad():
    seen = []
    torch.func.grad(lambda x: seen.append(x) or x.sum())(ramp(2))
    return seen[0]


class Tagged(torch.Tensor):
    @classmethod
    def __torch_function__(cls, *_, **__):
        raise AssertionError("a display ran the subclass's code")


class Hollow(torch.Tensor):
    @staticmethod
    def __new__(cls, *shape):
        return torch.Tensor._make_wrapper_subclass(cls, shape)

    @classmethod
    def __torch_dispatch__(cls, func, *_, **__):
        raise NotImplementedError(str(func))


add("subclass", lambda: ramp(2).as_subclass(Tagged), "Tagged([0., 1.])")
add("wrapper_subclass", lambda: Hollow(3, 4), "Hollow(", "FloatType{3,4}", "values unavailable")

# numpy

add("numpy_int64_extremes", lambda: np.array(EXTREMES), *map(str, EXTREMES))
add("numpy_scalar", lambda: np.float32(1.5), "1.5", "[ numpy float32{} ]")
add("numpy_masked", lambda: np.ma.masked_equal([1.0, -9999] * 600, -9999), "--", never=("9999",))
add("numpy_all_masked", lambda: np.ma.masked_all((40, 40)), "--", never=("mean",))
add("numpy_masked_constant", lambda: np.ma.masked, "--")
add(
    "numpy_masked_text", lambda: np.ma.array(["a", None], mask=[1, 0]), "--", "None", never=("'a'",)
)
add("numpy_matrix", lambda: np.asmatrix(np.eye(40)), "matrix([[1., 0., 0., ...,")
RECORD = [("id", "i2"), ("xy", "f4", 2)]
add("structured", lambda: np.array([(2, (3, NAN))], RECORD), "'id'", "'xy'", "(2, [ 3., nan])")
add(
    "structured_masked",
    lambda: np.ma.array([(2, 77)], dtype="i2,i2", mask=[(0, 1)]),
    "(2, --)",
    never=("77",),
)
add("structured_huge", lambda: np.zeros(3, [("image", "f4", (1000, 1000))]), "'image'")
add("datetime", lambda: np.array(["2021-03-04", "NaT"], "M8[D]"), "'2021-03-04'", "NaT")
add("markup", lambda: np.array(["<b>", "\x1b[31m", "a\nb"]), r"'<b>', '\x1b[31m', 'a\nb'")
add(
    "long_strings",
    lambda: np.array(["word " * 10**6, "short"], "T" if NUMPY_2 else object),
    "'short'",
    "cells are cut at 500 characters",
)
add("many_long_strings", lambda: np.array(["word " * 400] * 1000), "cells are cut")
add("big_endian", lambda: np.array([1, 256, 65536], ">i4"), "1,   256, 65536", "big-endian")
add("numpy_bfloat16", lambda: np.array([1.5, NAN], ml_dtypes.bfloat16), "[1.5, nan]", "bfloat16")
add("broadcast", lambda: np.broadcast_to(np.float32(1.5), (10**6, 10**6)), "{1000000,1000000}")
add("numpy_empty_huge", lambda: np.empty((10**8, 0, 10**8)), "{100000000,0,100000000}")
add("numpy_many_slices", lambda: np.arange(1000.0).reshape(1000, 1, 1), "999.")
add(
    "memmap",
    lambda: np.memmap(tempfile.TemporaryFile(), np.float32, "w+", shape=(2**15, 2**14)),  # noqa: SIM115
    "{32768,16384}, memory-mapped",
    "sample",
)


@case("['head', <cycle>, 3]")
def object_cycle():
    array = np.array(["head", None, 3], object)
    array[1] = array
    return array


class Unfinished:
    def __repr__(self):
        return self.never_set


class Shouting:
    def __repr__(self):
        return "\x1b[2J"


add("bad_repr", lambda: np.array([1, Unfinished(), "ok"]), "[1, <Unfinished: repr raised", "'ok']")
add("control_repr", lambda: np.array([Shouting()]), r"\x1b[2J", never=("\x1b",))
add("huge_cell", lambda: np.array([None, [list(range(10**6))] * 100], object), "[0, 1, 2,", "...")

# jax

add("jax_bfloat16", lambda: jnp.arange(3, dtype=jnp.bfloat16), "[0, 1, 2]", "jax bfloat16{3}")
add("jax_int4", lambda: jnp.array([-8, 0, 7], jnp.int4), "[-8, 0, 7]", "int4")
add("keys", lambda: jax.random.split(jax.random.key(5), 3), "{3}", "threefry2x32", never=("mean",))
add("jax_large", lambda: jnp.ones((10**4, 10**4)).block_until_ready(), "mean")
add(
    "shape_struct", lambda: jax.ShapeDtypeStruct((8, 512), "bfloat16"), "bfloat16{8,512}", "no data"
)


@case("float32{6}", "deleted")
def jax_donated():
    array = jnp.arange(6.0)
    jax.jit(lambda x: x + 1, donate_argnums=0)(array)
    return array


@case("float32{8000,8000}", "sharded over 4 cpu devices", "'rows'", "mean")
def jax_sharded():
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("rows",))
    by_row = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("rows"))
    return jax.jit(lambda: jnp.ones((8000, 8000)), out_shardings=by_row)().block_until_ready()


@case("float32{3}", "tracer")
def leaked_tracer():
    seen = []
    jax.jit(lambda x: seen.append(x) or x)(jnp.ones(3))
    return seen[0]


# Other libraries


@case("{4,4}", "chunk", "not computed")
def dask_lazy():
    return da.from_delayed(dask.delayed(sys.exit)("a display computed this"), (4, 4), float)


add("xarray_lazy", lambda: xr.DataArray(dask_lazy(), dims=("y", "x")), "axes: (y, x)", "chunk")
add("xarray_index", lambda: xr.DataArray([1.5], coords={"t": [7]}).t, "[7]", "axes: (t)")
add("pandas", lambda: pd.DataFrame({"a": [1, 2], "b": [0.5, NAN]}), "[2. , nan]", "read as float64")
add("scipy_huge", lambda: scipy.sparse.eye_array(10**6, format="csr"), "csr", "1,000,000 stored")
add("scipy_larger", lambda: scipy.sparse.eye_array(2**22, format="csc"), "[4194303, 4194303]")
add("list_of_tensors", lambda: [ramp(30, 30) for _ in range(300)], "300")


# Last, since it leaves a dual level open.
@case("[0., 1.]", "tangent:\n  tensor([1., 1.])")
def dual():
    forward_ad.enter_dual_level()
    return forward_ad.make_dual(ramp(2), torch.ones(2))


def display(build):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tensor = build()
    bundle = {}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        memory = extra_memory(lambda: bundle.update(bundle_of(tv.view(tensor))))
        str(tv.view(tensor, trailer="full", stats="off"))
    return {"text": bundle["text/plain"], "bytes": bundle_bytes(bundle), "memory": memory}


if __name__ == "__main__":
    for name, each in CASES.items():
        try:
            report = display(each.build)
        except Exception as error:  # noqa: BLE001 - reported, and failed by the test
            report = {"error": repr(error)}
        print(json.dumps([name, report]), flush=True)

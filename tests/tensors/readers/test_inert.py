"""A display leaves the program as it was."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import jupyter_tensorview as tv


def look(tensor, **options):
    view = tv.view(tensor, **options)
    view._repr_mimebundle_()
    return view


def test_random_state_versions_and_gradients_stay():
    weight = torch.nn.Parameter(torch.ones(50, 50))
    result = weight.exp()
    result.sum().backward(retain_graph=True)
    huge = torch.rand(10**6).unfold(0, 1000, 1)  # so large that it is sampled

    def state():
        versions = [tensor._version for tensor in (weight, weight.grad, result, huge)]
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), versions

    before, gradient = state(), weight.grad
    for tensor in (weight, result, huge):
        look(tensor, trailer="full")
    assert state() == before
    assert weight.grad is gradient
    result.sum().backward()
    assert torch.allclose(weight.grad, 2 * result)


def test_a_storage_can_still_be_resized():
    tensor = torch.ones(50, 50)
    look(tensor)
    assert tensor.untyped_storage().resize_(0).nbytes() == 0


@pytest.mark.parametrize("size", [3, 3000])
@pytest.mark.parametrize("ones", [np.ones, torch.ones, jnp.ones])
def test_a_view_keeps_no_tensor_alive_even_until_a_collection(ones, size):
    tensor = ones(size)
    # A numpy view of the memory would keep it, though the tensor itself were gone.
    held = weakref.ref(tensor.untyped_storage() if ones is torch.ones else tensor)
    gc.disable()
    try:
        view = look(tensor)
        del tensor
        assert held() is None
    finally:
        gc.enable()
    assert "1., 1., 1." in str(view)


def test_a_view_keeps_no_element_of_an_object_array():
    element = set()
    held, view = weakref.ref(element), look(np.array([element, None]))
    del element
    assert held() is None
    assert "set()" in str(view)


def test_a_view_shows_the_tensor_as_it_was():
    tensor = torch.zeros(2)
    view = tv.view(tensor)
    tensor += 1
    assert "[0., 0.]" in str(view)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16, jnp.int4])
def test_jax_keeps_no_host_copy_and_can_still_donate(dtype):
    array = jnp.ones((50, 50), dtype)
    look(array)
    assert array._npy_value is None
    jax.jit(lambda x: x.T, donate_argnums=0)(array)
    assert array.is_deleted()


@pytest.mark.parametrize("transform", [jax.jit, jax.grad, jax.vmap])
def test_a_jax_tracer_shows_its_shape_and_dtype(transform):
    seen = []
    transform(lambda x: seen.append(str(look(x))) or x.sum())(jnp.ones((2, 3)))
    assert ("[ jax float32{3} ]" if transform is jax.vmap else "[ jax float32{2,3} ]") in seen[0]


def test_a_jax_trace_records_nothing():
    captured = [jnp.arange(2000.0), jnp.ones(2000, jnp.int4), jax.random.key(0)]
    outside, inside = [str(look(array)) for array in captured], []
    jaxpr = jax.make_jaxpr(lambda x: inside.extend(str(look(a)) for a in captured) or x)(1.0)
    assert inside == outside
    assert jaxpr.eqns == []


def test_threads_do_not_disturb_each_other():
    tensors = [torch.arange(3000.0) / 7, np.arange(3000.0) / 7, torch.ones(2).requires_grad_()]

    def display(job):
        with tv.options(precision=job % 7):
            return look(tensors[job % 3])._repr_mimebundle_(), torch.is_grad_enabled()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(display, range(84))) == list(map(display, range(21))) * 4


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (torch._C._functorch, "is_functorch_wrapped_tensor"),
        (torch._C._functorch, "get_unwrapped"),
        (torch._C, "_DisableFuncTorch"),
        (torch._C, "_get_tracing_state"),
        (torch.utils._python_dispatch, "_disable_current_modes"),
        (torch._tensor_str, "PRINT_OPTS"),
    ],
)
def test_plain_tensors_need_no_private_call(monkeypatch, owner, name):
    monkeypatch.delattr(owner, name)
    assert str(look(torch.ones(2))) == "tensor([1., 1.])\n[ CPUFloatType{2} ]"


def test_a_missing_private_call_is_named_by_the_feature_that_needs_it(monkeypatch):
    monkeypatch.delattr(torch._C._functorch, "maybe_get_bdim")
    seen = []
    torch.vmap(lambda x: seen.append(str(look(x))) or x)(torch.ones(2, 3))
    assert "inside torch.func needs torch._C._functorch.maybe_get_bdim, which torch" in seen[0]


@pytest.mark.parametrize(
    "display",
    [tv.view, lambda array: tv.view([array]), lambda array: tv.compare(array, array[::-1])],
)
def test_numpys_error_settings_do_not_matter(display):
    array = np.array([1e308, -1e308, 5e-324, 1e-310] * 300)
    usual = display(array)._repr_html_()
    with np.errstate(all="raise"):
        strict = display(array)
        strict._repr_mimebundle_()
        assert strict._repr_html_() == usual

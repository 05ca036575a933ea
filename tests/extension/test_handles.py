"""How the tensors behind an output are held, and when they count as changed."""

import gc
import weakref

import numpy as np
import pytest
import torch

import jupyter_tensorview as tv
from jupyter_tensorview.notebook.requests import answer
from jupyter_tensorview.tensors.live import copies, handles, held

GONE = {"error": handles._GONE, "final": True}
CHANGED = {"error": held._CHANGED, "final": True}


def digits(ask, key="", *window):
    return ask("place", key, window=list(window))["result"]["digits"]["cells"]


@pytest.fixture
def swapping():
    torch.__future__.set_swap_module_params_on_conversion(True)
    yield
    torch.__future__.set_swap_module_params_on_conversion(False)


def test_a_shown_model_can_still_be_converted_and_loaded(show, swapping):
    model = torch.nn.Sequential(torch.nn.Linear(40, 40), torch.nn.BatchNorm1d(40))
    model(torch.ones(2, 40)).sum().backward()
    views = [show(tv.view(each)) for each in (model, model[0].weight, model[0].weight.grad)]
    model.load_state_dict(model.state_dict())
    model.to(torch.float64)
    assert model[0].weight.dtype == torch.float64
    assert [ask("tensor") for ask in views[1:]] == [GONE, GONE]


def test_a_state_dict_is_explored_for_as_long_as_its_model_lives(show):
    model = torch.nn.Linear(40, 40)
    torch.nn.init.constant_(model.weight, 7)
    ask = show(tv.view(model.state_dict()))
    assert digits(ask, "weight", [20, 21], [20, 21]) == ["7."]
    del model
    gc.collect()
    assert ask("tensor", "weight") == GONE


@pytest.mark.parametrize(
    "make",
    [
        lambda base: base[3:, 5:].T,
        lambda base: base.bfloat16(),
        lambda base: (base * 1j).conj(),
        lambda base: base[7].expand(50, 50),
        lambda base: torch.inference_mode()(base.clone)(),
        lambda base: base.requires_grad_() * 2,
    ],
    ids=["strided", "bfloat16", "conjugate", "broadcast", "inference", "autograd"],
)
def test_a_reopened_tensor_is_the_one_that_was_shown(show, make):
    tensor = make(torch.arange(2500.0).reshape(50, 50))
    view = tv.view(tensor)
    assert show(view)("tensor")["result"] == view._payload()["content"]


def test_a_reopened_parameter_has_its_gradient(show):
    weight = torch.nn.Parameter(torch.ones(50, 50))
    weight.grad = torch.full((50, 50), torch.nan)
    view = tv.view(weight)
    assert show(view)("tensor")["result"] == view._payload()["content"]


def test_a_freed_storage_is_left_freed(show):
    tensor = torch.ones(50, 50)
    ask = show(tv.view(tensor))
    tensor.untyped_storage().resize_(0)
    assert ask("tensor") == CHANGED
    assert tensor.untyped_storage().nbytes() == 0


@pytest.mark.parametrize("make", [np.ones, torch.ones])
def test_a_temporary_operand_is_explored_from_a_copy(show, make):
    kept = make((50, 50))
    ask = show(tv.compare(kept * 3, kept))
    assert digits(ask, "actual", [9, 10], [9, 10]) == ["3."]
    assert digits(ask, "expected", [9, 10], [9, 10]) == ["1."]
    del kept
    assert ask("tensor", "expected") == GONE


def test_a_copy_keeps_no_autograd_graph(show):
    saved = torch.ones(50, 50, requires_grad=True) * 2
    storage = weakref.ref(saved.untyped_storage())
    ask = show(tv.view(saved * saved))
    del saved
    assert storage() is None
    assert digits(ask, "", [0, 1], [0, 1]) == ["4."]


def test_copies_keep_to_their_budgets(show, monkeypatch):
    monkeypatch.setattr(copies, "MOST_BYTES_PER_CALL", 20_000)
    monkeypatch.setattr(copies, "MOST_BYTES_IN_ALL", 40_000)
    too_large = show(tv.view(np.ones((50, 51))))
    assert too_large("tensor") == GONE
    oldest, *newer = [show(tv.view(np.ones((50, 50)))) for _ in range(3)]
    assert oldest("tensor") == GONE
    assert all("result" in ask("tensor") for ask in newer)


@pytest.mark.parametrize("most_checked", [held._MOST_CHECKED, 0], ids=["in full", "sampled"])
@pytest.mark.parametrize(
    "change",
    [
        lambda values: values.data[1].zero_(),
        lambda values: np.nan_to_num(values.numpy(), copy=False),
        lambda values: values.data.clamp_(max=5),
    ],
    ids=["digits on show", "a NaN", "the maximum"],
)
def test_a_write_that_nothing_counts_is_noticed(show, monkeypatch, most_checked, change):
    monkeypatch.setattr(held, "_MOST_CHECKED", most_checked)
    values = torch.ones(300, 300)
    values[101, 103], values[201, 203] = torch.nan, 9
    ask = show(tv.view(values))
    assert "result" in ask("tensor")
    change(values)
    assert ask("tensor") == CHANGED


def test_any_write_to_a_modest_array_is_noticed(show):
    values = np.ones((1000, 1000))
    ask = show(tv.view(values))
    values[517, 333] = 2
    assert ask("tensor") == CHANGED


def test_a_slice_is_explored_in_its_own_indices_and_names(show):
    cube = np.arange(24_000).reshape(4, 60, 100)
    panel = tv.controls(cube, axis_names="head query key")
    panel._slice.value = "2, 10:"
    ask = show(panel.view)
    assert digits(ask, "", [0, 1], [5, 6]) == [str(cube[2, 10, 5])]
    assert ask("tensor")["result"]["names"] == ["query", "key"]
    cube[2, 30, 30] = 0
    assert ask("tensor") == CHANGED


def test_a_value_on_demand_is_fetched_only_when_asked_for(show):
    values = {"kept": np.arange(3)}
    on_demand = handles.OnDemand(lambda: values.pop("kept", None))
    token = handles.TensorHandles({"k": on_demand}, tv.Options()).register(tv.Options())
    assert values
    request = {"ask": "place", "key": "k", "window": [[0, 3]], **token}
    assert answer(request)["result"]["digits"]["cells"] == ["0", "1", "2"]
    assert answer(request) == GONE

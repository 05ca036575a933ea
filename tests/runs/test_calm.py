"""A probe raises no false alarm, and leaves everything as one plain call would."""

import copy
import gc
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import jupyter_tensorview as tv
from jupyter_tensorview.runs.probe.nonfinite import NonFiniteTracker

from .lines import headline

NAN, INF = float("nan"), float("inf")
UPPER = torch.ones(4, 4, dtype=torch.bool).triu(1)


@pytest.fixture
def nan_garbage():
    """In this mode `empty` fills its memory with NaN."""
    torch._C._set_deterministic_algorithms(True)
    yield
    torch._C._set_deterministic_algorithms(False)


def is_calm(result):
    return (result.first_nan, result.first_inf, result.error) == (None, None, None)


def by_rows(x):
    out = torch.empty_like(x)
    for row in range(len(x)):
        out[row] = x[row] * 2
    return out + 1


def by_indices(x):
    out = x.new_empty(x.shape)
    out[torch.tensor([0, 1])] = x[:2]
    out[torch.tensor([2, 3])] = x[2:]
    return out.exp()


def half_used(x):
    out = torch.empty(8, 4)
    out[:4].copy_(x)
    return out.clone()[:4].sum()


@pytest.mark.parametrize(
    "function",
    [
        by_rows,
        by_indices,
        half_used,
        lambda x: torch.empty(4).normal_() + torch.empty(4).uniform_().bernoulli_(),
        lambda x: torch.mm(x, x, out=torch.empty(4, 4)),
        lambda x: torch.addmm(torch.empty(4, 4), x, x, beta=0),
        lambda x: torch.zeros_like(torch.empty(4)),
        lambda x: x.clone().resize_(64).zero_(),
        lambda x: F.dropout(x),
        lambda x: torch.empty(4),
    ],
)
def test_uninitialised_memory_is_no_fault(function, nan_garbage):
    assert is_calm(tv.probe(function, torch.ones(4, 4)))


def test_uninitialised_memory_that_is_computed_into_the_output_is_one(nan_garbage):
    result = tv.probe(lambda x: x + torch.empty(2), torch.ones(2))
    assert result.first_nan.op == "empty" and "read before it is written" in headline(result)


def test_a_stale_buffer_from_outside_is_no_fault_while_it_is_only_written():
    def update(cache, x):
        cache.index_copy_(0, torch.tensor([0]), x[:1])
        cache[1:2] = x[1:]
        return cache[:2] * 2

    assert is_calm(tv.probe(update, torch.full((4,), NAN), torch.ones(2)))


@pytest.mark.parametrize(
    "mask",
    [
        lambda x: x.masked_fill(UPPER, -INF),
        lambda x: x.clone().masked_fill_(UPPER, -INF),
        lambda x: x + torch.full((4, 4), -INF).triu(1),
        lambda x: torch.where(UPPER, -INF, x),
        lambda x: torch.where(UPPER, torch.tensor(-INF), x),
        lambda x: x + nn.Transformer.generate_square_subsequent_mask(4),
        lambda x: (x - 99).half() + UPPER.half() * torch.finfo(torch.half).min,
    ],
)
def test_a_mask_is_told_from_a_fault(mask):
    result = tv.probe(lambda x: mask(x).softmax(-1), torch.ones(4, 4))
    assert is_calm(result) and headline(result) == "No NaN, and no inf but a mask"
    leaked = tv.probe(mask, torch.ones(4, 4))
    assert leaked.first_inf is not None and "It reaches the output." in str(leaked)


def test_a_mask_may_be_an_argument():
    mask = torch.zeros(4, 4).masked_fill(UPPER, -INF)
    assert is_calm(tv.probe(lambda x, m: (x + m).softmax(-1), torch.ones(4, 4), mask))


def padded_attention(x):
    keep = ~UPPER & torch.tensor([False, True, True, True])
    return F.scaled_dot_product_attention(*[x[None, None]] * 3, attn_mask=keep)


def ctc(x):
    return F.ctc_loss(x.log_softmax(-1), torch.tensor([1, 2]), torch.tensor(4), torch.tensor(2))


@pytest.mark.parametrize(
    "function",
    [
        padded_attention,
        ctc,
        lambda x: (x * 0).norm(),
        lambda x: (x * 0).std(),
        lambda x: F.normalize(x * 0),
        lambda x: torch.cdist(x, x),
        lambda x: (x * 0).prod(),
        lambda x: (x * 0).pow(x + 1),
        lambda x: x.logcumsumexp(0),
        lambda x: x.clamp(max=INF).norm(INF),
        lambda x: x.masked_fill(UPPER, -INF).logsumexp(-1),
        lambda x: F.cross_entropy(x, torch.tensor([0, 1, -100, 3])),
        lambda x: nn.LSTM(4, 4)(x)[0],
        lambda x: nn.TransformerEncoderLayer(4, 2, 8)(x, src_mask=UPPER),
        lambda x: torch.fft.rfft(x).abs(),
        lambda x: torch.sparse.mm(x.detach().to_sparse(), x),
    ],
)
def test_healthy_passes_both_ways(function):
    x = torch.linspace(0.1, 1, 16).view(4, 4).requires_grad_()
    assert is_calm(tv.probe(lambda x: function(x).sum(), x, backward=True))


def test_a_probe_does_what_one_call_does():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.ReLU(inplace=True))
    twin, x = copy.deepcopy(model), torch.randn(8, 4)
    state = torch.get_rng_state()
    expected, after = twin(x), torch.get_rng_state()
    torch.set_rng_state(state)
    result = tv.probe(model, x)
    assert torch.equal(result.output, expected) and torch.equal(torch.get_rng_state(), after)
    assert all(map(torch.equal, model.state_dict().values(), twin.state_dict().values()))
    result.output.sum().backward()
    expected.sum().backward()
    assert torch.equal(model[0].weight.grad, twin[0].weight.grad)


def test_fused_attention_stays_fused():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    x = torch.randn(2, 3, 8)
    with torch.no_grad():
        result = tv.probe(layer, x)
        assert torch.equal(result.output, layer(x)) and "_transformer_encoder_layer" in str(result)


def test_lazy_modules_and_meta_tensors():
    assert tv.probe(nn.LazyLinear(2), torch.ones(1, 3)).output.shape == (1, 2)
    result = tv.probe(torch.log, torch.ones(2, device="meta"))
    assert headline(result) == "No NaN or inf among the values that could be read"


def modes():
    return torch._C._len_torch_dispatch_stack(), torch._C._len_torch_function_stack()


def test_an_interrupt_passes_through_and_leaves_no_mode():
    def interrupted(x):
        assert modes() == (1, 1)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tv.probe(interrupted, torch.ones(1))
    assert modes() == (0, 0)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_what_is_raised_in_the_probe_itself_is_not_passed_off_as_the_calls(monkeypatch, error):
    def broken(*args):
        raise error

    monkeypatch.setattr(NonFiniteTracker, "on_op", broken)
    with pytest.raises(error):
        tv.probe(torch.log, torch.ones(1))
    assert modes() == (0, 0)


def test_no_tensor_is_kept_during_or_after_the_run():
    storages = []

    def chain(x):
        for _ in range(5):
            x = (x - 2).log()
            storages.append(weakref.ref(x.untyped_storage()))
        return sum(storage() is not None for storage in storages)

    x = torch.ones(4)
    storages.append(weakref.ref(x.untyped_storage()))
    gc.disable()
    try:
        result = tv.probe(chain, x)
        del x
        assert result.output == 2
        assert [storage() for storage in storages] == [None] * 6
    finally:
        gc.enable()


def test_the_public_surface():
    result = tv.probe(torch.log, torch.ones(1))
    public = [name for name in dir(result) if not name.startswith("_")]
    assert public == ["culprit", "error", "first_inf", "first_nan", "layers", "output", "save"]


def test_a_literal_nan_counts_once_it_is_used():
    def guarded(x):
        return torch.where(x < 0, NAN, x)

    assert is_calm(tv.probe(guarded, torch.ones(2)))
    assert is_calm(tv.probe(torch.logdet, torch.eye(2)))
    assert is_calm(tv.probe(lambda x: torch.full((2,), NAN).copy_(x), torch.ones(2)))
    assert tv.probe(guarded, -torch.ones(2)).first_nan.op == "where"
    assert tv.probe(lambda x: torch.full((2,), NAN), torch.ones(2)).first_nan.op == "full"

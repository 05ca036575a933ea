"""A model as a tree of its layers, a history as a table, and an optimizer under its names."""

import dataclasses
import json

import numpy as np
import pytest
import torch
from torch import nn

import jupyter_tensorview as tv

from .tables import paths

NAN = float("nan")


def filled(model, value=1.0):
    for parameter in model.parameters():
        nn.init.constant_(parameter, value)
    return model


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.fc = nn.LayerNorm(8), nn.Linear(8, 8, bias=False)


def stack(count=12):
    return nn.ModuleDict({"h": nn.ModuleList(filled(Block(), at) for at in range(count))})


def lines(obj, **options):
    return str(tv.view(obj, **options)).split("\n")


def labels(obj):
    return [line.split()[0] for line in lines(obj)[1:] if not line.startswith(("!", "layer "))]


def test_each_layer_has_its_class_its_settings_and_its_tensors():
    layers = nn.Linear(8, 6), nn.ReLU(), nn.Dropout(0.25), nn.Linear(6, 2, False), nn.Softmax(-1)
    assert lines(filled(nn.Sequential(*layers))) == [
        "Sequential: 66 parameters · 3 tensors · 264 B · all finite",
        "layer     shape   dtype    bytes  min  max  mean  std",
        "0         Linear(in_features=8, out_features=6, bias=True)",
        "  weight  (6, 8)  float32  192 B    1    1     1    0",
        "  bias    (6,)    float32   24 B    1    1     1    0",
        "1         ReLU",
        "2         Dropout(p=0.25, inplace=False)",
        "3         Linear(in_features=6, out_features=2, bias=False)",
        "  weight  (2, 6)  float32   48 B    1    1     1    0",
        "4         Softmax(dim=-1)",
    ]


def test_repeated_blocks_fold_and_their_statistics_are_of_all_of_them():
    shown = lines(stack())
    assert shown[3].split(maxsplit=1) == ["0–11", "12 × Block · 80 parameters each"]
    std = f"{np.arange(12).std():.3g}"
    assert shown[-1].split() == [
        "weight",
        "(8,",
        "8)",
        "float32",
        "256",
        "B",
        "0",
        "11",
        "5.5",
        std,
        "of",
        "all",
        "12",
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda block: block.requires_grad_(False),
        lambda block: block.half(),
        lambda block: setattr(block.norm, "eps", 0.5),
        lambda block: setattr(block, "fc", nn.Linear(8, 8)),
        lambda block: block.fc.weight.data[0].fill_(NAN),
        lambda block: setattr(block.fc.weight, "grad", torch.ones(8, 8)),
    ],
)
def test_a_block_that_differs_is_not_folded_with_the_others(change):
    model = stack()
    change(model.h[5])
    assert [label for label in labels(model) if label[0].isdigit()] == ["0–4", "5", "6–11"]


def test_the_tree_opens_at_a_nan_however_deep():
    model = nn.Sequential(*(nn.Sequential(stack(2), nn.Linear(8, at + 1)) for at in range(64)))
    model[33][0].h[1].fc.weight.data[2, 3] = NAN
    shown = lines(model)
    assert shown[1] == "! 33.0.h.1.fc.weight: 1 NaN at [2, 3]"
    assert sum(line.lstrip().startswith("weight") and "1 NaN" in line for line in shown) == 1
    assert len(json.dumps(tv.view(model)._repr_mimebundle_())) < 400_000


def test_a_model_too_large_to_visit_does_not_pass_a_part_for_its_size(monkeypatch):
    monkeypatch.setattr("jupyter_tensorview.collections.capture.ENTRIES", 60)
    shown = lines(stack(40))
    assert shown[0].startswith("ModuleDict: at least ") and "finite" not in shown[0]
    assert 1 <= sum("not examined" in line for line in shown[1:]) <= 3


def test_a_model_in_a_collection_keeps_its_layers():
    assert labels({"model": nn.Sequential(nn.Linear(8, 8), nn.GELU()), "step": 3}) == [
        *("model", "0", "weight", "bias", "1", "step")
    ]


def test_settings_stay_text_and_a_broken_repr_costs_only_itself():
    class Odd(nn.Identity):
        def extra_repr(self):
            return "<script>\x1b[31m"

    class Broken(nn.Sequential):
        def extra_repr(self):
            return self.never_set

    view = tv.view(Broken(nn.Linear(2, 2), Odd()))
    assert "repr raised AttributeError" in str(view) and "<script>\\x1b" in str(view)
    assert "<script>" not in view._repr_html_()


def history(count):
    return [{"step": at, "loss": torch.tensor(1 / (at + 1)), "lr": 1e-5} for at in range(count)]


def test_a_list_of_records_has_a_row_for_each():
    records = history(3)
    records[2]["val"] = {"accuracy": torch.tensor(0.75)}
    assert lines(records) == [
        "list: 3 records · all tensors finite",
        "record  step    loss          lr  val.accuracy",
        "[0]        0  1.0000  1.0000e-05",
        "[1]        1  0.5000  1.0000e-05",
        "[2]        2  0.3333  1.0000e-05        0.7500",
    ]


def test_a_long_history_keeps_its_ends_and_its_first_nan():
    records = history(200)
    records[100]["loss"] = torch.tensor(NAN)
    shown = lines({"history": records, "weight": torch.ones(2)})
    assert shown[1] == "! history[100].loss: 1 NaN"
    steps = [int(line.split()[1]) for line in shown if line.startswith("  history[")]
    assert steps == [0, 1, 2, 3, 4, 100, 195, 196, 197, 198, 199]


def test_a_field_that_a_record_keeps_out_of_its_repr_is_nowhere_in_the_output():
    @dataclasses.dataclass
    class Step:
        loss: object
        salary: float = dataclasses.field(default=1234.5, repr=False)

    assert "1234" not in json.dumps(tv.view([Step(np.array(0.5))] * 3)._repr_mimebundle_())


def test_a_list_of_weights_and_biases_is_not_taken_for_records():
    layers = [{"w": np.ones((9, 9)), "b": np.ones(9)} for _ in range(3)]
    assert "record" not in str(tv.view(layers))


def stepped(model, parameters):
    optimizer = torch.optim.Adam(parameters)
    model.head.bias.grad = torch.tensor([NAN, 1.0])
    optimizer.step()
    return optimizer


def network():
    return nn.ModuleDict({"body": nn.Linear(2, 2), "head": nn.Linear(2, 2)})


def test_an_optimizer_goes_by_the_names_in_its_model():
    model = network()
    optimizer = stepped(model, model.head.parameters())
    wrapper = nn.DataParallel(model)
    for shown in (optimizer, optimizer.state_dict()):
        assert lines(shown)[1] == "! state.head.bias.exp_avg: 1 NaN at [0]"
    assert "param_groups[0].params.head.weight" in paths(optimizer)
    assert wrapper.module is model


def test_a_saved_optimizer_goes_by_the_names_that_it_was_given(tmp_path):
    model = network()
    torch.save(stepped(model, model.named_parameters()).state_dict(), tmp_path / "optimizer.pt")
    saved = torch.load(tmp_path / "optimizer.pt")
    assert lines(saved)[1] == "! state.head.bias.exp_avg: 1 NaN at [0]"
    del saved["param_groups"][0]["param_names"]
    assert lines(saved)[1] == "! state[3].exp_avg: 1 NaN at [0]"


def test_a_name_that_two_parameters_have_is_not_used():
    one, other = network(), network()
    optimizer = stepped(other, [*one.parameters(), *other.parameters()])
    assert lines(optimizer)[1] == "! state[7].exp_avg: 1 NaN at [0]"

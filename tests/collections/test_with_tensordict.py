import pytest
import tensordict
import torch

import jupyter_tensorview as tv

from ..notebook.conftest import bare_shell, shell  # noqa: F401 - fixtures
from .tables import paths, table, values


@tensordict.tensorclass
class Step:
    reward: torch.Tensor
    name: str


def batch():
    entries = {"obs": torch.ones(3, 2), "next": {"reward": torch.zeros(3)}, "task": "walk"}
    return tensordict.TensorDict(entries, batch_size=[3])


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (batch, ["obs", "next.reward", "task"]),
        (lambda: tensordict.lazy_stack([batch().select("obs")] * 2), ["[0].obs", "[1].obs"]),
        (lambda: {"step": Step(torch.ones(2), "a", batch_size=[2])}, ["step.reward", "step.name"]),
    ],
)
def test_paths(build, expected):
    assert paths(build()) == expected


def test_it_shows_unasked_with_its_batch_size_and_its_nan():
    shown = batch()
    shown["next", "reward"][1] = float("nan")
    assert table(shown, explicit=False).problem_count == 1
    assert values(shown) == {"task": "'walk'"}
    assert "batch_size=[3]" in tv.view(shown)._repr_html_()
    assert str(tv.view(shown)).split("\n")[1] == "! next.reward: 1 NaN at [1]"


def test_it_is_ours_at_the_end_of_a_cell_although_it_has_html_of_its_own(shell):  # noqa: F811
    for shown in (batch(), Step(torch.ones(2), "a", batch_size=[2])):
        data, _ = shell.display_formatter.format(shown)
        assert data["text/html"] == tv.view(shown)._repr_html_()


def test_a_tall_column_is_folded_so_that_the_next_rows_stay_in_sight():
    shown = tensordict.TensorDict(reward=torch.arange(32.0)[:, None], done=torch.ones(32, 1))
    assert tv.view(shown)._repr_html_().count("<details>") == 2


def test_one_whose_values_are_elsewhere_is_not_called_finite():
    view = batch()._get_sub_tensordict(0)
    assert "not searched in full" in str(tv.view({"w": torch.ones(2), "view": view}))

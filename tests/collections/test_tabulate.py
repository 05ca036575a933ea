import numpy as np
import pytest
import torch

from jupyter_tensorview.collections.folding import total
from jupyter_tensorview.collections.snapshot import Gap, Row, RowGroup
from jupyter_tensorview.tensors.scan.passes import LIMITS

from .tables import table


def layers(count, size=2):
    names = [f"{part}.{kind}" for part in ("attn", "mlp", "norm") for kind in ("weight", "bias")]
    return {f"model.h.{n}.{name}": np.ones(size) for n in range(count) for name in names}


def test_dotted_keys_fold_by_layer():
    found = table({"model.embed": np.ones(2), **layers(3), "head": np.ones(2)})
    assert [(type(entry), entry.path) for entry in found.entries] == [
        (Row, "model.embed"),
        (RowGroup, "model.h.0"),
        (RowGroup, "model.h.1"),
        (RowGroup, "model.h.2"),
        (Row, "head"),
    ]
    assert (found.entries[1].totals.tensors, found.entries[1].totals.nbytes) == (6, 96)


@pytest.mark.parametrize("seed", range(5))
def test_a_nan_anywhere_survives_the_cut_and_the_gaps_account_for_the_rest(seed):
    random = np.random.default_rng(seed)
    weights = layers(int(random.integers(30, 60)))
    planted = list(weights)[random.integers(len(weights))]
    weights[planted][1] = np.nan
    found = table(weights)
    rows = [line for line in found.lines if isinstance(line, Row)]
    cut = total(line.totals for line in found.lines if isinstance(line, Gap))
    assert len(found.lines) <= 106
    assert len(rows) + cut.tensors == found.totals.tensors == len(weights)
    assert [(row.path, row.analysis.statistics.nan.first) for row in found.problems] == [
        (planted, ((1,),))
    ]
    assert planted in [row.path for row in rows]
    assert (rows[0].path, rows[-1].path) == (next(iter(weights)), list(weights)[-1])


def test_nan_is_named_before_any_number_of_infinities():
    found = table([np.array([-np.inf]) for _ in range(200)] + [np.array([np.nan]), float("nan")])
    assert [line.path for line in found.problems[:3]] == ["[200]", "[201]", "[0]"]
    assert (found.problem_count, found.totals.with_nan, found.totals.with_inf) == (202, 2, 200)


def test_threshold_lists_more_rows():
    assert len(table(layers(40), threshold=500).lines) == 240


def test_a_shared_tensor_is_counted_once():
    weight = torch.ones(4, 4)
    found = table({"a": weight, "b": weight.detach(), "transposed": weight.T})
    assert [row.same_as for row in found.lines] == [None, "a", None]
    assert (found.totals.tensors, found.totals.shared, found.totals.nbytes) == (3, 1, 128)


def test_one_budget_covers_the_whole_collection(monkeypatch):
    monkeypatch.setitem(LIMITS, "memory", 250_000)
    arrays = [np.ones(100_000) for _ in range(4)] + [np.ones(10)]
    found = table(arrays)
    assert [row.analysis.statistics.exact for row in found.lines] == [
        True,
        True,
        False,
        False,
        True,
    ]
    assert found.totals.sampled == 2
    assert table(arrays, stats="exact").totals.sampled == 0


def test_stats_off_reads_no_statistics():
    assert table([np.ones(5000)], stats="off").lines[0].analysis is None


def test_the_end_of_a_list_too_long_to_visit_is_examined(monkeypatch):
    monkeypatch.setattr("jupyter_tensorview.collections.capture.ENTRIES", 500)
    losses = [np.zeros(1)] * 20_000 + [np.array([np.nan])]
    found = table(losses)
    assert found.problems[0].path == "[20000]"
    assert found.totals.tensors + found.totals.unvisited == 20_001
    assert found.totals.unvisited > 0


def test_a_gradient_is_scanned_and_left_alone():
    model = torch.nn.Linear(2, 1)
    model(torch.tensor([[1.0, float("nan")]])).sum().backward()
    gradient = model.weight.grad
    (problem,) = table(model).problems
    assert (problem.path, problem.analysis.statistics.nan_count) == ("weight", 0)
    assert problem.gradient_analysis.statistics.nan.first == ((0, 1),)
    assert model.weight.grad is gradient and gradient._version == 0


@pytest.mark.parametrize(
    ("tensors", "shown"),
    [
        ([np.ones((30, 30)), np.ones(3)], [900, 3]),
        ([np.ones((30, 30))] * 4, [900, 900, 36, 36]),
        ([np.ones((3, 3))] * 20, [9] * 20),
        ([np.ones((30, 30))] * 9 + [np.ones(())], [0] * 9 + [1]),
    ],
)
def test_digits_share_a_budget(tensors, shown):
    rows = table(tensors).lines
    assert [row.digits.excerpt.values.size if row.digits else 0 for row in rows] == shown

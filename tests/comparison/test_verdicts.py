"""A comparison says "match" only of what it read, and hides nothing that differs."""

import numpy as np
import pytest
import torch
import transformers

import jupyter_tensorview as tv
from jupyter_tensorview.comparison import items

from ..extension.payloads import content_of, text_of
from .test_norms import fact

pytest_plugins = ["pytester"]


def test_a_failed_comparison_is_false():
    assert tv.compare(np.ones(3), np.ones(3))
    assert not tv.compare(np.ones(3), np.zeros(3))
    assert not tv.compare(np.ones(3), np.ones(4))
    assert not tv.compare({"a": np.ones(3)}, {"a": np.ones(3), "b": np.ones(3)})
    assert not tv.compare(torch.empty(3, device="meta"), torch.empty(3, device="meta"))


def test_what_was_not_compared_is_not_said_to_match():
    result = tv.compare(*({"w": np.ones(2), "state": object()} for _ in range(2)))
    assert not result and fact(result, "not compared").startswith("state: the class object")
    assert str(result).startswith("incomplete: 1 of 2 entries matches, but 1 entry was not comp")


def cached(key):
    cache = transformers.DynamicCache()
    cache.update(torch.full((1, 2, 3, 4), key), torch.zeros(1, 2, 3, 4), 0)
    return {"logits": torch.ones(3), "cache": cache}


def test_the_tensors_in_a_cache_object_are_compared():
    assert tv.compare(cached(1.0), cached(2.0)).mismatched == 24
    assert str(tv.compare(cached(1.0), cached(1.0))).startswith("match")


def growing_error(count):
    expected = {f"e{n}": np.ones(4) for n in range(count)}
    return {k: v + (n >= 7) * n / 100 for n, (k, v) in enumerate(expected.items())}, expected


def test_the_first_entry_that_differs_is_listed_though_it_differs_least():
    result = tv.compare(*growing_error(300))
    assert fact(result, "first to differ") == "e7"
    assert "\ne7 " in str(result) and "\ne8 " not in str(result) and "\ne299 " in str(result)


def test_a_nan_on_one_side_of_two_collections_is_located():
    expected = {"a": np.ones((40, 40)), "b": np.ones(3)}
    actual = {"a": expected["a"].copy(), "b": np.ones(3) + 0.5}
    actual["a"][12, 34] = np.nan
    result = tv.compare(actual, expected)
    assert fact(result, "NaN only in actual") == "1 in a at [12, 34]"
    facts, pairs = (each["table"] for each in content_of(result)["blocks"][1]["above"])
    row = pairs["entries"][0]
    assert row["cells"][3:7] == ["1 (<0.1%)", "NaN", "NaN", "[12, 34]"]
    assert (row["key"], row["links"]) == ("a", [{"column": 6, "index": [12, 34]}])
    (said,) = (each for each in facts["entries"] if text_of(each["cells"][0]).startswith("NaN"))
    assert said["key"] == "a" and {"text": "[12, 34]", "index": [12, 34]} in said["cells"][1]


@pytest.mark.parametrize(
    "build",
    [
        lambda tensor: [tensor] * 1_000_001,
        lambda tensor: {"layers": [{"w": tensor, "b": tensor}] * 500_001},
        lambda tensor: {"w": tensor, "names": dict.fromkeys(range(1_000_000))},
        lambda tensor: [[[[[tensor] * 100] * 100] * 100] * 100],
    ],
)
def test_too_many_entries_are_refused_before_any_is_opened(build, monkeypatch):
    monkeypatch.setattr(items, "open_item", None)
    with pytest.raises(ValueError, match="more than 1,000,000 entries"):
        tv.compare(build(torch.ones(1)), {})


def test_a_long_list_of_numbers_is_one_entry():
    losses = [0.5] * 150_000
    assert tv.compare({"w": np.ones(1), "loss": losses}, {"w": np.ones(1), "loss": losses[:]})


def test_assert_close_passes_or_raises_the_whole_report():
    assert tv.assert_close({"a": torch.ones(2)}, {"a": [1, 1.05]}, rtol=0.1) is None
    actual, expected = growing_error(20)
    with pytest.raises(AssertionError) as raised:
        tv.assert_close(actual, expected)
    assert str(raised.value) == str(tv.compare(actual, expected))


def test_assert_close_takes_graphs():
    double, triple = (torch.fx.symbolic_trace(f) for f in (lambda x: x * 2, lambda x: x * 3))
    tv.assert_close(double, double)
    with pytest.raises(AssertionError, match=r"x \* 3"):
        tv.assert_close(double, triple)


def test_under_pytest_the_failure_ends_in_the_users_test(pytester):
    pytester.makepyfile(
        "import jupyter_tensorview as tv\n"
        "def test_it(): tv.assert_close([[1.0, 2.5]], [[1.0, 2.0]])"
    )
    output = pytester.runpytest_inprocess("-p", "no:cacheprovider").stdout
    output.fnmatch_lines(
        ["E * AssertionError: mismatch: 1 of 2 values differs (50%)", "E *0, 1* 2.5 * 2.0 *"]
    )
    output.no_fnmatch_line("*compare.py*")


def test_a_tensor_outside_the_state_dict_is_compared_only_if_both_sides_have_it():
    model = torch.nn.Linear(2, 2)
    model.cache = torch.ones(3)
    result = tv.compare(model, model.state_dict())
    assert result and fact(result, "left out") == "cache (on one side only, and not a weight)"
    assert tv.compare(model, {**model.state_dict(), "cache": torch.zeros(3)}).mismatched == 3


def test_a_record_counts_once():
    records = np.zeros(3, "f4,f4")
    assert tv.compare({"r": records}, {"r": np.ones_like(records)}).mismatched == 3

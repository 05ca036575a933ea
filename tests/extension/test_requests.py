import gc
import subprocess
import sys
import weakref

import dask.array
import numpy as np
import pytest
import torch

import jupyter_tensorview as tv
from jupyter_tensorview.notebook import search
from jupyter_tensorview.notebook.requests import answer
from jupyter_tensorview.tensors.live import handles, held

from .payloads import checked, plane_of, text_of


@pytest.fixture
def cube():
    values = np.arange(4 * 300 * 500, dtype=np.float32).reshape(4, 300, 500)
    values[1, 20, 30] = values[3, 299, 0] = np.nan
    values[2, 5, 5] = -np.inf
    return values


def test_a_window_has_the_exact_digits(show, cube):
    ask = show(tv.view(cube))
    digits = ask("place", window=[[1, 2], [20, 21], [29, 32]])["result"]["digits"]
    assert checked(digits, "tensor.json#/definitions/digits")["cells"] == [
        "160029.",
        "nan",
        "160031.",
    ]


def test_a_map_is_bounded_and_may_be_transposed(show, cube):
    ask = show(tv.view(cube))
    picture = ask("place", view=[[1, 2], [0, 300], [0, 500]], axes=[2, 1])["result"]["map"]
    assert (checked(picture, "picture.json")["rows"], picture["steps"]) == (2, [1, 3, 4])
    assert np.argwhere(plane_of(picture, "flags").reshape(125, 100)).tolist() == [[7, 6]]


@pytest.mark.parametrize("order", "CF")
def test_the_next_nan_is_row_major_and_wraps_round(show, cube, order):
    values = np.asarray(cube, order=order)
    ask, at, visited = show(tv.view(values)), [0, 0, 0], []
    for _ in range(3):
        at = ask("find", what="NaN", after=at)["result"]["index"]
        visited.append(at)
    assert visited == [[1, 20, 30], [3, 299, 0], [1, 20, 30]]


@pytest.mark.parametrize(
    ("fields", "index"),
    [
        ({"what": "inf"}, [2, 5, 5]),
        ({"what": "min"}, [0, 0, 0]),
        ({"what": "max"}, [3, 299, 499]),
        ({"what": "striking", "within": [[1, 2], [18, 24], [28, 35]]}, [1, 20, 30]),
        ({"what": "striking", "within": [[0, 1], [18, 24], [28, 35]]}, [0, 23, 34]),
    ],
)
def test_a_search(show, cube, fields, index):
    assert show(tv.view(cube))("find", **fields) == {"result": {"index": index, "exact": True}}


def test_a_masked_nan_is_not_found(show):
    values = np.ma.masked_invalid([1.0, np.nan])
    assert show(tv.view(values))("find", what="NaN")["result"] == {"index": None, "exact": True}


def test_a_search_of_a_huge_tensor_gives_up_and_says_so(show, monkeypatch):
    monkeypatch.setattr(search, "REACH", 2**20)
    values = np.broadcast_to(np.float32(1), (10**7, 10**7))
    assert show(tv.view(values))("find", what="NaN")["result"] == {"index": None, "exact": False}


def test_the_worst_error_of_a_block(show, cube):
    other = cube.copy()
    other[0, 7, 9] += 5
    ask = show(tv.compare(cube, other))
    found = ask(
        "find", "actual", what="error", against="expected", within=[[0, 1], [4, 9], [5, 20]]
    )
    assert found["result"]["index"] == [0, 7, 9]


@pytest.mark.parametrize(
    ("text", "block"),
    [
        ("x[1, -1, 30]", [[1, 2], [299, 300], [30, 31]]),
        ("0, :, 10:20", [[0, 1], [0, 300], [10, 20]]),
    ],
)
def test_a_typed_index_or_slice_is_located(show, cube, text, block):
    assert show(tv.view(cube))("locate", text=text) == {"result": {"block": block}}


def test_a_pair_of_two_collections_is_compared_in_full(show, cube):
    ask = show(tv.compare({"w": cube + 1, "b": cube[0] + 1}, {"w": cube, "b": cube[0]}))
    pair = {"key": "actual:b", "against": "expected:b"}
    strict = checked(ask("comparison", **pair, rtol=0, atol=0.5)["result"], "report.json")
    assert "150,000 of 150,000" in text_of(strict["blocks"][0]["blocks"][0]["line"])
    loose = ask("comparison", **pair, rtol=0, atol=2)["result"]
    assert "mismatch" not in text_of(loose["blocks"][0]["blocks"][0]["line"])
    assert ask("comparison", **pair, atol=-1)["error"].startswith("atol: expected a finite")


def test_a_raised_threshold_gives_every_digit(show):
    values = np.arange(2000)
    tensor = show(tv.view(values))("tensor", threshold=2000)["result"]
    assert checked(tensor, "tensor.json")["excerpt"]["digits"]["cells"] == list(map(str, values))


def test_a_row_opens_by_its_path(show, cube):
    tensor = show(tv.view({"layer": {"w": cube}, "b": cube[0]}))("tensor", "layer.w")["result"]
    assert checked(tensor, "tensor.json")["picture"]["shape"] == [4, 300, 500]


@pytest.mark.parametrize(
    ("ask", "fields", "error"),
    [
        ("eval", {}, "ask: expected one of"),
        ("place", {"window": [[0, 4], [0, 300], [0, 500]]}, "window: more than 1,024 values"),
        ("place", {"window": [[0, 1], [0, 1], [499, 501]]}, "window: not a block of shape"),
        ("place", {"window": [[0, 1], [0, 1], [-1, 1]]}, "window: expected whole numbers"),
        ("place", {"window": [[0, 1], [0, 1], [0, 1.5]]}, "window: expected whole numbers"),
        ("place", {"window": "everything"}, "window: not a block of shape"),
        ("place", {"view": [[0, 1]] * 3, "axes": [1, 1]}, "axes: expected one or two"),
        ("place", {"view": [[0, 1]] * 3, "axes": [3]}, "axes: expected one or two"),
        ("find", {"what": "NaN", "after": [4, 0, 0]}, "after: not an index in shape"),
        ("find", {"what": ["NaN"]}, "what: expected a string"),
        ("locate", {"text": "print(1)"}, "slice: 'print(1)' is not an index"),
        ("locate", {"text": "0, 300"}, "slice: index 300 is outside axis 1"),
        ("locate", {"text": "0, 5:5"}, "slice: it selects no value"),
        ("locate", {"text": "::2"}, "slice: the map shows neighbours"),
        ("tensor", {"threshold": 10**6}, "At most 20,000 values"),
        ("tensor", {"threshold": "all"}, "threshold: expected whole numbers"),
    ],
)
def test_a_wrong_request_is_refused_by_name(show, cube, ask, fields, error):
    reply = show(tv.view(cube))(ask, **fields)
    assert reply["error"].startswith(error)
    assert not reply["final"]


def test_a_request_that_is_no_object_is_refused():
    assert answer([1]) == {"error": "ask: expected a string", "final": False}


def test_a_lazy_array_is_never_computed(show):
    computed = []
    lazy = dask.array.ones((50, 50)).map_blocks(
        lambda block: computed.append(1) or block, meta=np.ones((0, 0))
    )
    ask = show(tv.view(lazy, stats="exact"))
    computed.clear()
    assert (
        ask("place", window=[[0, 1], [0, 1]])["error"] == "Exploring a lazy array would compute it."
    )
    assert "excerpt" not in ask("tensor")["result"]
    assert not computed


@pytest.mark.parametrize("make", [np.ones, torch.ones])
def test_a_tensor_is_held_weakly(show, make):
    values = make((50, 50))
    ask, reference = show(tv.view(values)), weakref.ref(values)
    del values
    gc.collect()
    assert reference() is None
    assert ask("tensor") == {"error": handles._GONE, "final": True}


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (torch.ones, lambda values: values[17, 31].zero_()),
        (torch.ones, lambda values: values.data.mul_(2)),
        (torch.ones, lambda values: values.untyped_storage().resize_(0)),
        (np.ones, lambda values: values.fill(2)),
    ],
    ids=["one torch value", "through .data", "freed storage", "numpy"],
)
def test_a_changed_tensor_is_not_explored(show, make, change):
    values = make((50, 50))
    ask = show(tv.view(values))
    assert "result" in ask("tensor")
    change(values)
    assert ask("tensor") == {"error": held._CHANGED, "final": True}


def test_the_token_of_another_kernel_means_a_restart():
    reply = answer({"ask": "tensor", "key": "", "token": "0123456789abcdef-0"})
    assert reply == {"error": handles._RESTARTED, "final": True}


def test_only_the_latest_handles_are_kept(show, monkeypatch, cube):
    monkeypatch.setattr(handles, "_MOST_OUTPUTS", 2)
    first, _, last = (show(tv.view(cube, stats="off")) for _ in range(3))
    assert first("tensor")["error"] == handles._FORGOTTEN
    assert "result" in last("tensor")


def test_outside_a_kernel_no_reference_is_taken():
    script = """
import weakref, numpy as np
from IPython.terminal.interactiveshell import TerminalInteractiveShell
from jupyter_tensorview import view
from jupyter_tensorview.notebook import comm
shell = TerminalInteractiveShell.instance()
comm.register(shell)
values = np.ones(3)
shown = view(values)
assert isinstance(shown._repr_mimebundle_(), dict) and not weakref.getweakrefcount(values)
comm.unregister(shell)
"""
    subprocess.run([sys.executable, "-c", script], check=True)

import asyncio
import sys
from threading import Thread

import numpy as np
import pytest

import jupyter_tensorview as tv


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"precision": -1}, "precision must be a whole number from 0 to 50, not -1"),
        ({"precision": 1.5}, "precision must be"),
        ({"precision": True}, "precision must be"),
        ({"threshold": float("nan")}, "threshold must be a whole number of at least 0, not nan"),
        ({"linewidth": 0}, "linewidth must be"),
        ({"sci_mode": "yes"}, "sci_mode must be True, False or None"),
        ({"trailer": None}, "trailer must be one of 'off', 'short', 'full', not None"),
        ({"axes": (1, 1)}, "two different ones"),
        ({"labels": ["a", "b"]}, "labels must be a mapping from axis to labels"),
        ({"image": "WHC"}, "image must be"),
    ],
)
def test_a_bad_value_is_named_and_changes_nothing(changes, message):
    with pytest.raises(ValueError, match=message):
        tv.set_options(edgeitems=1, **changes)
    assert tv.get_options() == tv.Options()


def test_an_unknown_option_is_named():
    with pytest.raises(TypeError, match="unknown option 'precison'; the options are precision,"):
        tv.view(np.ones(1), precison=2)


def test_values_as_people_give_them():
    with tv.options(threshold=1e4, precision=np.int64(2), image="nchw", axis_names="a, b") as now:
        assert now == tv.Options(threshold=10_000, precision=2, image="CHW", axis_names=("a", "b"))
    assert "..." not in str(tv.view(np.ones(2000), threshold=np.inf))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"axis_names": ["a"]}, r"shape \(2, 3\) needs 2 names, not 1"),
        ({"labels": {1: ["a"]}}, "axis 1 needs 3 labels, not 1"),
        ({"labels": {"time": ["a"]}}, "there is no axis 'time'"),
    ],
)
def test_names_and_labels_must_fit_the_shape(changes, message):
    with pytest.raises(ValueError, match=message):
        tv.view(np.ones((2, 3)), **changes)


def test_scopes_nest_over_the_defaults_and_end_on_an_error():
    tv.set_options(edgeitems=1)
    with pytest.raises(KeyError), tv.options(precision=1, trailer="off"), tv.options(precision=2):
        assert tv.get_options() == tv.Options(precision=2, edgeitems=1, trailer="off")
        raise KeyError
    assert tv.get_options() == tv.Options(edgeitems=1)


def test_a_scope_belongs_to_its_thread_or_task():
    async def scoped(precision):
        with tv.options(precision=precision):
            await asyncio.sleep(0)
            seen[precision] = tv.get_options().precision

    async def both():
        await asyncio.gather(scoped(1), scoped(2))

    def elsewhere():
        seen["thread"] = tv.get_options().precision
        asyncio.run(both())

    seen = {}
    with tv.options(precision=9):
        thread = Thread(target=elsewhere)
        thread.start()
        thread.join()
    assert seen == {"thread": None, 1: 1, 2: 2}


def test_numbers_beyond_floats_and_numpy_booleans_are_understood():
    tv.set_options(threshold=10**400, image=np.True_)
    assert tv.get_options() == tv.Options(threshold=sys.maxsize, image=True)

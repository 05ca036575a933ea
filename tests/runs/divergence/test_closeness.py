"""What rounding explains of the difference between two arrays, and what it never does."""

import numpy as np
import pytest

from jupyter_tensorview.runs.divergence.closeness import (
    AcceptedError,
    ceiling_of,
    flaw_text,
    judge_closeness,
)

RANDOM = np.random.default_rng(0)
EXACT, NOISE = RANDOM.standard_normal((2, 512, 64))
ROUNDED = EXACT + 0.005 * NOISE
BFLOAT16 = ceiling_of("bfloat16")


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


def flaw(actual, expected=EXACT, ceiling=BFLOAT16, **accepted):
    return judge_closeness(actual, expected, ceiling, AcceptedError(**accepted)).flaw


def test_rounding_explains_an_error_up_to_its_ceiling():
    assert judge_closeness(ROUNDED, EXACT, BFLOAT16).error == pytest.approx(0.005, rel=0.02)
    assert flaw(EXACT + 0.055 * NOISE) is None and flaw(EXACT + 0.07 * NOISE) == "beyond"
    assert flaw(EXACT * (1 + 5e-5), ceiling=ceiling_of("float32")) == "beyond"
    assert flaw(EXACT + 0.07 * NOISE, relative=0.08) is None
    assert flaw(EXACT + 0.07 * NOISE, absolute=0.08) is None


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_nan_and_inf_must_be_the_same(value):
    assert flaw(changed(ROUNDED, (3, 4), value), relative=1e9) == "nonfinite"
    assert flaw(changed(ROUNDED, (3, 4), -3e38), changed(EXACT, (3, 4), value)) == "nonfinite"
    assert flaw(changed(ROUNDED, (3, 4), value), changed(EXACT, (3, 4), value)) is None


def test_one_element_far_out_is_found_but_a_sensitive_token_passes():
    lone = judge_closeness(changed(ROUNDED, (7, 3), EXACT[7, 3] + 0.2), EXACT, BFLOAT16)
    assert (lone.flaw, lone.index) == ("outlier", (7, 3))
    assert flaw(changed(ROUNDED, 7, EXACT[7] + 0.1 * NOISE[0])) is None
    assert flaw(changed(ROUNDED, 7, 0)) == "outlier"


@pytest.mark.parametrize("mask", [-1e4, -1e9, -3.4028234663852886e38])
def test_a_mask_hides_no_error(mask):
    def masked(array):
        return changed(array, (slice(None), slice(4, None)), mask)

    assert flaw(masked(ROUNDED), masked(EXACT)) is None
    assert flaw(masked(EXACT * 1.1), masked(EXACT)) == "beyond"
    assert flaw(changed(masked(EXACT), (0, 9), 0), masked(EXACT))


def test_a_huge_channel_hides_no_error_in_the_others():
    column = (slice(None), 0)
    assert flaw(changed(NOISE, column, 500), changed(EXACT, column, 500)) == "typical"


@pytest.mark.parametrize("scale", [1e-200, 1e200, -1e12])
def test_any_magnitude_is_judged_alike(scale):
    assert flaw(ROUNDED * scale, EXACT * scale) is None
    assert flaw(abs(EXACT) * scale * 2, abs(EXACT) * scale) == "beyond"


def test_each_flaw_is_put_in_words():
    pairs = [
        (changed(EXACT, (1, 2), np.nan), changed(EXACT, (1, 2), 0.5)),
        (np.array([1, 2]), np.array([1, 3])),
        (np.array(1.5), np.array(1.0)),
    ]
    assert [flaw_text(judge_closeness(*pair, BFLOAT16), *pair) for pair in pairs] == [
        "has nan at [1, 2], where 0.5 is expected",
        "differs in 50% of its values: it has 2 at [1], where 3 is expected",
        "is 50% off",
    ]


def test_a_large_channel_and_a_gradient_may_have_larger_errors():
    scales = changed(np.ones(64), 5, 200)
    assert (
        flaw(
            changed(EXACT, (slice(None), 5), ROUNDED[:, 5] + 0.1 * NOISE[:, 5]) * scales,
            EXACT * scales,
            ceiling=0.11,
        )
        is None
    )
    lone = changed(ROUNDED, (7, 3), EXACT[7, 3] + 0.7)
    assert flaw(lone) and judge_closeness(lone, EXACT, BFLOAT16, is_gradient=True)


def test_a_large_value_that_is_no_mask_has_its_error():
    assert judge_closeness(np.array(20_200.0), np.array(20_000.0), BFLOAT16).error == 0.01

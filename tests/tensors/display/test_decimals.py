"""The array formatter against Python's own, above all where rounding is close."""

import numpy as np
import pytest

from jupyter_tensorview.tensors.display.decimals import decimals


def awkward_numbers(precision):
    random = np.random.default_rng(precision)
    spread = random.standard_normal(600) * 10.0 ** random.integers(-6, 7, 600)
    ties = (random.integers(0, 10 ** (precision + 1), 200) + 0.5) / 10**precision
    powers = 10.0 ** np.array([*range(-12, 13), -101, -100, -99, 99, 100, 101, 308])
    carries = powers * (1 - 0.5 * 10.0 ** -(precision + 1))
    close = np.concatenate([ties, ties * 1e-7, ties * 1e23, powers, carries, np.arange(64) / 64])
    near = [close, np.nextafter(close, 0), np.nextafter(close, np.inf), close * (1 + 1e-13)]
    sizes = np.concatenate([spread, spread.astype("f4"), *near, [np.nan, np.inf, 5e-324]])
    return np.concatenate([sizes, -sizes])


@pytest.mark.parametrize("notation", "ef")
@pytest.mark.parametrize("precision", range(12))
def test_every_cell_is_what_the_operator_writes(precision, notation):
    numbers = awkward_numbers(precision)
    for width in range(precision + 1, precision + 11):
        spec = f"%{width}.{precision}{notation}"
        assert decimals(numbers, width, precision, notation) == [spec % x for x in numbers.tolist()]

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices

from jupyter_tensorview.options import Options
from jupyter_tensorview.tensors.readers.registry import source_of
from jupyter_tensorview.tensors.slicing import parse_slice, sliced
from jupyter_tensorview.tensors.source import whole
from jupyter_tensorview.view import required_view

CUBE = np.arange(120).reshape(4, 5, 6)


@pytest.mark.parametrize(
    "text",
    ["-1, ..., 10:20", " [ -1,...,10 : 20, ] ", "x.grad[-1, …, 10:20]", "(−1，..., 1_0:+20:)"],
)
def test_a_slice_as_people_type_it(text):
    assert parse_slice(text) == np.s_[-1, ..., 10:20]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os')", "is not an index"),
        ("0 1", "'0 1' is not an index"),
        ("0,,1", "'' is not an index"),
        ("1.5", "'1.5' is not an index"),
        ("::0", "the step of '::0' is zero"),
        ("..., ...", "only once"),
        ("0, 0, 0, 0", r"4 indices are too many for shape \(4, 5, 6\)"),
        (":, -6", "index -6 is outside axis 1, of length 5"),
        ("4:9", "index 4 is outside axis 0, of length 4"),
        (":, -6:2", "index -6 is outside axis 1, of length 5"),
        ("1" * 5000, "longer than 500"),
    ],
)
def test_a_bad_slice_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        sliced(source_of(CUBE), parse_slice(text))


@settings(derandomize=True, deadline=None, database=None)
@given(basic_indices(CUBE.shape))
def test_a_sliced_source_reads_as_numpy_slices(index):
    source = sliced(source_of(CUBE), index if isinstance(index, tuple) else (index,))
    np.testing.assert_array_equal(source.read(whole(source.shape)), CUBE[index], strict=True)


def test_the_full_trailer_of_a_slice_describes_the_slice_and_not_the_whole():
    shown, part = required_view(CUBE, Options(trailer="full"), parse_slice("0, ::2")), CUBE[0, ::2]
    facts = f"bytes: {part.nbytes}, strides: {part.strides}"
    assert f"[ numpy {CUBE.dtype}{{3,6}}, {facts} ]" in str(shown).splitlines()
    assert facts.replace(", s", " · s") in shown._repr_html_()

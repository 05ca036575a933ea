from html.parser import HTMLParser

import numpy as np
import pytest
import torch

import jupyter_tensorview as tv


class Page(HTMLParser):
    """The tags of a display, its text, and its table rows as lists of cells."""

    def __init__(self, tensor, **options):
        super().__init__()
        self.tags, self.text, self.rows, self.styles, self._in_cell = [], "", [], {}, False
        self.html = tv.view(tensor, **options)._repr_html_()
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self._style, self._in_cell = dict(attributes).get("style"), tag in ("td", "th")
        if tag == "tr":
            self.rows.append([])
        elif self._in_cell:
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self._in_cell = False

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data
            self.styles[data] = self._style


def test_digits_labels_and_metadata():
    page = Page(torch.tensor([[1.5, -2], [0, 4]]))
    assert page.rows == [["", "0", "1"], ["0", "1.5000", "-2.0000"], ["1", "0.0000", "4.0000"]]
    assert page.text.endswith("4.0000torch.Tensor float32 (2, 2) cpu")


@pytest.mark.parametrize(
    ("trailer", "said"),
    [
        ("off", "1 NaN"),
        ("short", "numpy.ndarray float64 (2,) cpu 1 NaN"),
        (
            "full",
            "numpy.ndarray float64 (2,) cpu 1 NaN "
            "bytes: 16 · strides: (8,) · contiguous · owns its data",
        ),
    ],
)
def test_the_trailer_option_controls_the_one_line_of_metadata(trailer, said):
    assert Page(np.array([1, np.nan]), trailer=trailer).text == f"1.nan{said}"


def test_the_metadata_keeps_what_only_the_trailer_said():
    assert "big-endian" in Page(np.arange(3, dtype=">i4")).text


def test_a_short_vector_has_no_index_row():
    assert Page(np.array([1, 2, 3])).rows == [["1", "2", "3"]]


def test_shading_follows_sign_and_size_and_marks_what_is_not_finite():
    page = Page(np.array([4, 2, -4, 0, np.nan, np.inf]))
    assert page.styles["4."].endswith("rgba(230,140,20,0.3)")
    assert page.styles["2."].endswith("rgba(230,140,20,0.15)")
    assert page.styles["-4."].endswith("rgba(50,125,225,0.3)")
    assert "background" not in page.styles["0."]
    assert "bold" in page.styles["nan"]
    assert "bold" in page.styles["inf"]
    assert "1 NaN 1 inf" in page.text


def test_gaps_are_visible_and_labels_are_true_indices():
    assert Page(np.arange(100).reshape(10, 10), threshold=0, edgeitems=1, stats="off").rows == [
        ["", "0", "⋯", "9"],
        ["0", "0", "⋯", "9"],
        ["⋮", "⋮", "⋱", "⋮"],
        ["9", "90", "⋯", "99"],
    ]


def test_higher_ranks_are_slices():
    page = Page(np.arange(40).reshape(10, 2, 2), threshold=0, edgeitems=1, stats="off")
    assert "[0, :, :]" in page.text
    assert "[9, :, :]" in page.text
    assert "2 of 10 slices" in page.text
    assert page.rows[-1] == ["1", "38", "39"]


@pytest.mark.parametrize("shape", [(35,), (1, 35), (1, 1, 35)])
def test_a_long_vector_is_free_to_wrap_between_its_values(shape):
    page = Page(np.arange(90, 125).reshape(shape))
    assert not page.rows
    assert page.text.split(f"{shape} cpu")[1].split(" ") == [
        str(n).rjust(4, "\xa0") for n in range(90, 125)
    ]


def test_a_large_table_of_counts_is_aligned_text_with_every_value():
    counts = np.arange(900).reshape(30, 30)
    text = Page(counts).text.split("(30, 30) cpu")[1]
    heads, *rows = (line.split() for line in text.splitlines())
    assert heads == list(map(str, range(30)))
    assert rows == [list(map(str, [at, *row])) for at, row in enumerate(counts.tolist())]


def test_a_scalar_is_one_line():
    page = Page(torch.tensor(2.5))
    assert page.tags.count("div") == 2  # the frame and the line
    assert page.text.startswith("2.5000")


def test_close_values_get_the_digits_that_part_them():
    assert Page(torch.tensor([1.00001, 1.00002])).rows == [["1.00001", "1.00002"]]


def test_the_users_text_stays_text():
    mark = "<script>&amp;</table>"
    page = Page(np.array([(mark,)], [(mark, "U30")]), axis_names=[mark], labels={0: ["<img>"]})
    assert not {"script", "img"} & set(page.tags)
    assert page.rows == [["<img>"], [f"('{mark}',)"]]


@pytest.mark.parametrize("shape", [(), (0,), (3, 3), (100, 100), (3, 4, 50, 50)])
def test_html_is_deterministic_and_survives_the_sanitizer(shape):
    first, second = (Page(np.random.default_rng(0).normal(size=shape)) for _ in range(2))
    assert first.html == second.html
    assert not {"script", "style", "svg"} & set(first.tags)
    assert "var(" not in first.html

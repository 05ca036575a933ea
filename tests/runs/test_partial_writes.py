"""A small write to a large buffer costs a small read, and still hides nothing."""

import pytest
import torch

import jupyter_tensorview as tv
from jupyter_tensorview.runs.recording.torch import reader

from .lines import findings

ROWS, WIDTH = 40, 1000
WRITES = {
    "index": lambda buffer, n, row: buffer[0].__setitem__(n, row),
    "slice": lambda buffer, n, row: buffer[:, n : n + 1].copy_(row),
    "index_put_": lambda buffer, n, row: buffer.__setitem__((0, torch.tensor([n])), row),
    "index_copy_": lambda buffer, n, row: buffer.index_copy_(1, torch.tensor([n]), row[None, None]),
    "index_add_": lambda buffer, n, row: buffer.index_add_(-2, torch.tensor([n]), row[None, None]),
    "scatter_": lambda buffer, n, row: buffer.scatter_(
        1, torch.full((1, 1, WIDTH), n), row[None, None]
    ),
}


def filled(write, rows):
    buffer = torch.zeros(1, ROWS, WIDTH)
    for n in range(ROWS):
        write(buffer, n, rows[n].sqrt())
    return buffer.sum()


@pytest.mark.parametrize("how", WRITES)
def test_the_buffer_is_not_read_for_each_row(how, monkeypatch):
    sizes, read = [], reader._read_on_host
    monkeypatch.setattr(
        reader, "_read_on_host", lambda x, *rest: sizes.append(x.numel()) or read(x, *rest)
    )
    result = tv.probe(filled, WRITES[how], torch.ones(ROWS, WIDTH))
    assert findings(result) == "No NaN or inf" and result.output == ROWS * WIDTH
    assert sum(size == ROWS * WIDTH for size in sizes) <= 6


@pytest.mark.parametrize("how", WRITES)
def test_a_nan_in_one_row_is_followed_to_the_output(how):
    rows = torch.ones(ROWS, WIDTH)
    rows[17, 3] = -1
    result = tv.probe(filled, WRITES[how], rows)
    assert result.culprit.op == "sqrt" and "iteration 18 of 40" in findings(result)
    assert "It reaches the output." in findings(result)


def test_an_overflow_in_an_accumulating_write():
    def accumulate(row):
        totals = torch.zeros(ROWS, WIDTH, dtype=torch.half)
        for _ in range(4):
            totals.index_add_(0, torch.tensor([5]), row)
        return totals

    result = tv.probe(accumulate, torch.full((1, WIDTH), 3e4).half())
    assert result.culprit.op == "index_add_" and "iteration 3 of 4" in findings(result)
    assert "its inputs reach 60000" in findings(result)


def test_a_bad_index_is_refused_by_the_op_itself():
    buffer, index, row = torch.zeros(ROWS, WIDTH), torch.tensor([ROWS]), torch.ones(1, WIDTH)
    assert "index_copy_()" in str(tv.probe(buffer.index_copy_, 0, index, row).error)

"""What a probe shows, and that it stays bounded."""

import re

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv
from benchmarks.measure import bundle_bytes, bundle_of
from jupyter_tensorview.runs.probe import analysis, history
from jupyter_tensorview.view import PAYLOAD_TYPE

from .lines import headline, source


def centred_log(x):
    centred = x - x.mean()
    return centred.log()


def test_the_whole_text():
    first, second = (source(centred_log, text).rpartition(":")[2] for text in ("mean", ".log"))
    assert str(tv.probe(centred_log, torch.tensor([1.0, 3.0]))) == (
        f"First NaN: log at test_display.py:{second}; its input has 1 negative value, at [0]\n"
        "  return centred.log()\n"
        "  in  sub: float32{2}, tensor([-1.,  1.])\n"
        "  out log: float32{2}, tensor([nan, 0.])\n"
        "  It reaches the output.\n"
        "\n"
        "centred_log · torch, 3 ops\n"
        "op                                output      min … max  mean ± std\n"
        "x                                 float32{2}  1 … 3      2 ± 1\n"
        f"# test_display.py:{first}  centred = x - x.mean()\n"
        "mean = x.mean()                   float32{}   2\n"
        "sub = x - mean                    float32{2}  -1 … 1     0 ± 1\n"
        f"# test_display.py:{second}  return centred.log()\n"
        "log = torch.log(sub) ◀ First NaN  float32{2}  0          1 NaN\n"
        "return log                        float32{2}  0          1 NaN"
    )


def test_the_strip_shows_growth_toward_the_limit():
    def grow(x):
        for _ in range(9):
            x = x * 4
        return x - x

    text = str(tv.probe(grow, torch.ones(2, dtype=torch.float16)))
    assert "\n▂▃▄▅▅▆▇∞∞!\ngreatest magnitude along the run, log scale: ▁ 1, █ 65504" in text


def test_a_long_loop_is_summarised_and_still_searched():
    def countdown(x):
        for _ in range(600):
            x = x - 1
            root = x.sqrt()
        return root

    result = tv.probe(countdown, torch.tensor([400.0]))
    text = str(result)
    assert result.first_nan.op == "sqrt" and "tensor([-1.])" in text
    assert "… 777 ops left out: 389 sub, 388 sqrt" in text
    assert "1,200 ops" in text
    assert len(text.splitlines()) < 150


def test_the_search_goes_on_past_the_last_step_that_is_remembered(monkeypatch):
    monkeypatch.setattr(history, "MOST_OPS", 20)
    model = nn.Sequential(*(nn.Tanh() for _ in range(100)), nn.Threshold(9, torch.nan))
    model.extend(nn.Tanh() for _ in range(100))
    result = tv.probe(model, torch.ones(1))
    assert result.first_nan.module == "100"
    assert re.search(r"threshold.*◀ First NaN", str(result))
    assert "left out, which only tv.record keeps" in result._repr_html_()


def test_a_long_run_shows_progress_and_a_short_one_nothing(monkeypatch, capsys):
    tv.probe(torch.exp, torch.ones(1))
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(analysis, "SECONDS_BEFORE_PROGRESS", 0)
    tv.probe(torch.exp, torch.ones(1))
    assert "probing" in capsys.readouterr().err


class Wide(nn.Module):
    def forward(self, x):
        return torch.stack((x + 1).unbind()).tanh()  # <b>"&'</b> ééééééééééééééééééééééééééé <<<>>>


@pytest.mark.parametrize("shape", [(40, 2), (6, 6, 6, 6, 6, 6), (3, 8, 100, 100)])
def test_the_bundle_is_bounded_and_its_text_stays_text(shape):
    model = nn.Sequential()
    for number in range(60):
        model.add_module(f"<i>{'é' * 60}{number}", Wide())

    def run(x):
        hidden = torch.where(x > 0, torch.addcdiv(x, x, x * 0), model(x)).nan_to_num(0, 1, 1)
        return torch.addcdiv(hidden, hidden * 0, hidden * 0), hidden / 0

    bundle = bundle_of(tv.probe(run, torch.linspace(-1, 1, torch.Size(shape).numel()).view(shape)))
    assert bundle_bytes(bundle) < 512_000
    assert "<i>é" not in bundle["text/html"] and '<b>"' not in bundle["text/html"]
    assert bundle["text/plain"].startswith("First NaN: addcdiv")


@pytest.mark.jax_graphs
def test_a_function_that_runs_no_op():
    assert headline(tv.probe(lambda: 3)) == "No op of torch or jax ran"


def blocks_of(result):
    return result._repr_mimebundle_()[PAYLOAD_TYPE]["content"]["blocks"]


def test_a_mask_is_counted_and_raises_no_alarm():
    result = tv.probe(lambda x: x.masked_fill(x < 1, -torch.inf).softmax(-1), torch.arange(3.0))
    assert headline(result) == "No NaN, and no inf but a mask" and "1 -inf" in str(result)
    assert "'tone': 'inf'" not in str(blocks_of(result))


def test_the_strip_of_a_long_run_climbs_to_the_overflow():
    def grow(x):
        for _ in range(900):
            x = x * 1.02
        return x

    blocks = blocks_of(tv.probe(grow, torch.ones(2, dtype=torch.float16)))
    (strip,) = (block for block in blocks if block["type"] == "strip")
    heights = [bar["height"] for bar in strip["bars"] if bar["kind"] == "forward"]
    assert heights == sorted(heights) and heights[0] < 0.05 < 0.95 < heights[-1]
    assert (strip["top"], strip["bars"][-1]["kind"]) == ("65504 (float16 max)", "inf")
    assert strip["bars"][1]["query"] == "mul_15 ="


def test_a_compiled_result_that_differs_is_blamed_on_compilation():
    def scaling(graph, example_inputs):
        return lambda *args: [1.5 * each for each in graph(*args)]

    text = str(tv.probe(torch.compile(lambda x: x.exp(), backend=scaling), torch.ones(2)))
    assert "compilation makes the difference" in text and "tv.check.compiled" in text

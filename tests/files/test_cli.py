import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import jupyter_tensorview as tv
from jupyter_tensorview.cli import main
from jupyter_tensorview.document.table.widths import text_width

from .writers import weights, written


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command beside a.safetensors, an equal a.npz and another a.pt."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    written(tmp_path, "a.safetensors")
    written(tmp_path, "a.npz")
    written(tmp_path, "a.pt", {key: value * 1.01 for key, value in weights().items()})

    def run(*arguments):
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_show_prints_what_a_notebook_would(run):
    loaded = tv.load("a.safetensors")
    assert run("show", "a.safetensors") == (0, f"{loaded}\n", "")
    bias = tv.view(loaded["h.2.bias"], precision=2)
    assert run("show", "a.safetensors", "h.2.bias", "--precision", "2") == (0, f"{bias}\n", "")
    assert "2 tensors" in run("show", "a.safetensors", "h.2")[1]
    assert "{8}" in run("show", "a.safetensors", "h.2.weight", "--slice", "0, :8")[1]


def test_show_prints_an_entry_that_is_not_a_tensor(run):
    torch.save({"w": torch.ones(2), "epoch": 3}, "b.pt")
    assert run("show", "b.pt", "epoch") == (0, "3\n", "")


def test_diff_tells_by_its_status(run):
    report = tv.compare(tv.load("a.pt"), tv.load("a.safetensors"))
    assert run("diff", "a.pt", "a.safetensors") == (1, f"{report}\n", "")
    assert run("diff", "a.npz", "a.safetensors")[0] == 0
    assert run("diff", "a.pt", "a.safetensors", "--rtol", "2e-2")[0] == 0


@pytest.mark.parametrize("width", [30, 60, 80])
@pytest.mark.parametrize("command", ["show b.npz", "diff b.npz a.pt", "show a.npz h.2.weight"])
def test_the_text_fits_the_terminal(run, monkeypatch, command, width):
    np.savez("b.npz", **weights(), **{"层" * 25 + ".attention.output.weight": np.full(99, np.nan)})
    monkeypatch.setenv("COLUMNS", str(width))
    assert max(map(text_width, run(*command.split())[1].splitlines())) <= width


def test_a_narrow_table_keeps_its_rows_whole_and_says_what_it_left_out(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    np.savez("b.npz", **{f"h.{n}.weight": np.linspace(-1.25, 1.25, 4000) for n in range(9)})
    lines = run("show", "b.npz")[1].splitlines()
    assert lines[-11].split() == ["path", "shape", "dtype", "min", "max", "mean"]
    assert lines[-2].split() == ["h.8.weight", "(4000,)", "float64", "-1.25", "1.25", "0"]
    assert lines[-1] == "(no room for: bytes, std)"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("show nowhere.pt", "tensorview: nowhere.pt: No such file or directory\n"),
        ("show a.npz h.2.wieght", "a.npz has no entry 'h.2.wieght'; did you mean 'h.2.weight'"),
        ("diff a.npz objects.npy", "pass --trust"),
        ("diff a.npz a.npz --rtol -1", "rtol must be"),
        ("show a.npz --stats most", "stats must be one of"),
        ("show a.npz --html a.pt", "a.pt: It is not an HTML page"),
        ("show a.npz --html nowhere/a.html", "No such file or directory"),
        ("diff a.npz", "required: B"),
    ],
)
def test_an_error_is_a_message_and_status_2(run, command, message):
    np.save("objects.npy", np.array([None]))
    status, out, err = run(*command.split())
    assert (status, out) == (2, "") and message in err and "Traceback" not in err


def test_html_writes_a_page_and_keeps_the_status(run, tmp_path):
    verdict = run("diff", "a.pt", "a.npz")[1].splitlines(keepends=True)[0]
    assert run("diff", "a.pt", "a.npz", "--html", "diff.html") == (1, verdict, "")
    page = (tmp_path / "diff.html").read_text(encoding="utf-8")
    assert "<script" in page and "h.10.weight" in page


def test_as_a_process_on_an_ascii_terminal(run):
    command = [sys.executable, "-m", "jupyter_tensorview", "show", "a.npz"]
    ascii_only = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, capture_output=True, text=True, env=ascii_only)
    assert (done.returncode, done.stderr) == (0, "") and "h.10.weight" in done.stdout
    assert done.stdout.startswith("a.npz: 3 tensors | 4,656 values")


def test_the_version_and_advice_in_flags(run, monkeypatch):
    assert run("--version") == (0, f"tensorview {tv.__version__}\n", "")
    monkeypatch.setattr("jupyter_tensorview.files.stored.READ_WHOLE", 0)
    np.savez("b.npz", w=np.ones(10**6))
    assert "(--stats exact reads all)" in run("show", "b.npz")[1]


def test_diff_takes_two_saved_runs(run):
    x = torch.linspace(-1, 1, 64)
    tv.record(lambda x: x.exp().tanh() + 1, x).save("tanh.safetensors")
    tv.record(lambda x: x.exp().sigmoid() + 1, x).save("sigmoid.safetensors")
    assert run("diff", "tanh.safetensors", "tanh.safetensors")[0] == 0
    status, report, _ = run("diff", "sigmoid.safetensors", "tanh.safetensors")
    assert status == 1 and "sigmoid" in report.splitlines()[0]
    assert run("show", "tanh.safetensors", "output")[0] == 0
    assert run("diff", "tanh.safetensors", "a.npz")[0] == 2


def test_show_takes_a_listed_path_of_a_file_that_is_no_dict(run):
    torch.save([torch.ones(2), torch.arange(3)], "b.pt")
    assert "[0, 1, 2]" in run("show", "b.pt", "[1]")[1]
    assert "did you mean '[1]'" in run("show", "b.pt", "1")[2]


def test_diff_of_one_tensor_and_a_checkpoint_is_an_error(run):
    np.save("b.npy", np.ones(2))
    message = "tensorview: cannot compare b.npy, which is one tensor, with a.npz, which is not\n"
    assert run("diff", "a.npz", "b.npy") == (2, "", message)

import re
import sys

import numpy as np
import pytest
from IPython.core.completer import provisionalcompleter
from IPython.utils.capture import capture_output

import jupyter_tensorview as tv


def run(shell, cell):
    """The text of each output, then whatever went to stdout and stderr."""
    with capture_output() as captured:
        shell.run_cell(cell)
    texts = [output.data["text/plain"] for output in captured.outputs]
    printed = re.sub(r"Out\[\d+\]: \n?", "", captured.stdout)
    return "\n".join(filter(None, [*texts, printed, captured.stderr])).strip()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--precision 2 --trailer full", {"precision": 2, "trailer": "full"}),
        (
            "  --precision=2   --trailer 'FULL'  # as in the paper",
            {"precision": 2, "trailer": "full"},
        ),
        ("--scale LOG", {"scale": "log"}),
        ("--scale classes --scale auto", {}),
        ("—precision 2", {"precision": 2}),
        ("--edge-items 2 --line_width 60", {"edgeitems": 2, "linewidth": 60}),
        ("--threshold 1e4 --sci_mode False", {"threshold": 10_000, "sci_mode": False}),
        ("--threshold 10,000 --sci-mode true", {"threshold": 10_000, "sci_mode": True}),
        ("--axes -2, -1 --axis-names (a, b)", {"axes": (-2, -1), "axis_names": ("a", "b")}),
        ("--precision 2 --precision none --stats off", {"stats": "off"}),
    ],
)
def test_flags_change_the_defaults(shell, flags, expected):
    assert run(shell, f"%tensorview {flags}") == ""
    assert tv.get_options() == tv.Options(**expected)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("--precision 2 --colour red", "--colour"),
        (
            "--trailer full --precision many",
            "precision must be a whole number from 0 to 50, not 'many'",
        ),
        ("--precision -1", "not -1"),
        ("--trailer long", "'off', 'short', 'full', not 'long'"),
        ("--precision --trailer off", "--precision needs a value"),
        ("--precision 2 --slice 0", "--slice needs an expression"),
        ("--slice 0,a np.ones((2, 2))", "'a'"),
        ("--slice 5 np.ones(2)", "index 5 is outside axis 0"),
        ("--precision 2 np.ones(", "not an expression"),
        ("'text'", "cannot view a str"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(shell, line, named):
    said = run(shell, f"%tensorview {line}")
    assert said.startswith("UsageError: ")
    assert named in said
    assert "\n" not in said
    assert tv.get_options() == tv.Options()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-x", "array([-1, -2])"),
        ("-h", "array([-1, -2])"),
        ("-- --x", "array([1, 2])"),
        ("{'a b': x}['a b']", "array([1, 2])"),
        ("np.array(['$x', \"{x}  '\"])", "array(['$x', \"{x}  '\"], dtype='<U6')"),
        ("x[[0]]  # the first", "array([1])"),
        ("x;", "array([1, 2])"),
        ('--slice "::-1" x', "array([2, 1])"),
    ],
)
def test_expressions_reach_python_untouched(shell, expression, expected):
    shell.user_ns["x"] = shell.user_ns["h"] = np.array([1, 2])
    assert run(shell, f"%tensorview --trailer off {expression}").splitlines()[0] == expected
    assert tv.get_options() == tv.Options()


def test_an_expression_sees_local_variables(shell):
    cell = "def f(inner):\n    %tensorview --trailer off (lambda: inner)()\nf(np.arange(2))"
    assert run(shell, cell) == "array([0, 1])"


def test_cell_options_hold_for_that_cell(shell):
    cell = "%%tensorview --precision 1 --trailer off\ny = np.array([0.123])\ndisplay(y)\ny * 2"
    assert run(shell, cell) == "array([0.1])\narray([0.2])"
    assert run(shell, "y") == "array([0.123])\n[ numpy float64{1} ]"


@pytest.mark.parametrize(("last", "expected"), [("'é'; # quiet", ""), ("'é' # loud;", "'é'")])
def test_a_semicolon_silences_a_cell(shell, last, expected):
    assert run(shell, f"%%tensorview --precision 1\n{last}") == expected


def test_a_failing_cell_fails_and_restores_the_options(shell):
    result = shell.run_cell("%%tensorview --precision 1\n1 / 0")
    assert isinstance(result.error_in_exec, ZeroDivisionError)
    assert tv.get_options() == tv.Options()


def test_error_shows_the_last_exception(shell, monkeypatch):
    monkeypatch.setattr(sys, "last_value", None, raising=False)
    for _ in range(2):
        assert run(shell, "%tensorview --error").startswith("No cell has failed")
    run(shell, "def project(rows, weight):\n    return rows @ weight")
    run(shell, "project(np.ones((2, 3)), np.ones((4, 5)))")
    said = run(shell, "%tensorview --error")
    assert said == repr(tv.view(sys.last_value))
    assert "weight" in said
    assert "--error takes no expression" in run(shell, "%tensorview --error x")
    assert "misused magic" in run(shell, "%tensorview --error")


def test_off_and_on(shell):
    assert run(shell, "%tensorview off\nnp.arange(2)") == "array([0, 1])"
    assert run(shell, "%tensorview ON\nnp.arange(2)") == "array([0, 1])\n[ numpy int64{2} ]"


def test_alone_it_shows_the_defaults(shell):
    said = run(shell, "%tensorview --precision 3\n%tensorview").splitlines()
    assert said[:2] == ["precision  3", "threshold  as the framework prints"]


@pytest.mark.parametrize("line", ["--help", "-h", "help", "--precision 2 --help"])
def test_help(shell, line):
    assert "--trailer off|short|full" in run(shell, f"%tensorview {line}")
    assert tv.get_options() == tv.Options()
    assert "--precision N" in shell.object_inspect("%tensorview")["docstring"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("%tensorview --pre", ["--precision"]),
        ("%%tensorview --t", ["--threshold", "--trailer"]),
        ("%tensorview --trailer f", ["full"]),
        ("%tensorview --precision 2 weigh", ["weights"]),
    ],
)
def test_completion(shell, line, expected):
    shell.user_ns["weights"] = np.ones(2)
    with provisionalcompleter():
        offered = [each.text for each in shell.Completer.completions(line, len(line))]
    assert sorted(offered) == expected

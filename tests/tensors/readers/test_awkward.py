import json
import subprocess
import sys

import pytest

from .awkward import CASES


@pytest.fixture(scope="module")
def reports():
    command = [sys.executable, "-m", "tests.tensors.readers.awkward"]
    child = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert child.returncode == 0, child.stdout[-300:] + child.stderr[-2000:]
    return dict(map(json.loads, child.stdout.splitlines()))


@pytest.mark.parametrize("name", CASES)
def test_the_display_is_right_and_bounded(reports, name):
    report = reports[name]
    assert report.get("error") is None
    for phrase in CASES[name].says:
        assert phrase in report["text"]
    for phrase in CASES[name].never:
        assert phrase not in report["text"]
    assert report["bytes"] < 200_000
    assert report["memory"] < 150_000_000

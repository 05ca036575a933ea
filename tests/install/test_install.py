"""The wheel, built from the sdist, works with numpy alone: at the newest and lowest versions."""

import os
import subprocess
import sys
import venv
from importlib.metadata import PathDistribution
from pathlib import Path
from zipfile import Path as ZipPath

import pytest

HERE = Path(__file__).parent


def run(*command, **how):
    done = subprocess.run(command, capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    # Installing the checkout has built the extension already.
    environment = {**os.environ, "SKIP_JUPYTER_BUILDER": "1"}
    run(sys.executable, "-m", "build", "--outdir", folder, HERE.parents[1], env=environment)
    return next(folder.glob("*.whl"))


def lowest_requirements(wheel):
    info = next(each for each in ZipPath(wheel).iterdir() if each.name.endswith(".dist-info"))
    return [each.replace(">=", "==") for each in PathDistribution(info).requires]


@pytest.mark.parametrize("versions", ["newest", "lowest"])
def test_first_use(wheel, versions, tmp_path):
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    pins = lowest_requirements(wheel) if versions == "lowest" else []
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", wheel, *pins)
    environment = {**os.environ, "IPYTHONDIR": str(tmp_path)}
    run(python, "-I", "-Werror::RuntimeWarning", HERE / "first_use.py", env=environment)

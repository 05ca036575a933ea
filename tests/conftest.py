import os
from dataclasses import asdict
from importlib.metadata import version

import pytest
from packaging.version import Version

import jupyter_tensorview as tv

# Before jax starts: four CPU devices, to shard over.
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"


def pytest_configure(config):
    config.addinivalue_line("markers", "jax_graphs: reads or probes a jaxpr, which needs jax 0.7")
    config.addinivalue_line("markers", "needs(**oldest): uses what older releases do not have")


def pytest_runtest_setup(item):
    """In `make compat`, leaves out a test that cannot be written for the installed release."""
    needs = [marker.kwargs for marker in item.iter_markers("needs")]
    needs += [{"jax": "0.7"} for _ in item.iter_markers("jax_graphs")]
    for name, oldest in (pair for need in needs for pair in need.items()):
        if Version(version(name)).release < Version(oldest).release:
            pytest.skip(f"needs {name} {oldest} or later")


@pytest.fixture(autouse=True)
def default_options():
    yield
    tv.set_options(**asdict(tv.Options()))

import os
from dataclasses import asdict

import pytest

import jupyter_tensorview as tv

# Before jax starts: four CPU devices, to shard over.
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"


def pytest_configure(config):
    config.addinivalue_line("markers", "jax_graphs: needs jax 0.7 or later")


@pytest.fixture(autouse=True)
def default_options():
    yield
    tv.set_options(**asdict(tv.Options()))

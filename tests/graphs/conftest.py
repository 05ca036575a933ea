import sys

import pytest


@pytest.fixture(autouse=True, scope="module")
def fresh_compiler():
    """Older releases of torch count every export against one limit of recompilations."""
    if "torch._dynamo" in sys.modules:
        sys.modules["torch"].compiler.reset()

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend


@pytest.fixture
def compile_counted():
    """Compiles with no graph break allowed; `.count.frame_count` is the number of compilations."""

    def compile_counted(function, backend="eager", **options):
        count = CompileCounterWithBackend(backend)
        compiled = torch.compile(function, backend=count, **{"fullgraph": True, **options})
        compiled.count = count
        return compiled

    torch.compiler.reset()
    yield compile_counted
    torch.compiler.reset()


@pytest.fixture
def guards_on_arguments():
    """Compiles and calls a function, and returns the guards on its arguments and their sizes."""

    def kind(guard):
        return getattr(guard.create_fn, "func", guard.create_fn).__name__

    def guards_on_arguments(function, *arguments):
        guards = torch._dynamo.explain(function)(*arguments).out_guards
        local = (guard for guard in guards if guard.name.startswith("L[") or not guard.name)
        return sorted((g.name, kind(g), len(g.code_list or ())) for g in local)

    return guards_on_arguments

"""Compiles any run of the ops in dynamo's graphs with the user's own backend."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.fx.passes.split_module import split_module

from ...compat.torch.backends import backends_replaced, compile_arguments, eager_random_numbers
from ...compat.torch.lookup import MissingPrivateCall
from ...graphs.model import Scope
from ...graphs.readers.fx.origins import origin_of
from ...runs.events import CallSite
from ...runs.values.model import KeptRun
from ..experiment import host_tensor
from .results import SeenResults
from .scripts import array_code, script
from .windows import CannotPlace, GraphOp, SplitProgram

_OPS = ("call_function", "call_method", "call_module")
_OPERATOR_NAMES = {"truediv": "div", "floordiv": "floor_divide", "iadd": "add_", "imul": "mul_"}
_RANDOM = re.compile(
    r"dropout|(^|_)rand|bernoulli|multinomial|^normal_?$|uniform|poisson|gumbel|rrelu"
)
_WINDOW = "submod_1"
#: The part of a reproduction that gives the outputs, the inputs afterwards and any gradients.
_RESULTS = """\
def run(call):
    given = [x.clone() if torch.is_tensor(x) else x for x in inputs]
    out = call(*given)
    outputs = [y for y in (out if isinstance(out, tuple) else [out]) if torch.is_tensor(y)]
    loss = sum(y.square().sum() for y in outputs if y.requires_grad)
    leaves = [x for x in inputs if torch.is_tensor(x) and x.requires_grad]
    grads = torch.autograd.grad(loss, leaves, allow_unused=True) if torch.is_tensor(loss) else ()
    return outputs, given, grads"""

_running: ContextVar[TorchProgram] = ContextVar("program")
#: Ours for each of the user's. dynamo traces again for each new one, and only 8 times.
_backends: list[_SplittingBackend] = []


class _SplittingBackend:
    def __init__(self, backend: Any) -> None:
        self.backend = backend

    def __call__(self, module: Any, example_inputs: Sequence[Any]) -> Callable[..., Any]:
        graph = _CapturedGraph(module, self.backend)
        return lambda *inputs: _running.get().call_graph(graph, inputs)


def _splitting(backend: Any) -> _SplittingBackend:
    found = next((each for each in _backends if each.backend == backend), None)
    if found is None:
        _backends.append(found := _SplittingBackend(backend))
    return found


class _CapturedGraph:
    def __init__(self, module: Any, backend: Any) -> None:
        self.module, self.backend = module, backend
        self.nodes = [node for node in module.graph.nodes if node.op in _OPS]

    def split(self, window: range) -> Any:
        """The graph as up to three modules, of which `_WINDOW` has the ops of the window."""
        parts = {
            node: (at >= window.start) + (at >= window.stop) for at, node in enumerate(self.nodes)
        }
        return split_module(self.module, None, lambda n: parts.get(n, 0), keep_original_order=True)


class _CompiledOnCall(torch.nn.Module):
    """Traces a part of a graph again, for its real inputs, and hands it to the backend."""

    def __init__(self, part: Any, backend: Any) -> None:
        super().__init__()
        self.part, self.inputs = part, ()
        self._backend, self._compiled = backend, None

    def forward(self, *inputs: Any) -> Any:
        self.inputs = tuple(map(_copied, inputs))
        is_one = not isinstance(self.part.graph.output_node().args[0], tuple)
        if self._compiled is None:
            self._compiled = self._compile(is_one)
        results = self._compiled(*inputs)
        return results[0] if is_one else results

    def _compile(self, is_one: bool) -> Any:
        graph = torch.fx.Graph()
        results = graph.graph_copy(self.part.graph, {})
        graph.output((results,) if is_one else results)
        examples = [node.meta["example_value"] for node in graph.find_nodes(op="placeholder")]
        return self._backend(torch.fx.GraphModule(self.part, graph), examples)


class TorchProgram(SplitProgram):
    """The ops of all the graphs of one call, in the order in which they first run."""

    def __init__(
        self, call: Callable[[], SeenResults], record: Callable[[], KeptRun], is_random: bool
    ) -> None:
        """`record` gives the call op by op."""
        self._call, self._record, self._is_random = call, record, is_random
        self._window = range(0)
        self._starts: dict[_CapturedGraph, int] = {}
        self._inputs: dict[_CapturedGraph, list[Any]] = {}
        self._split: dict[tuple[_CapturedGraph, range], Any] = {}
        self.ops: list[GraphOp] = []

    def run(self, window: range) -> SeenResults:
        self._window, token = window, _running.set(self)
        numbers = eager_random_numbers() if self._is_random else nullcontext()
        try:
            with backends_replaced(_splitting), numbers:
                return self._call()
        except MissingPrivateCall as missing:
            raise CannotPlace(f"placing is unavailable: {missing}") from None
        finally:
            _running.reset(token)

    def compiles_anything(self) -> bool:
        token = _running.set(self)
        try:
            with torch.compiler.set_stance(force_backend=_splitting(None)):
                self._call()
        finally:
            _running.reset(token)
        return bool(self.ops)

    def call_graph(self, graph: _CapturedGraph, inputs: Sequence[Any]) -> Any:
        if graph not in self._starts:
            self._starts[graph], self._inputs[graph] = len(self.ops), list(inputs)
            self.ops += map(_op_of, graph.nodes)
        window = self._within(graph, self._window)
        if not window:
            return graph.module(*inputs)
        if (graph, window) not in self._split:
            split = self._split[graph, window] = graph.split(window)
            setattr(split, _WINDOW, _CompiledOnCall(getattr(split, _WINDOW), graph.backend))
        return self._split[graph, window](*inputs)

    def _within(self, graph: _CapturedGraph, window: range) -> range:
        start = self._starts[graph]
        return range(max(window.start - start, 0), min(window.stop - start, len(graph.nodes)))

    def described(self, window: range) -> list[GraphOp]:
        """With the paths that the modules have when the call runs op by op."""
        sites = list(dict.fromkeys(op.site for op in self._record().ops))
        return [replace(op, site=_eager_site(op.site, sites)) for op in super().described(window)]

    def first_traced_wrongly(self) -> int | None:
        """The first whose value the function does not compute when it runs op by op."""
        run = self._record()
        kept = (at for at in range(len(run.values)) if run.is_small_enough_to_copy(at))
        known = {_fingerprint(run.array(at)) for at in kept}
        for graph, start in self._starts.items():
            inputs = map(_copied, self._inputs[graph])
            interpreter = torch.fx.Interpreter(graph.module, garbage_collect_values=False)
            with torch.random.fork_rng([]), torch.no_grad():
                interpreter.run(*inputs)
            for at, node in enumerate(graph.nodes):
                host = host_tensor(interpreter.env[node])
                if host and _fingerprint(host.values) not in known:
                    return start + at
        return None

    def reproduction(self, window: range) -> str:
        graph = next(each for each in reversed(self._starts) if self._within(each, window))
        compiled = getattr(self._split[graph, self._within(graph, window)], _WINDOW)
        source = compiled.part.graph.python_code("self").src.strip()
        source = re.sub(r"def forward\(self,? ?", "def function(", source)
        source = re.sub(r";  (\w+ = )+None$", "", source, flags=re.MULTILINE)
        sizes = (
            node.meta["example_value"] for node in compiled.part.graph.find_nodes(op="placeholder")
        )
        is_dynamic = any(
            isinstance(n, torch.SymInt) for x in sizes for n in getattr(x, "shape", [x])
        )
        how = compile_arguments(graph.backend) + (", dynamic=True" if is_dynamic else "")
        lines = [
            source,
            "",
            *_RESULTS.splitlines(),
            "",
            "inputs = [",
            *(f"    {_value_code(each)}," for each in compiled.inputs),
            "]",
            f"compiled = torch.compile(function, {how})",
            "torch.testing.assert_close(run(compiled), run(function), rtol=1e-6, atol=1e-6)",
        ]
        imports = ("import torch", "from torch import device")
        return script(imports, [f"# torch {torch.__version__}", *lines])


def _op_of(node: Any) -> GraphOp:
    origin = origin_of(node, ())
    target = node.target if isinstance(node.target, str) else node.target.__name__
    name = target.partition(".")[0]
    site = CallSite(origin.scope, origin.location)
    return GraphOp(_OPERATOR_NAMES.get(name, name), site, bool(_RANDOM.search(name)))


def _eager_site(traced: CallSite, sites: Sequence[CallSite]) -> CallSite:
    """dynamo names a module from the frame that it traces, which after a graph break is its own."""

    def shared_steps(site: CallSite) -> int:
        pairs = zip(_steps(site.scope), _steps(traced.scope), strict=False)
        return next((n for n, (a, b) in enumerate([*pairs, ("", None)]) if a != b))

    line = traced.location and (traced.location.file, traced.location.line)
    on_line = [s for s in sites if s.location and (s.location.file, s.location.line) == line]
    candidates = on_line if not traced.scope else [s for s in sites if shared_steps(s)]
    most = max(map(shared_steps, candidates), default=0)
    best = [site for site in candidates if shared_steps(site) == most]
    best = [site for site in best if site in on_line] or best
    if len({site.module for site in best}) != 1:
        return traced
    return (
        best[0]
        if best[0] in on_line
        else replace(best[0], location=traced.location or best[0].location)
    )


def _steps(scope: Sequence[Scope]) -> list[str]:
    """Those of the innermost module's path, from its end."""
    return scope[-1].path.split(".")[::-1] if scope else []


def _fingerprint(values: Any) -> int:
    return hash(np.asarray(values, np.result_type(values, np.float32)).tobytes())


def _value_code(value: Any) -> str:
    host = host_tensor(value) if torch.is_tensor(value) else None
    if host is None:
        return repr(value)
    made = f"torch.tensor({array_code(host.values)}).to({str(value.device)!r}, {value.dtype})"
    return f"{made}.requires_grad_()" if value.requires_grad else made


def _copied(value: Any) -> Any:
    if not torch.is_tensor(value):
        return value
    return value.detach().clone().requires_grad_(value.requires_grad and torch.is_grad_enabled())

"""Lets onnxruntime optimize any run of a model's nodes, by making all other values outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import onnx
import onnxruntime

from ...compat.onnxruntime import source_of_session
from ...graphs.model import Origin
from ...graphs.readers.onnx.provenance import trace_origins
from ...runs.events import CallSite
from ...runs.recording.calls import UserCall
from ...runs.recording.onnx.recorder import feeds_of
from .results import SeenResults, flattened
from .scripts import array_code, script
from .windows import GraphOp, SplitProgram


class OnnxProgram(SplitProgram):
    def __init__(self, session: Any, call: UserCall) -> None:
        source = source_of_session(session)
        self._model = (
            onnx.load_model_from_string(source) if isinstance(source, bytes) else onnx.load(source)
        )
        self._session, self._feeds = (
            session,
            feeds_of([each.name for each in session.get_inputs()], call),
        )
        self._nodes = list(self._model.graph.node)
        self._outputs = [each.name for each in session.get_outputs()]
        self.ops = [
            GraphOp(each.op, CallSite(each.scope, each.location))
            for each in trace_origins(self._nodes, Origin())
        ]

    def compiled(self) -> SeenResults:
        return self._named(self._session.run(self._outputs, self._feeds))

    def run(self, window: range) -> SeenResults:
        if not window:
            return self._named(self._run(self._outputs, (), optimizes=False))
        outside = [node for at, node in enumerate(self._nodes) if at not in window]
        # A value that crosses the window's edge is exposed too, so that nothing fuses across it.
        made = {name for at in window for name in self._nodes[at].output}
        exposed = [
            name for node in outside for name in (*node.output, *made.intersection(node.input))
        ]
        return self._named(self._run(self._outputs, exposed, optimizes=True))

    def _named(self, outputs: Sequence[Any]) -> SeenResults:
        return SeenResults(flattened(dict(zip(self._outputs, outputs, strict=True))), {})

    def _run(self, wanted: Sequence[str], exposed: Sequence[str], *, optimizes: bool) -> list[Any]:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3  # errors
        options.graph_optimization_level = (
            self._session.get_session_options().graph_optimization_level
            if optimizes
            else onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        )
        outputs = self._model.graph.output
        names = [name for name in dict.fromkeys(exposed) if name and name not in self._outputs]
        outputs.extend(onnx.ValueInfoProto(name=name) for name in names)
        try:
            data = self._model.SerializeToString()
        finally:
            del outputs[len(outputs) - len(names) :]
        providers = self._session.get_providers()
        return onnxruntime.InferenceSession(data, options, providers).run(list(wanted), self._feeds)

    def reproduction(self, window: range) -> str:
        nodes, graph = self._nodes[window.start : window.stop], self._model.graph
        made = [name for node in nodes for name in node.output]
        read = dict.fromkeys(
            name for node in nodes for name in node.input if name and name not in made
        )
        stored = [each for each in graph.initializer if each.name in read]
        inputs = [name for name in read if name not in {each.name for each in stored}]
        later = {name for node in self._nodes[window.stop :] for name in node.input}
        results = [name for name in made if name in later or name in self._outputs]
        computed = [name for name in (*inputs, *results) if name not in self._feeds]
        values = {
            **self._feeds,
            **dict(zip(computed, self._run(computed, computed, optimizes=False), strict=True)),
        }

        def typed(name: str) -> Any:
            element = onnx.helper.np_dtype_to_tensor_dtype(values[name].dtype)
            return onnx.helper.make_tensor_value_info(name, element, values[name].shape)

        part = onnx.helper.make_graph(nodes, "part", [*map(typed, inputs)], [*map(typed, results)])
        model = onnx.helper.make_model(
            part, opset_imports=self._model.opset_import, ir_version=self._model.ir_version
        )
        lines = [
            f"# onnxruntime {onnxruntime.__version__}",
            "model = onnx.parser.parse_model(",
            *(f"    {line!r}" for line in onnx.printer.to_text(model).splitlines(keepends=True)),
            ")",
            *map(_initializer_code, stored),
            "feeds = {",
            *(f"    {name!r}: {array_code(values[name])}," for name in inputs),
            "}",
            "plain = onnxruntime.SessionOptions()",
            "plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL",
            "optimized, expected = (",
            "    onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)",
            "    for options in (None, plain)",
            ")",
            "for pair in zip(optimized, expected):",
            "    np.testing.assert_allclose(*pair, rtol=1e-6)",
        ]
        return script(("import onnx", "import onnxruntime"), lines)


def _initializer_code(tensor: Any) -> str:
    values = array_code(onnx.numpy_helper.to_array(tensor))
    made = f"onnx.numpy_helper.from_array({values}, {tensor.name!r})"
    return f"model.graph.initializer.append({made})"

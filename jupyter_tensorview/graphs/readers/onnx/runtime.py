"""Support code that printed programs carry in their header, word for word.

So it may use only `contextlib`, `np`, `onnx` and builtins, and is written to be read there.
"""

# mypy: allow-untyped-defs, allow-untyped-calls

import contextlib

import numpy as np
import onnx


class Opset:
    """Runs one ONNX operator at a time, on numpy arrays: `op.Concat(a, b, axis=0)`.

    An int or a tuple stands for int64, a list for a sequence, and None for an omitted input.
    It uses onnxruntime if that is installed and can run the operator, and else onnx.reference.
    """

    def __init__(self, domain, version):
        self.domain, self.version, self.sessions = domain, version, {}

    def __getattr__(self, name):
        def run(*inputs, n_outputs=None, **attributes):
            n_outputs = n_outputs or attributes.get("num_outputs") or 1
            names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
            feeds = {n: self._tensor(x) for n, x in zip(names, inputs, strict=True) if n}
            node = onnx.helper.make_node(name, names, [f"y{i}" for i in range(n_outputs)])
            results = self._run(self._model(node, attributes, feeds), feeds)
            return results if n_outputs > 1 else results[0]

        return run

    def _tensor(self, x):
        if isinstance(x, list | dict):
            return [self._tensor(item) for item in x] if isinstance(x, list) else x
        x = np.asarray(x, np.int64 if type(x) in (int, tuple) else None)
        return x.astype(object) if x.dtype.kind == "U" else x

    def _model(self, node, attributes, feeds):
        helper, version, declared = onnx.helper, self.version, {}
        if onnx.defs.has(node.op_type, version, self.domain):
            schema = onnx.defs.get_schema(node.op_type, version, self.domain)
            version, declared = schema.since_version, schema.attributes
        node.domain = self.domain
        for name, value in attributes.items():
            if isinstance(value, np.ndarray):
                value = onnx.numpy_helper.from_array(value)
            if value is not None:
                kind = int(declared[name].type) if name in declared else None
                node.attribute.append(helper.make_attribute(name, value, attr_type=kind))
        inputs = [onnx.ValueInfoProto(name=n, type=self._type(x)) for n, x in feeds.items()]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
        graph = helper.make_graph([node], node.op_type, inputs, outputs)
        opsets = [helper.make_opsetid(*pair) for pair in {"": 21, self.domain: version}.items()]
        return helper.make_model(graph, ir_version=8, opset_imports=opsets)

    def _type(self, x):
        if isinstance(x, np.ndarray):
            element = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
            return onnx.helper.make_tensor_type_proto(element, None)
        if isinstance(x, list) and x:
            return onnx.helper.make_sequence_type_proto(self._type(x[0]))
        return None

    def _run(self, model, feeds):
        key = model.SerializeToString()
        with contextlib.suppress(Exception):  # onnxruntime's errors share no other base
            if key not in self.sessions:
                self.sessions[key] = None
                self.sessions[key] = self._session(key)
            if self.sessions[key]:
                return self.sessions[key].run(None, feeds)
        from onnx.reference import ReferenceEvaluator

        try:
            return ReferenceEvaluator(model).run(None, feeds)
        except Exception as error:
            op = f"{self.domain}.{model.graph.name}".lstrip(".")
            raise RuntimeError(f"{op} cannot run: {error.__cause__ or error}") from error

    def _session(self, model):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.enable_cpu_mem_arena = False
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        types = " ".join(value.type for value in session.get_inputs() + session.get_outputs())
        unlike_numpy = ("bfloat16", "float8", "float4", "int4", "int2")
        return None if any(name in types for name in unlike_numpy) else session


def stack(items, axis=0, *, empty):
    """`np.stack`, for a loop that may not have run."""
    return np.stack(items, axis) if items else empty


def each(x):
    """The items of a sequence, or else the one tensor, again and again."""
    yield from x if isinstance(x, list) else ()
    while not isinstance(x, list):
        yield x

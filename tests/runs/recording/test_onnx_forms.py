"""An ONNX model is taken in any form in which people hold it."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import helper, numpy_helper

import jupyter_tensorview as tv

X = torch.linspace(-1, 1, 12).reshape(4, 3)


def onnx_model(op="Tanh", domain=""):
    x, y = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [4, 3]) for n in ("x.1", "y"))
    weight = numpy_helper.from_array(np.arange(9, dtype="f").reshape(3, 3) / 9, "w")
    nodes = (
        helper.make_node("MatMul", ["x.1", "w"], ["h"]),
        helper.make_node(op, ["h"], ["y"], domain=domain),
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "net", [x], [y], [weight])
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def session_of(source):
    return onnxruntime.InferenceSession(source, providers=["CPUExecutionProvider"])


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("form", [str, lambda path: path, tv.load, session_of])
def test_an_onnx_model_as_people_hold_it(form, external, tmp_path):
    onnx.save(onnx_model(), tmp_path / "m.onnx", save_as_external_data=external, size_threshold=0)
    run = tv.record(form(tmp_path / "m.onnx"), {"x.1": X})
    (expected,) = session_of(tmp_path / "m.onnx").run(None, {"x.1": X.numpy()})
    np.testing.assert_allclose(run["output"], expected, rtol=0 if form is session_of else 1e-5)
    compiled = run._kept.compiled
    assert "MatMul" in run and (compiled and compiled.differs) is (
        False if form is session_of else None
    )


def test_a_session_gives_its_results_whatever_became_of_its_file(tmp_path):
    onnx.save(onnx_model(), tmp_path / "m.onnx")
    session = session_of(tmp_path / "m.onnx")
    (expected,) = session.run(None, {"x.1": X.numpy()})
    onnx.save(onnx_model("Neg"), tmp_path / "m.onnx")
    run = tv.record(session, X)
    assert np.array_equal(run["output"], expected) and run._kept.compiled.differs
    (tmp_path / "m.onnx").unlink()
    run = tv.record(session, X)
    assert np.array_equal(run["output"], expected) and not run._kept.sees_ops


def test_a_session_of_bytes_with_an_op_of_the_runtimes_own():
    session = session_of(onnx_model("Gelu", "com.microsoft").SerializeToString())
    assert np.array_equal(tv.record(session, X).output, session.run(None, {"x.1": X.numpy()}))
    assert "Unexpected input data type" in str(tv.probe(session, X.double()).error)

"""Weights, module scopes and whole exported models."""

import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import jupyter_tensorview as tv
from jupyter_tensorview.graphs.readers.onnx.graph import read_graph
from tests import models

from .jaxpr_checks import f32
from .onnx_checks import assert_same_arrays, printed, runtime


def model_of(nodes, initializers=(), **graph):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in "xy")
    graph = helper.make_graph(nodes, "main", [x], [y], initializers, **graph)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def test_weights_follow_their_names_and_never_clash():
    names = [
        "layer1.0.weight",
        "layer1.00.weight",
        "layer1",
        "a",
        "a.b",
        "onnx::Conv_7",
        "__class__",
    ]
    weights = [numpy_helper.from_array(f32(2**i, 0), name) for i, name in enumerate(names)]
    source = printed(
        model_of([helper.make_node("Sum", ["x", *names], ["y"])], weights), (f32(0, 1),)
    )
    assert "self.layer1[0].weight" in source
    assert "self.onnx_Conv_7" in source


def test_a_sparse_initializer_is_made_dense_when_loaded():
    values, indices = numpy_helper.from_array(f32(5), "w"), numpy_helper.from_array(np.array([2]))
    sparse = helper.make_sparse_tensor(values, indices, [3])
    model = model_of([helper.make_node("Add", ["x", "w"], ["y"])], sparse_initializer=[sparse])
    assert_same_arrays(tv.to_python(model).load()(f32(1, 1, 1)), [f32(1, 1, 6)])


def test_weights_that_were_not_loaded_display_and_fail_by_name(tmp_path):
    weight = numpy_helper.from_array(np.eye(32, dtype=np.float32), "fc.weight")
    model = model_of([helper.make_node("Gemm", ["x", "fc.weight"], ["y"])], [weight])
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True)
    bare = onnx.load(tmp_path / "model.onnx", load_external_data=False)
    assert "op.Gemm(x, self.fc.weight)" in str(tv.view(bare))
    with pytest.raises(RuntimeError, match=r"Gemm cannot run.*self\.fc\.weight"):
        tv.to_python(bare).load()(np.ones((1, 32), np.float32))


def test_a_display_copies_no_large_tensor_wherever_it_is_stored():
    large = numpy_helper.from_array(np.ones(4_000_000, np.float32), "w")
    nodes = [
        helper.make_node("Constant", [], ["c"], value=large),
        helper.make_node("Sum", ["x", "w", "c"], ["y"]),
    ]
    model = model_of(nodes, [large])
    tv.view(model)._repr_mimebundle_()  # imports are not counted
    tracemalloc.start()
    tv.view(model)._repr_mimebundle_()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


def test_scopes_come_from_the_names_of_nodes():
    names = ["/layer1/layer1.0/conv/Relu", "added_by_an_optimiser", "/layer1/layer1.1/Relu"]
    values = ["x", "a", "b", "y"]
    nodes = [helper.make_node("Relu", [values[i]], [values[i + 1]], n) for i, n in enumerate(names)]
    scopes = [
        [scope.path for scope in op.origin.scope] for op in read_graph(model_of(nodes)).entry.body
    ]
    assert scopes == [["layer1", "layer1.0", "layer1.0.conv"], ["layer1"], ["layer1", "layer1.1"]]


@pytest.mark.needs(torch="2.9")
@pytest.mark.parametrize(
    ("build", "code", "kind"),
    [
        (models.narrow_gpt2, "for layer in self.h:", "GPT2Block"),
        (models.resnet50, "self.classifier[1].weight", "ResNetBottleNeckLayer"),
    ],
)
def test_an_exported_model_round_trips(build, code, kind):
    model, (example,) = models.onnx_model(build), build()[1]
    program = tv.to_python(model)
    (result,), (expected,) = program.load()(example.numpy()), runtime(model)(example.numpy())
    np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-4 * abs(expected).max())
    assert code in program.source
    assert kind in tv.view(model)._repr_html_()
    located = [op.origin.location for op in read_graph(model).entry.body if op.origin.location]
    assert "transformers" in located[0].file

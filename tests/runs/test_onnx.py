"""ONNX graphs, written by hand and exported."""

import numpy as np
import onnx.parser
import onnxruntime
import pytest
import torch

import jupyter_tensorview as tv

from .lines import headline, named, source
from .test_torch_graphs import Block, Net, X


def parsed(text):
    header = '<ir_version: 8, opset_import: ["" : 18, "local" : 1]>'
    return onnx.parser.parse_model(header + text)


def floats(*values):
    return np.array(values, np.float32)


SHIFTED = """g (float[n] x) => (float[n] y) <float[3] w = {1, 2, 3}> {
    a = Sub(x, w)
    y = local.Root(a)
}
<domain: "local", opset_import: ["" : 18]> Root (v) => (r) { r = Sqrt(v) }"""


def test_inputs_by_position_keyword_or_dict():
    model, x = parsed(SHIFTED), floats(2, 1, 7)
    for result in (tv.probe(model, x), tv.probe(model, x=x), tv.probe(model, {"x": x})):
        assert headline(result) == "First NaN: Sqrt; its input has 1 negative value, at [1]"
    with pytest.raises(TypeError, match="takes the inputs x"):
        tv.probe(model, z=x)


def test_a_healthy_run_equals_onnxruntime():
    model, x = parsed(SHIFTED), floats(2, 6, 12)
    result = tv.probe(model, x)
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    assert headline(result) == "No NaN or inf" and np.array_equal(result.output, expected)


def test_an_argument_and_a_shape_mismatch():
    assert tv.probe(parsed(SHIFTED), floats(5, np.nan, 5)).first_nan.op == "argument x"
    failed = tv.probe(parsed(SHIFTED), floats(1, 2))
    assert headline(failed) == "ValueError: Sub; its inputs are x float32{2}, self.w float32{3}"


def test_inside_a_scan():
    model = parsed("""g (float s, float[3] xs) => (float t, float[3] ys) {
        t, ys = Scan <num_scan_inputs = 1, body = b (float c, float x) => (float d, float y) {
            d = Sub(c, x)
            y = Log(d)
        }> (s, xs)
    }""")
    assert tv.probe(model, np.float32(9), floats(1, 1, 1)).first_nan is None
    result = tv.probe(model, np.float32(9), floats(1, 1, 8))
    assert result.first_nan.op == "Log" and "It reaches the output." in str(result)
    assert tv.probe(model, np.float32(9), floats(1, np.nan, 1)).first_nan.op == "argument xs"


@pytest.mark.filterwarnings("ignore")
def test_an_export_keeps_its_modules_and_lines():
    model = torch.onnx.export(Net(-9.0).eval(), (X,), dynamo=True, verbose=False).model_proto
    assert named(tv.probe(model, X).first_nan) == ("Log", "up.0", source(Block, "y.log"))
    (weight,) = (t for t in model.graph.initializer if t.name == "down.0.fc.bias")
    weight.raw_data = floats(0, np.nan).tobytes()
    assert named(tv.probe(model, X).first_nan)[:2] == ("weight down.0.fc.bias", "down.0.fc")

"""Runs a printed ONNX model beside onnxruntime."""

import numpy as np
import onnx
import onnxruntime

import jupyter_tensorview as tv


def parsed(text, opset=21):
    imports = f'["": {opset}, "local": 1, "com.microsoft": 1, "ai.onnx.ml": 3]'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}>{text}")


def runtime(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [value.name for value in session.get_inputs()]
    return lambda *arguments: session.run(None, dict(zip(names, arguments, strict=True)))


def assert_same_arrays(result, expected):
    assert type(result) is type(expected)
    if type(expected) is list:
        for item, wanted in zip(result, expected, strict=True):
            assert_same_arrays(item, wanted)
    elif expected is not None:
        np.testing.assert_array_equal(result, expected, strict=True)


def printed(model, *calls):
    """The source without its header, once it has agreed with onnxruntime on each call."""
    model = parsed(model) if isinstance(model, str) else model
    before = model.SerializeToString()
    program = tv.to_python(model, trailer="off")
    loaded, reference = program.load(), runtime(model)
    for arguments in calls:
        assert_same_arrays(loaded(*arguments), reference(*arguments))
    assert model.SerializeToString() == before
    return "\n".join(text for name, text in program.segments.items() if name != "header")

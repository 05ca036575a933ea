"""The ONNX front end: from protos to the structured SSA model."""

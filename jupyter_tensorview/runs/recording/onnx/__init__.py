"""Records the nodes of an ONNX graph as its printed program runs."""

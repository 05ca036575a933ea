"""The only code that imports torch, jax, onnx or another array library."""

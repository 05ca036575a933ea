"""Finds a model's bug with no reference, by testing it against a law that it must obey.

Each check calls the function a few times. It leaves the weights, buffers, arguments and random
state as they were, and its result is true only for a pass.
"""

from .api.checks import batch, causal, compiled, layers, padding

__all__ = ["batch", "causal", "compiled", "layers", "padding"]

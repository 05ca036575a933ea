"""The front end for TorchScript. torch has deprecated it, so nothing else depends on this."""

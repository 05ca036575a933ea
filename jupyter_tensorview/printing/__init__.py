"""Printing from inside TorchScript and `torch.compile`."""

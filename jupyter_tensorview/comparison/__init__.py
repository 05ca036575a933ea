"""Compares two tensors, or two collections of them."""

"""Reads torch tensors."""

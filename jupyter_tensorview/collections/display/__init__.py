"""Renders a collection of tensors."""

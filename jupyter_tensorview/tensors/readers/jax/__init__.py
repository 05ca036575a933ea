"""Reads jax arrays."""

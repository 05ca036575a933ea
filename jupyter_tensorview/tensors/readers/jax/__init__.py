"""Adapters for jax."""

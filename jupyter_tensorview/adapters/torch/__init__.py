"""Adapters for torch."""

"""Lays out the history of a training run."""

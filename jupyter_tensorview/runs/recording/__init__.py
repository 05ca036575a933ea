"""Runs a function under the recorder of its framework."""

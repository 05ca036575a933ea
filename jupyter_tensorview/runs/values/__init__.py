"""Keeps the values of a run, names them, and writes them to a file."""

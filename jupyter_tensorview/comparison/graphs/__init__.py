"""Compares two graphs, statement by statement and weight by weight."""

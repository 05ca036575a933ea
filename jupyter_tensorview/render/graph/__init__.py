"""Displays of a graph."""

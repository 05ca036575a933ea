"""Aligns two recorded runs by their values, and finds the first op at which they differ."""

"""Follows NaN and inf through the events of a run, and lists its ops."""

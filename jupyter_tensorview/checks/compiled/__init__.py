"""Judges compiled code against the same code run op by op, and places what it gets wrong."""

"""Displays of a probed run."""

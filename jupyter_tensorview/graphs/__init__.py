"""Reads any IR into one structured SSA model, and prints that as Python."""

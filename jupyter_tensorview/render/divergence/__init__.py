"""The display of a comparison of two runs."""

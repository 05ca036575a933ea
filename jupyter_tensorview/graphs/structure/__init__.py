"""Recovers a model's functions, loops and names from a graph in which every layer is unrolled."""

"""Counts the FLOPs of matrix products, convolutions and attention. A multiply-add is 2.

Each framework's `count_flops` gives 0 for a light op, and None for a heavy one with no formula.
"""

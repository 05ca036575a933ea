"""Looks for the cause of a divergence among the operands of the op at which it shows."""

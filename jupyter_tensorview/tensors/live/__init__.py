"""Handles on the tensors behind an output, and requests about them. It knows no transport."""

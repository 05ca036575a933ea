"""Measures a torch model and its optimizer through hooks."""

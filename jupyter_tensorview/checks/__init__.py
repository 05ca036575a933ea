"""Experiments that test a model against a law that it must obey, and place what breaks it."""

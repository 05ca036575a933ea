"""Renders one tensor."""

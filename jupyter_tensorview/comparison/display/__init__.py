"""Renders a comparison."""

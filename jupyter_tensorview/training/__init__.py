"""Follows a training run step by step, and finds the first step that went wrong."""

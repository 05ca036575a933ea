"""Rewrites of the flow form. Each keeps its notes in its own maps, and leaves valid SSA."""

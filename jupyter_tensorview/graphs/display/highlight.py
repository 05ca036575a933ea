"""Where the probe's display finds the highlighter."""

from ...document.code import highlighted

__all__ = ["highlighted"]

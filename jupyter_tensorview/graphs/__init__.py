"""One structured SSA model for every IR, and its printing as Python."""

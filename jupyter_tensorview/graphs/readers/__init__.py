"""A reader for each IR, into the structured SSA model."""

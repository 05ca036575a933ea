"""Records the ops that torch runs."""

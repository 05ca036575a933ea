"""The public functions, one to a module, each loaded on first use."""

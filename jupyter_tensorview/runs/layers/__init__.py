"""A run as its modules: what each gave and what it cost."""

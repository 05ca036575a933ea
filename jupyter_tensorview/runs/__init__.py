"""A run of a program: what each op computed, and where a NaN or an inf began."""

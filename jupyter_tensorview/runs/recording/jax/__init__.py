"""Records the primitives that jax runs."""

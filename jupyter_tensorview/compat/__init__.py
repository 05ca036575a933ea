"""The private calls of torch and jax, and what differs between their releases."""

"""The only code that makes private calls of jax, or that differs between its releases."""

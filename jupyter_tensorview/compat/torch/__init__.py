"""The only code that makes private calls of torch, or that differs between its releases."""

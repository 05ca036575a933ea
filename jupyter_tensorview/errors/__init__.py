"""Shows the modules and tensors behind an exception."""

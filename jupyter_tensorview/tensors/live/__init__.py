"""Weak handles on the tensors behind an output, for a front end that explores them."""

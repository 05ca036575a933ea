"""A reader for each array library, which opens its tensors as a `Source`."""

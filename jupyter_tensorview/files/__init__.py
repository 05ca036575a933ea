"""Reads tensors from files: one reader for each format, none of which loads more than it must."""

"""A reader for each file format. None loads more than it must, or runs code without trust."""

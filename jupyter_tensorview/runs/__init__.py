"""The events of a recorded run, and the consumers that analyse them."""

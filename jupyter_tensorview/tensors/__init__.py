"""The tensor core: plain data and numpy, with no framework in sight."""

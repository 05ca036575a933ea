"""How torch's operators and data are written in Python. Both front ends share it."""

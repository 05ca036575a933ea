"""What importing the package adds to a process that has IPython and numpy."""

import subprocess
import sys

from .measure import heading, report

_TIMED = """
from time import perf_counter as now
start = now()
import IPython, numpy
middle = now()
import jupyter_tensorview
print(middle - start, now() - middle)
"""


def main() -> None:
    runs = [subprocess.check_output([sys.executable, "-c", _TIMED]).split() for _ in range(7)]
    base, ours = (min(map(float, column)) for column in zip(*runs, strict=True))
    report("Import", ours, "IPython and numpy", base, "ms")


if __name__ == "__main__":
    heading()
    main()

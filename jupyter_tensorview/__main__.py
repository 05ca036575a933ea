"""``python -m jupyter_tensorview`` is the ``tensorview`` command."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())

"""The progress bar of a long pass or run."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

#: A pass over fewer values is done before a bar could be read.
_WORTH_A_BAR = 2**26
_SECONDS_BEFORE_A_NOTEBOOKS_BAR = 2


def progress(total: int, *, shown: bool = True) -> AbstractContextManager[Callable[[int], object]]:
    """Gives a function to call with each number of values read. The bar leaves no line behind."""
    return _bar(total) if shown and total >= _WORTH_A_BAR else nullcontext(_ignore)


def open_bar(description: str, unit: str, total: int | None = None, initial: int = 0) -> Any:
    """A tqdm bar that erases itself when it is closed."""
    from tqdm import tqdm

    # A notebook keeps an erased bar as an empty output, which on stderr is a red box.
    in_kernel = type(sys.stderr).__module__.startswith("ipykernel")
    return tqdm(
        desc=description,
        total=total,
        initial=initial,
        unit=unit,
        unit_scale=(total or 0) >= _WORTH_A_BAR,
        leave=False,
        file=sys.stdout if in_kernel else sys.stderr,
        delay=_SECONDS_BEFORE_A_NOTEBOOKS_BAR if in_kernel else 0,
    )


@contextmanager
def _bar(total: int) -> Iterator[Callable[[int], object]]:
    with open_bar("reading", " values", total) as bar:
        yield bar.update


def _ignore(count: int) -> None:
    pass

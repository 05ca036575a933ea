"""The progress bar of a long exact pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: A pass over fewer values is done before a bar could be read.
_WORTH_A_BAR = 2**26


@contextmanager
def progress(total: int, *, shown: bool = True) -> Iterator[Callable[[int], object]]:
    """Gives a function to call with each number of values read. The bar leaves no line behind."""
    if not shown or total < _WORTH_A_BAR:
        yield lambda count: None
        return
    from tqdm import tqdm

    with tqdm(total=total, desc="reading", unit=" values", unit_scale=True, leave=False) as bar:
        yield bar.update

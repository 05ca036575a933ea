"""The progress bar of a long exact pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

#: A pass over fewer values is done before a bar could be read.
_WORTH_A_BAR = 2**26


def progress(total: int, *, shown: bool = True) -> AbstractContextManager[Callable[[int], object]]:
    """Gives a function to call with each number of values read. The bar leaves no line behind."""
    return _bar(total) if shown and total >= _WORTH_A_BAR else nullcontext(_ignore)


@contextmanager
def _bar(total: int) -> Iterator[Callable[[int], object]]:
    from tqdm import tqdm

    with tqdm(total=total, desc="reading", unit=" values", unit_scale=True, leave=False) as bar:
        yield bar.update


def _ignore(count: int) -> None:
    pass

"""The counter of a long run. A short one shows nothing and imports nothing."""

from __future__ import annotations

from time import monotonic
from typing import Any

#: In seconds.
PATIENCE = 3.0


class Progress:
    def __init__(self) -> None:
        self._due: float | None = None
        self._bar: Any = None

    def advance(self, count: int) -> None:
        self._due = self._due or monotonic() + PATIENCE
        if self._bar is not None:
            self._bar.update()
        elif monotonic() >= self._due:
            from tqdm import tqdm

            self._bar = tqdm(desc="probing", unit=" ops", initial=count, leave=False)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

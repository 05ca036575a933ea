"""Keeps the paths of weights apart: none may be another, or the start of another."""

from __future__ import annotations

from collections.abc import Iterable

from .model import Path


class WeightPaths:
    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self._leaves = set(paths)
        self._branches = {path[:end] for path in self._leaves for end in range(len(path))}

    def covers(self, path: Path) -> bool:
        """Whether this is a weight, or lies inside one such as a leaf module."""
        return any(path[: end + 1] in self._leaves for end in range(len(path)))

    def claim(self, path: Path) -> bool:
        """Takes the path, if it is free."""
        is_free = not self.covers(path) and path not in self._branches
        if is_free:
            self._leaves.add(path)
            self._branches.update(path[:end] for end in range(len(path)))
        return is_free

    def fresh(self, path: Path, other: Path) -> Path:
        """Takes `path`, or else `other` with a number after its last step."""
        count = 0
        while not self.claim(path):
            count += 1
            path = (*other[:-1], f"{other[-1]}_{count}")
        return path

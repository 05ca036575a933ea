"""What every display is written from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

from markupsafe import Markup

from .payload import VERSION, Json, without_surrogates


class Document(ABC):
    """All the decisions of a display: what is said, in which words, and what starts open."""

    #: Its name in the payload, and that of its schema.
    kind: ClassVar[str]

    @abstractmethod
    def to_text(self) -> str: ...

    @abstractmethod
    def to_html(self) -> Markup: ...

    @abstractmethod
    def to_json(self) -> Json | None:
        """The content of the payload, or ``None`` where the static output is all there is."""

    def to_payload(self) -> Json | None:
        content = self.to_json()
        if content is None:
            return None
        return without_surrogates({"version": VERSION, "kind": self.kind, "content": content})

    def narrowed(self, width: int) -> Document:
        """This document without what a terminal of so many characters has no room for."""
        return self

"""The values of a small tensor, as they stand under its row."""

from __future__ import annotations

from dataclasses import dataclass

from markupsafe import Markup

from ...document.base import Document
from ...document.payload import Json
from ...tensors.display.document import TensorDocument
from ...tensors.display.grid import digits_html
from ...tensors.display.tensor_html import body_html
from ...tensors.display.tensor_payload import tensor_payload


@dataclass(frozen=True)
class RowDigits(Document):
    """A tensor's display without the metadata that its row has already."""

    tensor: TensorDocument

    kind = "tensor"

    def to_text(self) -> str:
        return self.tensor.to_text()

    def to_html(self) -> Markup:
        digits = self.tensor.rich().digits
        if digits and digits.axes and not self.tensor.parts:
            return digits_html(digits)
        return body_html(self.tensor)

    def to_json(self) -> Json | None:
        return tensor_payload(self.tensor) if self.tensor.rich().fits_browser else None

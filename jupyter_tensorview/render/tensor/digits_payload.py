"""Being replaced by `payload.digits_payload`."""

from typing import Any

from .digits_layout import lay_out_block
from .payload import digits_payload


def block_payload(*arguments: Any) -> Any:
    return digits_payload(lay_out_block(*arguments))

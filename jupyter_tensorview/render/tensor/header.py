"""Being replaced by `layout.lay_out_digits`."""

from ...options import Options
from ...tensors.snapshot import TensorSnapshot
from ...tensors.style import PrintStyle
from .trailer import finer_style


def digits_style(snapshot: TensorSnapshot, options: Options) -> PrintStyle:
    finer = finer_style(snapshot, options)
    return finer[0] if finer else snapshot.style.under(options)

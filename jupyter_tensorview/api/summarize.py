"""``tv.summarize``."""

from __future__ import annotations

import numpy as np

from ..frames import interruptible
from ..tensors.readers.registry import source_of
from ..tensors.summary import Summary, summarize_source, why_no_statistics
from .load import Checkpoint


@interruptible
def summarize(tensor: object, exact: bool = False) -> Summary:
    """The statistics of a tensor, from one pass that copies nothing large.

    Args:
        tensor: One array or tensor, of any supported library. Or what `load` returns: an index
            is then ``(path, index)``.
        exact: Read every value. Otherwise a memory map or a tensor of more than 2**28 values is
            sampled, and a lazy array is not computed.

    Returns:
        A `Summary`, whose ``exact`` says whether every value was read.

    Raises:
        TypeError: If `tensor` is not a tensor.
        ValueError: If it has no values to read, or they are not numbers.

    >>> summary = summarize(np.array([[1.0, np.nan], [0.0, 5.0]]))
    >>> summary.mean, summary.zero_count, summary.nan_indices
    (2.0, 1, ((0, 1),))
    """
    if not isinstance(exact, int | np.bool_):
        raise TypeError(f"exact must be True or False, not {exact!r:.80}")
    if isinstance(tensor, Checkpoint):
        from ..files.summary import summarize_entries

        return summarize_entries(dict(tensor), bool(exact))
    source = source_of(tensor)
    if source is None:
        raise TypeError(
            f"summarize needs one tensor, not a {type(tensor).__name__} "
            "(view shows the statistics of a collection)"
        )
    reason = why_no_statistics(source)
    if reason:
        raise ValueError(f"cannot summarize this {source.metadata.type_name}: {reason}")
    return summarize_source(source, exact=bool(exact))

"""The statistics of a whole tensor, and the picture that suits its values."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..options import Options, ScaleOption
from .classes import MOST_CLASSES, MOST_DISTINCT, Classes, count_classes, look_like_labels
from .content import are_token_ids, is_signed_noise
from .highlights import OutlierLines, outlier_lines
from .histogram import BINS, PICKS, Histogram, histogram_of, log_histogram_of
from .image import PIXELS, Image, as_heat_map, image_layout, image_of, image_tiling
from .metadata import Metadata
from .overview import Overview
from .scale import Scale, log_scale_of, scale_of, spans_decades
from .scan.passes import sample_places, scan, scan_array, scan_many
from .scan.result import ScanRequest, ScanResult
from .scan.statistics import Statistics
from .source import Array, Source
from .summary import why_no_statistics
from .tiling import CELLS, Tiling, plan_labelled_tiling, plan_tiling

#: More floats than this along one axis are read more easily as a line than as digits.
FEW_FLOATS = 40
#: More values than this are read more easily as a picture, unless they are a table of counts.
_FEW_VALUES, _LONGEST_TABLE_SIDE = 256, 32
#: A shorter vector of integers is shown as digits, even if they are class labels.
_FEW_LABELS = 64
#: Whole lines of outliers are a larger share of the cells than a scale would leave out.
_TAIL_OF_LINES = 0.05
_ENOUGH_TO_BIN = 64
_SMALL_BINS = 24


@dataclass(frozen=True)
class Analysis:
    statistics: Statistics
    histogram: Histogram | None = None
    overview: Overview | None = None
    #: The colour scale of the overview, if that has a finite value.
    scale: Scale | None = None
    #: For a tensor that is an image: it is shown first, and the overview on request.
    image: Image | None = None
    #: For class labels: what colours the overview in place of the scale.
    classes: Classes | None = None
    outliers: tuple[OutlierLines, ...] = ()
    #: Why the `scale` option was not followed.
    refusal: str | None = None
    #: Whether the values are token ids, whose digits come first and whose mean says nothing.
    ids: bool = False


def analyze_for_display(
    source: Source, metadata: Metadata, options: Options, *, elided: bool, pictures: bool
) -> Analysis | None:
    """The analysis that a display needs, if it needs one."""
    if options.stats == "off" or why_no_statistics(source) or metadata.size == 0:
        return None
    exact, rough = options.stats == "exact", options.precision is None
    asked = options.axes is not None or options.scale in ("log", "classes")
    may_be_ids = not asked and options.scale == "auto"
    if not pictures or source.packed() is not None or not source.shape:
        if not elided:
            return None
        found = analyze(source, exact=exact, bins=0, rough=rough)
        return replace(found, ids=may_be_ids and are_token_ids(source, metadata, found.statistics))
    axes = _chosen_axes(metadata, options)
    image = False if asked and not options.image else options.image
    layout = image_layout(metadata, source.shape, image)
    wanted = layout or asked or elided or _outgrows_digits(metadata)
    if not (wanted or _may_be_many_labels(metadata)):
        return None
    # A sample has something to show only for as many cells as it has places.
    places = None if exact else sample_places(source)
    if layout:
        tiling = image_tiling(source.shape, layout, places or PIXELS)
    elif metadata.tick_labels and not places:
        tiling = plan_labelled_tiling(source.shape, axes, metadata.tick_labels)
    else:
        tiling = plan_tiling(source.shape, axes, places or CELLS)
    bins = BINS if metadata.kind != "bool" and math.prod(source.shape) >= _ENOUGH_TO_BIN else 0
    scale: ScaleOption = "linear" if layout else options.scale
    found = analyze(source, exact=exact, tiling=tiling, bins=bins, rough=rough, scale=scale)
    overview = found.overview
    if overview and layout:
        if found.scale and (options.image or not is_signed_noise(overview)):
            found = replace(found, image=image_of(layout, overview, found.scale, metadata))
        return replace(found, overview=as_heat_map(overview))
    if may_be_ids and are_token_ids(source, metadata, found.statistics):
        return replace(found, ids=True, classes=None) if wanted else None
    if overview and found.scale and _has_outliers_to_name(found, source):
        lines = outlier_lines(source, overview, found.scale)
        if lines:
            wider = scale_of(overview.grid, tail=_TAIL_OF_LINES)
            found = replace(found, outliers=lines, scale=wider)
    return found if wanted or found.classes else None


def analyze(
    source: Source,
    *,
    exact: bool = False,
    tiling: Tiling | None = None,
    bins: int = BINS,
    rough: bool = True,
    scale: ScaleOption = "linear",
) -> Analysis:
    """One scan: of everything if `exact` or within the usual limit, otherwise of a sample.

    A `rough` mean and std have at least the digits that a display shows by default.
    """
    request = replace(_request_for(tiling, bins), rough=rough)
    found = scan(source, request, exact=exact)
    linear = _analysis_of(found, tiling, bins)
    if scale == "linear" or not (linear.overview and linear.scale):
        return linear
    grid, kind = linear.overview.grid, source.metadata.kind
    typical = grid.high[~np.isnan(grid.high)] if found.picks is None else found.picks
    if scale == "classes" or (scale == "auto" and kind == "int" and look_like_labels(typical)):
        return _with_classes(linear, source, linear.overview.tiling, asked=scale == "classes")
    may_be_log = linear.scale.least >= 0 and not _sums_to_one(found.statistics, source)
    if scale == "log" or (may_be_log and spans_decades(typical)):
        return _on_log_scale(linear, linear.overview, found.picks, bins)
    return linear


def analyze_many(
    jobs: Iterable[tuple[Source, int | None]], *, exact: bool, bins: int
) -> list[Analysis]:
    """`analyze` for each source and limit, with one transfer for each device."""
    request = _request_for(None, bins)
    results = scan_many(((source, request, limit) for source, limit in jobs), exact=exact)
    return [_analysis_of(found, None, bins) for found in results]


def analyze_values(values: Array) -> Analysis:
    """The analysis of a few values that are already on the host."""
    tiling = plan_tiling(values.shape)
    return _analysis_of(scan_array(values, _request_for(tiling)), tiling, _SMALL_BINS)


def _request_for(tiling: Tiling | None, bins: int = BINS) -> ScanRequest:
    # Few bins are smooth with few values, and a table of tensors has many histograms to make.
    picks = PICKS * bins**2 // BINS**2
    return ScanRequest(tiling.steps if tiling else None, picks, extremes=True, rough=True)


def _analysis_of(found: ScanResult, tiling: Tiling | None, bins: int) -> Analysis:
    histogram = overview = scale = None
    if found.picks is not None and found.statistics.moments:
        histogram = histogram_of(found.picks, found.statistics.moments, bins)
    if tiling and found.grid:
        overview, scale = Overview(tiling, found.grid), scale_of(found.grid)
    return Analysis(found.statistics, histogram, overview, scale)


def _with_classes(linear: Analysis, source: Source, tiling: Tiling, *, asked: bool) -> Analysis:
    if _can_read_again(linear, source):
        classes = count_classes(source, tiling, MOST_CLASSES if asked else MOST_DISTINCT)
        why = f"there are more than {MOST_CLASSES} distinct values"
    else:
        classes, why = None, "counting them would read the tensor a second time"
    if classes:
        return replace(linear, classes=classes, histogram=None)
    return replace(linear, refusal=f'not applied: scale="classes", as {why}') if asked else linear


def _on_log_scale(linear: Analysis, overview: Overview, picks: Array | None, bins: int) -> Analysis:
    scale, moments = log_scale_of(overview.grid), linear.statistics.moments
    if scale is None:
        return replace(linear, refusal='not applied: scale="log", as every finite value is zero')
    if picks is None or moments is None or moments.low < 0:
        return replace(linear, scale=scale)
    return replace(linear, scale=scale, histogram=log_histogram_of(picks, moments, bins))


def _sums_to_one(statistics: Statistics, source: Source) -> bool:
    """Whether the rows look like probabilities, whose small values are meant to look like zero."""
    return abs(float(statistics.mean or 0) * source.shape[-1] - 1) < 0.01


def _can_read_again(analysis: Analysis, source: Source) -> bool:
    """A lazy array would be computed again, and a sampled file would be read beyond its limit."""
    return source.residence != "lazy" and (analysis.statistics.exact or source.residence != "disk")


def _has_outliers_to_name(analysis: Analysis, source: Source) -> bool:
    is_linear = analysis.scale is not None and not analysis.scale.floor and not analysis.classes
    is_quantity = source.metadata.kind != "bool" and not _sums_to_one(analysis.statistics, source)
    return is_linear and is_quantity and _can_read_again(analysis, source)


def _long_axes(metadata: Metadata) -> list[int]:
    return [int(length) for length in metadata.shape or () if length != 1]


def _outgrows_digits(metadata: Metadata) -> bool:
    """Whether a picture should come first although the digits leave nothing out."""
    lengths = _long_axes(metadata)
    if metadata.kind in ("float", "complex"):
        return math.prod(lengths) > (FEW_FLOATS if len(lengths) == 1 else _FEW_VALUES)
    is_table = len(lengths) == 2 and max(lengths) <= _LONGEST_TABLE_SIDE
    return math.prod(lengths) > _FEW_VALUES and not (is_table and metadata.kind == "int")


def _may_be_many_labels(metadata: Metadata) -> bool:
    """Labelled rows and columns make integers counts, as in a confusion matrix."""
    lengths = _long_axes(metadata)
    fewest = _FEW_LABELS if len(lengths) == 1 else _FEW_VALUES
    return metadata.kind == "int" and math.prod(lengths) > fewest and not any(metadata.tick_labels)


def _chosen_axes(metadata: Metadata, options: Options) -> tuple[int, ...] | None:
    if options.axes is None:
        return None
    axes = tuple(metadata.position_of(axis, "axes") for axis in options.axes)
    if len(set(axes)) < len(axes):
        raise ValueError(f"axes: {options.axes} names the same axis twice")
    return axes

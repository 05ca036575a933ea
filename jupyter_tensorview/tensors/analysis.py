"""The statistics and the pictures that one scan of a whole tensor gives."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from ..options import Options
from .histogram import BINS, PICKS, Histogram, histogram_of
from .image import PIXELS, Image, as_heat_map, image_layout, image_of, image_tiling
from .metadata import Metadata
from .overview import Overview
from .scale import Scale, scale_of
from .scan.passes import sample_places, scan, scan_array
from .scan.result import ScanRequest, ScanResult
from .scan.statistics import Statistics
from .source import Array, Source
from .summary import why_no_statistics
from .tiling import CELLS, Tiling, plan_tiling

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


def analyze_for_display(
    source: Source, metadata: Metadata, options: Options, *, elided: bool, pictures: bool
) -> Analysis | None:
    """The analysis that a display needs, if it needs one."""
    if options.stats == "off" or why_no_statistics(source) or metadata.size == 0:
        return None
    tiling, layout = _plan_picture(source, metadata, options, elided) if pictures else (None, None)
    if not (elided or tiling):
        return None
    binned = tiling and metadata.kind != "bool" and math.prod(tiling.shape) >= _ENOUGH_TO_BIN
    analysis = analyze(
        source,
        exact=options.stats == "exact",
        tiling=tiling,
        bins=BINS if binned else 0,
        rough=options.precision is None,
    )
    if layout and analysis.overview:
        image = (
            image_of(layout, analysis.overview, analysis.scale, metadata)
            if analysis.scale
            else None
        )
        return replace(analysis, image=image, overview=as_heat_map(analysis.overview))
    return analysis


def analyze(
    source: Source,
    *,
    exact: bool = False,
    limit: int | None = None,
    tiling: Tiling | None = None,
    bins: int = BINS,
    rough: bool = True,
) -> Analysis:
    """One pass: over everything if `exact` or within `limit`, otherwise over a sample.

    A `rough` mean and std have at least the digits that a display shows by default.
    """
    request = replace(_request_for(tiling, bins), rough=rough)
    return _analysis_of(scan(source, request, exact=exact, limit=limit), tiling, bins)


def analyze_values(values: Array) -> Analysis:
    """The analysis of a few values that are already on the host."""
    tiling = plan_tiling(values.shape)
    return _analysis_of(scan_array(values, _request_for(tiling)), tiling, _SMALL_BINS)


def _request_for(tiling: Tiling | None, bins: int = BINS) -> ScanRequest:
    # Few bins are smooth with few values, and a table of tensors has many histograms to make.
    picks = PICKS * bins**2 // BINS**2
    return ScanRequest(tiling.steps if tiling else None, picks, extremes=True, rough=True)


def _analysis_of(found: ScanResult, tiling: Tiling | None, bins: int = BINS) -> Analysis:
    histogram = overview = scale = None
    if found.picks is not None and found.statistics.moments:
        histogram = histogram_of(found.picks, found.statistics.moments, bins)
    if tiling and found.grid:
        overview, scale = Overview(tiling, found.grid), scale_of(found.grid)
    return Analysis(found.statistics, histogram, overview, scale)


def _plan_picture(
    source: Source, metadata: Metadata, options: Options, elided: bool
) -> tuple[Tiling | None, str | None]:
    """The tiling, if a picture is wanted, and the layout if it is an image."""
    if source.packed() is not None or not source.shape or 0 in source.shape:
        return None, None
    axes = _chosen_axes(metadata, options)
    arranged = bool(axes or options.labels)
    # A sample has something to show only for as many cells as it has places.
    places = None if options.stats == "exact" else sample_places(source)
    if options.image or not arranged:
        layout = image_layout(metadata, source.shape, options.image)
        if layout:
            return image_tiling(source.shape, layout, places or PIXELS), layout
    return plan_tiling(source.shape, axes, places or CELLS) if elided or arranged else None, None


def _chosen_axes(metadata: Metadata, options: Options) -> tuple[int, ...] | None:
    if options.axes is None:
        return None
    axes = tuple(metadata.position_of(axis, "axes") for axis in options.axes)
    if len(set(axes)) < len(axes):
        raise ValueError(f"axes: {options.axes} names the same axis twice")
    return axes

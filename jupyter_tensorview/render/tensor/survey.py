"""Renders what a pass over the whole tensor found."""

from __future__ import annotations

from markupsafe import Markup

from ...options import Options
from ...tensors.metadata import Metadata
from ...tensors.snapshot import TensorSnapshot
from ...tensors.survey import Survey
from ...tensors.tiling import Tiling
from ..markup import FAINT, badge, faint, joined, line, tag
from ..pictures.axes import axis_title
from ..pictures.canvas import SMALL
from ..pictures.figure import figure_html, image_html
from ..pictures.legend import WIDTH, colour_bar, histogram_html, key
from ..statistics import Phrase, format_statistic, phrases_of, sample_note

UNREAD = 'the rest is unchecked: stats="exact" reads it'
_APART = "\xa0\xa0 "
_CAPTION = f"{SMALL};{FAINT};white-space:pre-wrap;line-height:14px"
_COLOUR_MEANS = {"bool": "colour: True", "complex": "colour: magnitude"}


def statistics_phrases(snapshot: TensorSnapshot, options: Options) -> list[Phrase]:
    survey = snapshot.survey
    assert survey is not None
    return phrases_of(survey.statistics, snapshot.metadata.kind, survey.exact, options.precision)


def statistics_text(snapshot: TensorSnapshot, options: Options) -> str:
    """The line under the trailer, for a snapshot with a survey."""
    survey = snapshot.survey
    assert survey is not None
    said = ", ".join(map(str, statistics_phrases(snapshot, options)))
    if survey.exact:
        return said
    return f"{sample_note(survey.statistics, snapshot.metadata.size)}: {said}; {UNREAD}"


def survey_html(snapshot: TensorSnapshot, options: Options) -> Markup:
    """The statistics line and the pictures, for a snapshot with a survey."""
    survey, metadata = snapshot.survey, snapshot.metadata
    assert survey is not None
    phrases = statistics_phrases(snapshot, options)
    calm = [_phrase_html(phrase) for phrase in phrases if not phrase.alarm]
    alarms = [_phrase_html(phrase) for phrase in phrases if phrase.alarm]
    note = None if survey.exact else f"{sample_note(survey.statistics, metadata.size)}; {UNREAD}"
    return joined(
        [
            line(tag("i", note)) if note else None,
            line(joined(calm, _APART)),
            line(joined(alarms, _APART)) if alarms else None,
            _pictures(survey, metadata),
        ]
    )


def _phrase_html(phrase: Phrase) -> Markup:
    value = badge(phrase.value, phrase.alarm) if phrase.alarm else phrase.value
    return joined([faint(phrase.label) if phrase.label else None, value, phrase.where], "\xa0")


def _pictures(survey: Survey, metadata: Metadata) -> Markup | None:
    overview, image, scale = survey.overview, survey.image, survey.scale
    if overview is None:
        return None
    tiling = (image.overview if image else overview).tiling
    figure = image_html(image, metadata) if image else figure_html(overview, scale, metadata)
    barred = not image and tiling.rows is not None and metadata.kind != "bool"
    legend = [
        histogram_html(survey.histogram) if survey.histogram else None,
        colour_bar(scale, overview.grid) if scale and barred else key(overview.grid),
        tag("div", "\n".join(caption_lines(survey, tiling, metadata)), style=_CAPTION),
    ]
    column = f"display:flex;flex-direction:column;gap:8px;width:{WIDTH}px"
    row = "display:flex;flex-wrap:wrap;align-items:flex-start;gap:8px 20px;margin:8px 0 4px"
    return tag("div", figure, tag("div", *legend, style=column), style=row)


def caption_lines(survey: Survey, tiling: Tiling, metadata: Metadata) -> list[str]:
    """Which axis runs which way, and what a cell stands for."""
    panels = [axis for axis in tiling.panel_axes if tiling.cells[axis] > 1]
    drawn = [("↓", tiling.rows), ("→", tiling.columns)]
    lines = ["  ".join(f"{way} {axis_title(metadata, a)}" for way, a in drawn if a is not None)]
    if panels:
        lines.append(f"panels: {_titles(metadata, panels)}")
    if survey.image:
        black, white = (format_statistic(end, 3) for end in survey.image.range)
        lines.append(f"{survey.image.layout} image, black {black}, white {white}")
    if tiling.pooled > 1:
        lines.append(_pooling(survey, tiling))
    if metadata.kind in _COLOUR_MEANS and not survey.image:
        lines.append(_COLOUR_MEANS[metadata.kind])
    if survey.histogram:
        lines.append("histogram: √count" + ", of a sample" * survey.histogram.sampled)
    return lines


def _pooling(survey: Survey, tiling: Tiling) -> str:
    steps = [step for step in tiling.steps if step > 1]
    values = "×".join(f"{n:,}" for n in (steps if len(steps) <= 4 else [tiling.pooled])) + " values"
    if not survey.exact:
        return f"cell: a sample of {values}"
    if tiling.rows is None:
        return f"band: range of {values}"
    return f"pixel: midrange of {values}" if survey.image else f"cell: extreme of {values}"


def _titles(metadata: Metadata, axes: list[int]) -> str:
    titles = [axis_title(metadata, axis) for axis in axes]
    return " × ".join(titles if len(titles) <= 3 else [titles[0], "…", titles[-1]])

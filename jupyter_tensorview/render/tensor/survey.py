"""Renders what a pass over the whole tensor found."""

from __future__ import annotations

from markupsafe import Markup

from ...options import Options
from ...tensors.snapshot import Snapshot


def statistics_text(snapshot: Snapshot, options: Options) -> str:
    """The line under the trailer, for a snapshot with a survey."""
    return ""


def survey_html(snapshot: Snapshot, options: Options) -> Markup:
    """The statistics line and the pictures, for a snapshot with a survey."""
    return Markup()

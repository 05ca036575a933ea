"""A tensor as data for the extension. ``schema/tensor.json`` describes it."""

from __future__ import annotations

from collections.abc import Sequence

from ...options import Options
from ...tensors.excerpt import BUDGET, Excerpt
from ...tensors.scan.scanner import Scanner
from ...tensors.snapshot import TensorSnapshot
from ...tensors.survey import Survey, request_for, survey_of
from ...tensors.tiling import plan_tiling
from ..payload import Json, Line, linked, phrase, present, spaced
from ..statistics import Phrase, sample_note
from ..words import printable
from .digits_payload import excerpt_payload
from .document import TensorDocument
from .header import (
    SLICES_BESIDE_PICTURE,
    asks_for_slices,
    digit_alarms,
    digits_style,
    header_of,
    nothing_text,
)
from .picture_payload import TONES, histogram_payload, image_payload, picture_payload
from .survey import UNREAD, statistics_phrases
from .trailer import notes_of, trailer_text

#: A tensor with more digits than this on show is left to the static output.
MOST_CELLS = 20_000
#: A browser counts exactly up to here.
LARGEST_COUNT = 2**53 - 1
_MOST_CELL_BYTES = 30_000
_SMALL_BINS = 24


def to_payload(document: TensorDocument) -> Json | None:
    snapshot, options = document.snapshot, document.options
    if not fits(snapshot):
        return None
    content = tensor_payload(snapshot, options)
    cells = content["excerpt"]["digits"]["cells"] if "excerpt" in content else []
    # Long cells are in the bundle twice already. Only a raised threshold excuses a third copy.
    is_wordy = len(cells) <= BUDGET and len("".join(cells).encode()) > _MOST_CELL_BYTES
    return None if is_wordy else content


def fits(snapshot: TensorSnapshot) -> bool:
    metadata, excerpt = snapshot.metadata, snapshot.excerpt
    lengths = [length for length in metadata.shape or () if isinstance(length, int)]
    return (
        max(lengths, default=0) <= LARGEST_COUNT
        and (excerpt is None or excerpt.values.size <= MOST_CELLS)
        and all(fits(part) for _, part in snapshot.parts)
    )


def tensor_payload(snapshot: TensorSnapshot, options: Options, *, brief: bool = False) -> Json:
    """Of a snapshot that `fits`. One that is `brief` gains no pictures to switch to."""
    metadata, excerpt = snapshot.metadata, snapshot.excerpt
    survey = snapshot.survey if options.stats != "off" else None
    pictured = survey is not None and survey.has_picture
    dense = excerpt is not None and snapshot.entries is None and bool(metadata.size)
    drawn = survey if pictured or snapshot.elided or brief else _survey_of_digits(snapshot)
    parts = [
        {"label": printable(label), "tensor": tensor_payload(part, options, brief=brief)}
        for label, part in snapshot.parts
    ]
    return present(
        title=_title(snapshot, with_alarms=survey is None),
        kind=metadata.kind,
        shape=dense and list(metadata.shape or ()),
        names=[name and printable(name) for name in metadata.axis_names],
        notes=[*notes_of(snapshot), *_sample_notes(survey, metadata.size)],
        statistics=survey and _statistics(statistics_phrases(snapshot, options)),
        excerpt=excerpt and _excerpt(snapshot, excerpt, options, pictured),
        picture=drawn and picture_payload(drawn, metadata),
        image=drawn and image_payload(drawn, metadata),
        histogram=drawn and drawn.histogram and histogram_payload(drawn.histogram, metadata),
        opens=survey and pictured and _opens(survey, options),
        parts=parts,
        trailer=options.trailer,
        trailers={form: trailer_text(metadata, form) for form in ("short", "full")},
    )


def _title(snapshot: TensorSnapshot, with_alarms: bool) -> Line:
    header = header_of(snapshot.metadata)
    alarms = digit_alarms(snapshot) if with_alarms and snapshot.metadata.shape else {}
    return spaced(
        phrase(header.type_name, "faint"),
        phrase(header.dtype),
        phrase(header.shape, "strong"),
        phrase(header.state, "faint"),
        *(phrase(text, what) for what, text in alarms.items()),
    )


def _sample_notes(survey: Survey | None, size: int | None) -> list[str]:
    return (
        [f"{sample_note(survey.statistics, size)}; {UNREAD}"] if survey and not survey.exact else []
    )


def _statistics(phrases: Sequence[Phrase]) -> list[Line]:
    """The calm phrases on one line, and the alarms on the next."""
    lines: dict[bool, Line] = {False: [], True: []}
    for each in phrases:
        line = lines[each.alarm is not None]
        line += ["   "] * bool(line)
        value = phrase(each.value, TONES.get(each.alarm or "", ""))
        line += spaced(phrase(each.label, "faint"), value, separator="\xa0")
        line += linked(each.where and f" {each.where}")
    return [line for line in lines.values() if line]


def _opens(survey: Survey, options: Options) -> list[str]:
    wants_digits = asks_for_slices(options) or options.precision is not None
    return ["image" if survey.image else "heat map", *["digits"] * wants_digits]


def _excerpt(snapshot: TensorSnapshot, excerpt: Excerpt, options: Options, pictured: bool) -> Json:
    style, most_cells = digits_style(snapshot, options), None
    if pictured and excerpt.elided and len(excerpt.edges) > 2 and not asks_for_slices(options):
        most_cells = SLICES_BESIDE_PICTURE * excerpt.edges[-2].count * excerpt.edges[-1].count
    return {
        "digits": excerpt_payload(excerpt, snapshot.metadata, style, most_cells),
        "lengths": [axis.length for axis in excerpt.edges],
        "precision": style.precision,
        "threshold": min(style.threshold, LARGEST_COUNT),
        "edgeitems": min(style.edgeitems, LARGEST_COUNT),
        **present(
            entries=snapshot.entries and list(map(list, snapshot.entries)),
            nothing=not excerpt.values.size and nothing_text(snapshot),
        ),
    }


def _survey_of_digits(snapshot: TensorSnapshot) -> Survey | None:
    """A heat map and a histogram to switch to, for a tensor whose digits are all on show."""
    excerpt = snapshot.excerpt
    if excerpt is None or snapshot.entries is not None or snapshot.metadata.kind == "other":
        return None
    values = excerpt.values
    if values.size < 2 or values.dtype.kind == "O":
        return None
    tiling = plan_tiling(values.shape)
    scanner = Scanner(values.shape, request_for(tiling))
    scanner.add(values, (0,) * values.ndim)
    return survey_of(scanner.findings(), tiling, _SMALL_BINS)

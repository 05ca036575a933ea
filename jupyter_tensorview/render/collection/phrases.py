"""What a table says, in the words that its text and its HTML share."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...collections.snapshot import CollectionSnapshot, Gap, PlainRow, Row, Totals
from ...options import Options
from ...tensors.scan.statistics import Occurrences
from ...tensors.survey import Survey
from ..statistics import format_statistic, telling_digits
from ..tensor.digits import cell_texts
from ..tensor.header import digits_style
from ..words import format_bytes, format_count, format_index, format_shape, shortened

_STATISTICS = ("min", "max", "mean", "std")
_DIGITS = 3
#: About as wide as the four statistics, whose place the digits of a short tensor take.
_INLINE_WIDTH = 40
_INDICES = 3
_USUAL_TYPES = ("ndarray", "Tensor", "Parameter", "Array", "ArrayImpl")


@dataclass(frozen=True)
class Alarm:
    """``3 NaN`` and ``at [0, 1], …``."""

    is_nan: bool
    label: str
    where: str = ""


def headline(collection: CollectionSnapshot, options: Options) -> list[str]:
    """The facts that follow the collection's type."""
    totals = collection.totals
    facts = [*size_phrases(totals), *_devices(collection)]
    if totals.sampled:
        facts.append(f'{totals.sampled:,} only sampled (stats="exact" reads all)')
    if totals.unread:
        facts.append(f"{totals.unread:,} not read")
    if totals.unvisited:
        facts.append(f'{_unvisited(totals)} (stats="exact" goes further)')
    if any(isinstance(line, Gap) and line.totals.tensors for line in collection.lines):
        facts.append(
            "abridged" + " (threshold=1000 lists more)" * ((options.threshold or 0) < 1000)
        )
    partial = totals.sampled or totals.unread or totals.unvisited or totals.opaque
    if options.stats != "off" and collection.scanned and not (partial or collection.problem_count):
        facts.append("all tensors finite" if totals.others else "all finite")
    return facts


def size_phrases(totals: Totals) -> list[str]:
    shared = f" ({totals.shared:,} shared)" * bool(totals.shared)
    phrases = {
        format_count(totals.tensors, "tensor") + shared: totals.tensors,
        format_count(totals.elements, "value"): totals.elements,
        format_bytes(totals.nbytes): totals.nbytes,
        format_count(totals.others, "other entry", "other entries"): totals.others,
    }
    return [phrase for phrase, count in phrases.items() if count]


def _unvisited(totals: Totals) -> str:
    return f"{format_count(totals.unvisited, 'item')} not examined"


def gap_text(gap: Gap) -> str:
    totals = gap.totals
    sizes = " · ".join(size_phrases(totals))
    parts = [f"not listed: {sizes}" * bool(sizes), _unvisited(totals) * bool(totals.unvisited)]
    return (f"{gap.path} … " if gap.path else "… ") + "; ".join(filter(None, parts))


def total_alarms(totals: Totals) -> list[Alarm]:
    found = ((True, totals.with_nan, "NaN"), (False, totals.with_inf, "inf"))
    return [
        Alarm(is_nan, f"{what} in {format_count(count, 'row')}")
        for is_nan, count, what in found
        if count
    ]


def more_problems(collection: CollectionSnapshot) -> str | None:
    more = collection.problem_count - len(collection.problems)
    return f"… and {more:,} more with NaN or inf" if more else None


def alarms(line: Row | PlainRow) -> list[Alarm]:
    if isinstance(line, PlainRow):
        return [Alarm(line.problem == "NaN", line.problem)] if line.problem else []
    return [*_alarms(line.survey, ""), *_alarms(line.gradient_survey, " in grad")]


def _alarms(survey: Survey | None, place: str) -> Iterator[Alarm]:
    if survey is None:
        return
    for what, found in (("NaN", survey.statistics.nan), ("inf", survey.statistics.inf)):
        if found.count:
            label = f"{'≥' * (not survey.exact)}{found.count:,} {what}{place}"
            everywhere = survey.exact and found.count == survey.statistics.size
            yield Alarm(what == "NaN", label, "(every value)" if everywhere else places(found))


def places(found: Occurrences) -> str:
    """``at [0, 1], [2, 3], …``."""
    indices = [format_index(index) for index in found.first[:_INDICES] if index]
    return "at " + ", ".join(indices + ["…"] * (found.count > len(indices))) if indices else ""


def facts(row: Row) -> list[str]:
    """Shape, dtype and bytes."""
    metadata = row.metadata
    nbytes = "" if metadata.nbytes is None else format_bytes(metadata.nbytes)
    return [shortened(format_shape(metadata.shape), 80), shortened(metadata.dtype, 24), nbytes]


def figures(lines: Iterable[Row | PlainRow | Gap], options: Options) -> tuple[str, dict[str, str]]:
    """The title of the statistics, and each row's by its path, lined up under it."""
    said = {line.path: _figures(line, options) for line in lines if isinstance(line, Row)}
    numbers = [texts for texts in said.values() if len(texts) > 1]
    widths = [max(map(len, column)) for column in zip(_STATISTICS, *numbers, strict=True)]

    def aligned(texts: Sequence[str]) -> str:
        return "  ".join(map(str.rjust, texts, widths)) if len(texts) > 1 else texts[0]

    title = aligned(_STATISTICS) if numbers else "values"
    return title, {path: aligned(texts) for path, texts in said.items()}


def _figures(row: Row, options: Options) -> list[str]:
    """The digits of a short tensor, or else its four statistics, or why it has none."""
    inline = inline_digits(row, options)
    if inline is not None:
        return [inline]
    if row.unavailable or row.metadata.size == 0:
        return [shortened(row.unavailable or "empty", 100)]
    if row.survey is None or options.stats == "off":
        return [""]
    moments = row.survey.statistics.moments
    if moments is None:
        return ["no finite value" if row.survey.exact else "no finite value in a sample"]
    digits = options.precision or _DIGITS
    fine = telling_digits(moments.low, moments.high, digits)
    located = (moments.low, moments.high, moments.mean)
    return [*(format_statistic(x, fine) for x in located), format_statistic(moments.std, digits)]


def has_statistics(row: Row, options: Options) -> bool:
    surveyed = options.stats != "off" and row.survey is not None and row.survey.statistics.moments
    return bool(surveyed) and inline_digits(row, options) is None


def inline_digits(row: Row, options: Options) -> str | None:
    """All the values on one short line, if they fit."""
    digits = row.digits
    excerpt = digits.excerpt if digits else None
    if digits is None or excerpt is None or digits.entries is not None or digits.parts:
        return None
    if len(excerpt.edges) > 1 or excerpt.elided or not 0 < excerpt.values.size <= _INLINE_WIDTH:
        return None
    cells = cell_texts(excerpt, row.metadata.spelling.dialect, digits_style(digits, options))
    text = f"[{', '.join(cells)}]" if excerpt.edges else cells[0]
    return text if len(text) <= _INLINE_WIDTH else None


def has_digits_below(row: Row, options: Options) -> bool:
    return row.digits is not None and row.metadata.size != 0 and inline_digits(row, options) is None


def notes(row: Row, options: Options, with_device: bool) -> list[str]:
    metadata, survey = row.metadata, row.survey
    said: list[str | None] = [alarm.label for alarm in alarms(row)]
    said += [
        _gradient_state(row),
        metadata.device if with_device and metadata.device != "cpu" else None,
    ]
    # A subclass may give its numbers another meaning, such as a unit.
    said.append(None if metadata.type_name in _USUAL_TYPES else metadata.type_name)
    if row.same_as is not None:
        said.append(f"same as {row.same_as}")
    if survey and has_statistics(row, options):
        statistics = survey.statistics
        if metadata.kind == "float" and statistics.size > statistics.zeros >= max(
            statistics.size / 10, 10
        ):
            said.append(f"{statistics.zeros * 100 // statistics.size}% zeros")
        said.append("of magnitudes" if metadata.kind == "complex" else None)
    said.append("sampled" if survey and not survey.exact else None)
    return [shortened(note, 100) for note in (*said, *metadata.qualifiers, *metadata.notes) if note]


def _gradient_state(row: Row) -> str | None:
    state, survey = row.metadata.gradient, row.gradient_survey
    if state is None:
        return {"parameter": "frozen", "buffer": "buffer"}.get(row.role or "")
    statistics = survey.statistics if survey else None
    if statistics and (statistics.nan.count or statistics.inf.count):
        return None  # its alarm says more
    if not (survey and statistics and statistics.moments):
        return state
    if not survey.exact:
        return f"{state} (sampled)"
    if statistics.zeros == statistics.size:
        return "grad all zero"
    moments = statistics.moments
    norm = math.hypot(moments.mean, moments.std) * math.sqrt(moments.count)
    return f"grad norm {format_statistic(norm, _DIGITS)}"


def has_several_devices(collection: CollectionSnapshot) -> bool:
    # numpy's and torch's "cpu" is jax's "cpu:0".
    return len({device.removesuffix(":0") for device in collection.devices}) > 1


def _devices(collection: CollectionSnapshot) -> list[str]:
    devices = collection.devices
    if has_several_devices(collection):
        return [f"on {format_count(len(devices), 'device')}"]
    return [f"on {device}" for device in devices[:1] if not device.startswith("cpu")]

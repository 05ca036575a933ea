"""The words for the totals of a collection, of a fold and of a gap."""

from __future__ import annotations

from ...document.line import Line, Span
from ...document.words import format_bytes, format_count
from ...options import Options
from ..snapshot import CollectionSnapshot, Gap, RowGroup, Totals
from .findings import NAMES


def headline(collection: CollectionSnapshot, options: Options) -> list[str]:
    """The facts that follow the collection's type."""
    totals = collection.totals
    facts = [*size_phrases(totals), *_devices(collection)]
    if records := collection.records:
        facts = [count_records(records), *_devices(collection)]
    if totals.sampled:
        facts.append(f'{totals.sampled:,} only sampled (stats="exact" reads all)')
    if totals.unread:
        facts.append(f"{totals.unread:,} not read")
    if totals.opaque:
        facts.append(f"{format_count(totals.opaque, 'entry', 'entries')} not searched in full")
    if totals.unvisited:
        facts.append(f'{unvisited_text(totals)} (stats="exact" goes further)')
    if any(isinstance(line, Gap) and line.totals.tensors for line in collection.lines):
        may_list_more = (options.threshold or 0) < 1000
        facts.append("abridged (threshold=1000 lists more)" if may_list_more else "abridged")
    partial = totals.sampled or totals.unread or totals.unvisited or totals.opaque
    partial = partial or totals.not_numeric
    if options.stats != "off" and collection.scanned and not (partial or collection.problem_count):
        facts.append("all tensors finite" if totals.others else "all finite")
    return facts


def size_phrases(totals: Totals) -> list[str]:
    tensors = format_count(totals.tensors, "tensor")
    phrases = {
        count_parameters(totals): totals.parameters,
        f"{tensors} ({totals.shared:,} shared)" if totals.shared else tensors: totals.tensors,
        format_count(totals.elements, "value"): 0 if totals.parameters else totals.elements,
        format_bytes(totals.nbytes): totals.nbytes,
        format_count(totals.others, "other entry", "other entries"): totals.others,
    }
    return [phrase for phrase, count in phrases.items() if count]


def count_parameters(totals: Totals) -> str:
    counted = format_count(totals.parameters, "parameter")
    if totals.unvisited:
        return f"at least {counted}"
    if totals.trainable == totals.parameters:
        return counted
    return (
        f"{counted} ({totals.trainable:,} trainable)" if totals.trainable else f"{counted} (frozen)"
    )


def count_records(records: RowGroup) -> str:
    sizes = (each.unsaved if isinstance(each, Gap) else 1 for each in records.entries)
    return format_count(sum(sizes), "record")


def with_settings(type_name: str, settings: str) -> str:
    return f"{type_name}({settings})" if settings else type_name


def alarms(totals: Totals, separator: str = " ") -> Line:
    """``NaN in 2 rows`` and ``inf in 1 row``, each after the separator."""
    counts = zip(NAMES.items(), (totals.with_nan, totals.with_inf), strict=True)
    badges = (Span(f"{name} in {format_count(n, 'row')}", tone) for (tone, name), n in counts if n)
    return tuple(piece for badge in badges for piece in (separator, badge))


def unvisited_text(totals: Totals) -> str:
    return f"{format_count(totals.unvisited, 'item')} not examined"


def gap_line(gap: Gap) -> Line:
    totals = gap.totals
    sizes = " · ".join(size_phrases(totals))
    parts = [sizes and f"not listed: {sizes}", unvisited_text(totals) if totals.unvisited else ""]
    text = (f"{gap.path} … " if gap.path else "… ") + "; ".join(filter(None, parts))
    return (Span(text, "faint"), *alarms(totals, " · "))


def has_several_devices(collection: CollectionSnapshot) -> bool:
    # numpy's and torch's "cpu" is jax's "cpu:0".
    return len({device.removesuffix(":0") for device in collection.devices}) > 1


def _devices(collection: CollectionSnapshot) -> list[str]:
    devices = collection.devices
    if has_several_devices(collection):
        return [f"on {format_count(len(devices), 'device')}"]
    return [f"on {device}" for device in devices[:1] if not device.startswith("cpu")]

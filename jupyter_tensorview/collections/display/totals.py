"""The words for the totals of a collection, of a fold and of a gap."""

from __future__ import annotations

from ...document.words import format_bytes, format_count
from ...options import Options
from ..snapshot import CollectionSnapshot, Gap, Totals


def headline(collection: CollectionSnapshot, options: Options) -> list[str]:
    """The facts that follow the collection's type."""
    totals = collection.totals
    facts = [*size_phrases(totals), *_devices(collection)]
    if totals.sampled:
        facts.append(f'{totals.sampled:,} only sampled (stats="exact" reads all)')
    if totals.unread:
        facts.append(f"{totals.unread:,} not read")
    if totals.opaque:
        facts.append(f"{format_count(totals.opaque, 'entry', 'entries')} not searched in full")
    if totals.unvisited:
        facts.append(f'{_unvisited(totals)} (stats="exact" goes further)')
    if any(isinstance(line, Gap) and line.totals.tensors for line in collection.lines):
        facts.append(
            "abridged" + " (threshold=1000 lists more)" * ((options.threshold or 0) < 1000)
        )
    partial = totals.sampled or totals.unread or totals.unvisited or totals.opaque
    partial = partial or totals.not_numeric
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


def has_several_devices(collection: CollectionSnapshot) -> bool:
    # numpy's and torch's "cpu" is jax's "cpu:0".
    return len({device.removesuffix(":0") for device in collection.devices}) > 1


def _devices(collection: CollectionSnapshot) -> list[str]:
    devices = collection.devices
    if has_several_devices(collection):
        return [f"on {format_count(len(devices), 'device')}"]
    return [f"on {device}" for device in devices[:1] if not device.startswith("cpu")]

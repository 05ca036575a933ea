"""What every benchmark measures with, and the table that it prints."""

import gc
import json
import threading
import time
from collections.abc import Callable
from typing import Any

import psutil


def seconds(*calls: Callable[[], object], rounds: int = 7) -> list[float]:
    """The least time that each call takes. They take turns, so that all meet the same noise."""
    least = [float("inf")] * len(calls)
    for _ in range(rounds):
        for position, call in enumerate(calls):
            start = time.perf_counter()
            call()
            least[position] = min(least[position], time.perf_counter() - start)
    return least


def extra_memory(call: Callable[[], object]) -> int:
    """The most that resident memory rises during a call, in bytes, sampled every millisecond."""
    process, done = psutil.Process(), threading.Event()
    gc.collect()
    samples = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.001):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        call()
        samples.append(process.memory_info().rss)
    finally:
        done.set()
        watcher.join()
    return max(samples) - samples[0]


def bundle_of(displayable: Any) -> dict[str, Any]:
    """The data of an output, without its metadata."""
    bundle = displayable._repr_mimebundle_()
    return bundle[0] if isinstance(bundle, tuple) else bundle


def bundle_bytes(bundle: dict[str, Any]) -> int:
    """The size of an output as it is sent."""
    return len(json.dumps(bundle, ensure_ascii=False, separators=(",", ":")).encode())


_SCALES = {"ms": 1e3, "s": 1.0, "kB": 1e-3, "MB": 1e-6, "compiles": 1.0}


def report(what: str, ours: float, peer_name: str, peer: float, unit: str) -> None:
    """Prints one Markdown row. Figures are seconds or bytes."""
    scale, ratio = _SCALES[unit], ours / peer
    print(
        f"| {what} | {_rounded(ours * scale)} {unit} "
        f"| {peer_name}: {_rounded(peer * scale)} {unit} "
        f"| {ratio:.3g} |",
        flush=True,
    )


def report_alone(what: str, ours: float, unit: str) -> None:
    """Prints the row of a figure that no peer has."""
    print(f"| {what} | {_rounded(ours * _SCALES[unit])} {unit} | | |", flush=True)


def _rounded(figure: float) -> str:
    return f"{float(f'{figure:.3g}'):,g}"


def heading() -> None:
    print("| What | Ours | Against | Ratio |\n|---|---|---|---|")

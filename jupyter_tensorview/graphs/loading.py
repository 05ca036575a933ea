"""Runs a listing's source, and binds it to the graph's weights and constants."""

from __future__ import annotations

import functools
import linecache
import zlib
from collections.abc import Callable
from typing import Any

from .expressions import spell_path
from .model import Constant, Path, Weight
from .printer import TABLE, Listing


class _State:
    """Stands in for a module. It shares the original's tensors, but has attributes of its own."""

    def __getitem__(self, index: int) -> Any:
        return getattr(self, str(index))

    def __setitem__(self, index: int | str, value: Any) -> None:
        setattr(self, str(index), value)

    def __getattr__(self, name: str) -> Any:
        message = vars(self).get(f"missing {name}")
        raise RuntimeError(message) if message else AttributeError(name)


def load(listing: Listing) -> Callable[..., Any]:
    table = _State()
    for constant, name in listing.constants.items():
        _attach(table, name, constant, listing)
    namespace: dict[str, Any] = {"__name__": "program", TABLE: table}
    exec(_compile(listing.source), namespace)

    entry = listing.graph.entry
    function: Callable[..., Any]
    if () in listing.graph.objects:
        function = getattr(_build_self(listing, namespace), entry.name)
    else:
        function = namespace[listing.names[entry]]
        if entry.method:
            function = function.__get__(_build_self(listing, namespace))
    renamed = {old: new for old, new in listing.renamed.items() if old != new}
    if not renamed:
        return function

    @functools.wraps(function)
    def with_original_keywords(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **{renamed.get(key, key): value for key, value in kwargs.items()})

    return with_original_keywords


def _compile(source: str) -> Any:
    # Registering the text lets a traceback show the printed line that failed.
    filename = f"<program {zlib.crc32(source.encode()):08x}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    return compile(source, filename, "exec", dont_inherit=True, optimize=0)


def _build_self(listing: Listing, namespace: dict[str, Any]) -> _State:
    objects: dict[Path, _State] = {}
    owned = {weight.path for weight in listing.graph.weights}

    def object_at(path: Path) -> _State:
        if path not in objects:
            printed = listing.graph.objects.get(path)
            bases = (namespace[listing.names[printed]], _State) if printed else (_State,)
            objects[path] = type(bases[0].__name__, bases, {})()
            if path:
                object_at(path[:-1])[path[-1]] = objects[path]
        return objects[path]

    for path in listing.graph.objects:
        object_at(path)
    for weight in listing.graph.weights:
        if not any(weight.path[:end] in owned for end in range(len(weight.path))):
            _attach(object_at(weight.path[:-1]), str(weight.path[-1]), weight, listing)
    return object_at(())


def _attach(owner: _State, name: str, data: Weight | Constant, listing: Listing) -> None:
    if data.read:
        vars(owner)[name] = data.read()
        return
    lines = (line for segment in listing.segments for line in segment.lines if data in line.uses)
    op = next((origin.op for line in lines for origin in line.origins[::-1] if origin.op), "")
    label = spell_path(data.path) if isinstance(data, Weight) else f"{TABLE}.{name}"
    message = f"{op or 'the program'} cannot run: the graph has no data for {label}"
    vars(owner)[f"missing {name}"] = message

"""Runs a listing's source, and binds it to the graph's weights and constants."""

from __future__ import annotations

import functools
import inspect
import linecache
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .expressions import spell_path
from .model import Constant, Function, Path, Weight
from .nodes import every_node, operands_of
from .paths import WeightPaths
from .printer import TABLE, Listing
from .walk import subexpressions


class _State:
    """Stands in for a module. It shares the original's tensors, but has attributes of its own."""

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return getattr(self, str(index))
        names = (name.removeprefix("missing ") for name in vars(self))
        length = max((int(name) + 1 for name in names if name.isdecimal()), default=0)
        return [self[item] for item in range(length)[index]]

    def __iter__(self) -> Iterator[Any]:
        return iter(self[:])

    def __setitem__(self, index: int | str, value: Any) -> None:
        setattr(self, str(index), value)

    def __getattr__(self, name: str) -> Any:
        message = vars(self).get(f"missing {name}")
        raise RuntimeError(message) if message else AttributeError(name)


def load(listing: Listing) -> Callable[..., Any]:
    graph, table = listing.graph, _State()
    for constant, name in listing.constants.items():
        if constant.read:
            table[name] = constant.read()
        else:
            _mark_missing(table, name, f"{TABLE}.{name}", _first_readers(listing).get(constant))
    namespace: dict[str, Any] = {"__name__": "program", TABLE: table}
    exec(_compile(listing.source), namespace)

    function: Callable[..., Any]
    if () in graph.objects:
        function = getattr(_build_self(listing, namespace, {}), graph.entry.name)
    elif graph.arguments:
        return _taking_weights(listing, namespace)
    else:
        function = namespace[listing.names[graph.entry]]
        if graph.entry.method:
            function = function.__get__(_build_self(listing, namespace, {}))
    renamed = {old: new for old, new in listing.renamed.items() if old != new}
    if not renamed:
        return function

    @functools.wraps(function)
    def with_original_keywords(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **{renamed.get(key, key): value for key, value in kwargs.items()})

    return with_original_keywords


def _taking_weights(listing: Listing, namespace: dict[str, Any]) -> Callable[..., Any]:
    """The entry, for a graph whose caller passes the weights among the inputs."""
    entry, weights = namespace[listing.names[listing.graph.entry]], dict(listing.graph.arguments)
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, kind) for name in weights])

    def forward(*args: Any, **kwargs: Any) -> Any:
        given = [
            (weights[name], arg) for name, arg in signature.bind(*args, **kwargs).arguments.items()
        ]
        state = _build_self(listing, namespace, {weight: arg for weight, arg in given if weight})
        return entry(state, *(arg for weight, arg in given if weight is None))

    return forward


def _compile(source: str) -> Any:
    # Registering the text lets a traceback show the printed line that failed.
    filename = f"<program {zlib.crc32(source.encode()):08x}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    return compile(source, filename, "exec", dont_inherit=True, optimize=0)


def _build_self(listing: Listing, namespace: dict[str, Any], given: Mapping[Weight, Any]) -> _State:
    graph = listing.graph
    objects: dict[Path, _State] = {}
    owned = WeightPaths(weight.path for weight in graph.weights)
    readers = functools.cache(lambda: _first_readers(listing))
    # Reading may copy, and several paths may lead to one tensor.
    data_of = functools.cache(lambda read: read())

    def object_at(path: Path) -> _State:
        if path not in objects:
            printed = graph.objects.get(path)
            cls = namespace[listing.names[printed]] if printed else None
            objects[path] = type(cls.__name__, (cls, _State), {})() if cls else _State()
            if path:
                vars(object_at(path[:-1]))[str(path[-1])] = objects[path]
        return objects[path]

    for path in graph.objects:
        object_at(path)
    for weight in graph.weights:
        if owned.covers(weight.path[:-1]):
            continue
        owner, name = object_at(weight.path[:-1]), str(weight.path[-1])
        if weight in given or weight.read:
            vars(owner)[name] = given[weight] if weight in given else data_of(weight.read)
        else:
            _mark_missing(owner, name, spell_path(weight.path), readers().get(weight))
    return object_at(())


def _mark_missing(owner: _State, name: str, label: str, op: str | None) -> None:
    vars(owner)[f"missing {name}"] = (
        f"{op or 'the program'} cannot run: the graph has no data for {label}"
    )


def _first_readers(listing: Listing) -> dict[Weight | Constant, str]:
    """The first op that reads each weight and constant."""
    functions = [listing.original.entry, *(f for f in listing.names if isinstance(f, Function))]
    readers: dict[Weight | Constant, str] = {}
    for node in every_node(node for function in functions for node in function.body):
        for part in subexpressions(operands_of(node)):
            if isinstance(part, Weight | Constant) and node.origin.op:
                readers.setdefault(part, node.origin.op)
    return readers

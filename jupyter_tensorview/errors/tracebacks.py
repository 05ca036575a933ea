"""Reads the modules and tensors behind an exception from the frames of its traceback."""

from __future__ import annotations

import dis
import linecache
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from textwrap import dedent
from traceback import format_exception_only, walk_tb
from types import FrameType
from typing import Any

from ..collections.containers import opener_of
from ..collections.torch_modules import is_module_class
from ..frames import Author, author_of
from ..graphs.model import Location
from ..tensors.readers.registry import is_tensor_class, package_of, source_of

#: The last is where torch fails if the arguments do not fit `forward`, or if that is scripted.
_FORWARD = ("forward", "__call__", "_call_impl")
_MOST_FRAMES, _MOST_TENSORS, _MOST_ITEMS, _MOST_VISITS = 8, 30, 8, 100_000
_MOST_MESSAGE_LINES, _MOST_STATEMENT_LINES, _LONGEST_LINE = 12, 10, 500


@dataclass(frozen=True)
class TensorVariable:
    name: str
    shape: tuple[int | str, ...] | None
    dtype: str
    device: str
    #: Whether the line that failed mentions it.
    is_mentioned: bool


@dataclass(frozen=True)
class ModulePlace:
    #: From the outermost module that holds it; empty for that module itself.
    path: str
    class_name: str


@dataclass(frozen=True)
class StackFrame:
    function: str
    location: Location
    module: ModulePlace | None
    tensors: tuple[TensorVariable, ...]
    tensors_left_out: int


@dataclass(frozen=True)
class ErrorSnapshot:
    """It refers to no frame, tensor or module."""

    class_name: str
    message: tuple[str, ...]
    #: The innermost module that was running.
    module: ModulePlace | None
    #: Innermost first.
    frames: tuple[StackFrame, ...]
    frames_left_out: int


def snapshot_error(error: BaseException) -> ErrorSnapshot:
    """Keeps the user's own frames, that of the innermost module, and the last with a tensor."""
    frames = list(dict.fromkeys(_frames_of(error)))
    places = _module_places([frame for frame, _ in frames])
    chosen = {at for at, (frame, _) in enumerate(frames) if _is_users(frame)}
    chosen.update([max(places)] if places else ())
    # A library's function, such as an attention kernel, may have failed on tensors of its own.
    deeper = range(len(frames) - 1, max(chosen, default=-1), -1)
    chosen.update(islice((at for at in deeper if any(_tensors_in(frames[at][0]))), 1))
    order = sorted(chosen, reverse=True)
    kept = order if len(order) <= _MOST_FRAMES else [*order[: _MOST_FRAMES - 1], order[-1]]
    return ErrorSnapshot(
        type(error).__name__,
        _message(error),
        places[max(places)] if places else None,
        tuple(_stack_frame(*frames[at], places.get(at)) for at in kept),
        len(order) - len(kept),
    )


def _frames_of(error: BaseException) -> Iterator[tuple[FrameType, int]]:
    """Outermost first, on through each exception that another was raised from."""
    seen: set[int] = set()
    cause: BaseException | None = error
    # jax's causes repeat the same stack in another form.
    while cause and id(cause) not in seen and not (seen and package_of(type(cause)) == "jax"):
        seen.add(id(cause))
        yield from walk_tb(cause.__traceback__)
        cause = cause.__cause__


def _message(error: BaseException) -> tuple[str, ...]:
    # Unlike str, this survives an exception whose own __str__ raises.
    parts = format_exception_only(type(error), error)
    written = next(part for part in parts if not part.startswith(" "))
    lines = written.partition(": ")[2].strip().expandtabs(4).splitlines()
    # A message that holds a traceback, as TorchScript's and a DataLoader's do, ends with the cause.
    shown = _both_ends(lines, _MOST_MESSAGE_LINES, "…")
    return tuple(line[:_LONGEST_LINE] + "…" * bool(line[_LONGEST_LINE:]) for line in shown)


def _both_ends(lines: Sequence[str], most: int, gap: str) -> Sequence[str]:
    return lines if len(lines) <= most else [*lines[: most // 2], gap, *lines[-(most // 2) :]]


def _is_users(frame: FrameType) -> bool:
    return author_of(frame.f_code.co_filename) is Author.USER


def _module_places(frames: Sequence[FrameType]) -> dict[int, ModulePlace]:
    """For each frame that runs a method of a module, by its position."""
    places: dict[int, ModulePlace] = {}
    paths: dict[int, str] = {}
    for at, frame in enumerate(frames):
        code = frame.f_code
        owner = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
        if not _is_layer(owner):
            continue
        if id(owner) not in paths:
            paths.update(_paths_within(owner))
        # flax's linen makes a submodule inside its parent's call, and gives it its own path.
        scope = getattr(vars(owner).get("scope"), "path", None)
        path = ".".join(scope) if type(scope) is tuple else paths[id(owner)]
        if code.co_name in _FORWARD or _is_users(frame):
            places[at] = ModulePlace(path, type(owner).__name__)
    return places


def _is_layer(owner: object) -> bool:
    packages = {package_of(base) for base in type(owner).__mro__ if base.__name__ == "Module"}
    return bool(packages & {"torch", "flax", "equinox", "haiku"})


def _paths_within(root: object) -> dict[int, str]:
    """The shortest path to each object that a module holds, by id."""
    paths, pending = {id(root): ""}, [root]
    for parent in islice(pending, _MOST_VISITS):
        for key, child in _attributes(parent).items() if _is_layer(parent) else _items(parent):
            if id(child) not in paths and not is_tensor_class(type(child)):
                paths[id(child)] = f"{paths[id(parent)]}.{key}".lstrip(".")
                pending.append(child)
    return paths


def _items(container: object) -> Iterator[tuple[Any, Any]]:
    opener = opener_of(type(container))
    contents = opener(container) if opener else None
    return zip(contents.keys, contents.values, strict=False) if contents else iter(())


def _stack_frame(frame: FrameType, line: int, module: ModulePlace | None) -> StackFrame:
    file, text = frame.f_code.co_filename, _statement(frame, line)
    words = set(re.findall(r"\w+", text))
    tensors = [
        _variable(name, tensor, is_mentioned=variable in words)
        for variable, name, tensor in _tensors_in(frame)
    ]
    tensors.sort(key=lambda tensor: not tensor.is_mentioned)
    place = Location(file, line).shortened()
    shown = _both_ends(text.split("\n"), _MOST_STATEMENT_LINES, "    …")
    return StackFrame(
        frame.f_code.co_name,
        Location(place.file, line, "\n".join(shown)),
        module,
        tuple(tensors[:_MOST_TENSORS]),
        max(len(tensors) - _MOST_TENSORS, 0),
    )


def _statement(frame: FrameType, line: int) -> str:
    """The line, and those that follow until its brackets close."""
    lines: list[str] = []
    for text in linecache.getlines(frame.f_code.co_filename, frame.f_globals)[line - 1 : line + 40]:
        lines.append(text.rstrip())
        joined = "".join(lines)
        if sum(map(joined.count, "([{")) <= sum(map(joined.count, ")]}")):
            break
    return dedent("\n".join(lines))


def _tensors_in(frame: FrameType) -> Iterator[tuple[str, str, object]]:
    """Each tensor that a frame can see: the word that reaches it, its whole name, and itself."""
    variables = _variables(frame)
    named = set(map(id, variables.values()))
    for name, value in variables.items():
        if is_tensor_class(type(value)):
            yield name, name, value
        elif name == "self":
            for key, item in _attributes(value).items():
                if is_tensor_class(type(item)):
                    yield key, f"{name}.{key}", item
        elif not is_module_class(type(value)):
            for key, item in islice(_items(value), _MOST_ITEMS):
                if is_tensor_class(type(item)) and id(item) not in named:
                    yield name, _item_name(name, value, key), item


def _variables(frame: FrameType) -> dict[str, Any]:
    """The locals, and of the globals only those that the code reads: a notebook has hundreds."""
    is_top_level = frame.f_locals is frame.f_globals
    loads = ("LOAD_GLOBAL", "LOAD_NAME")
    read = [each.argval for each in dis.get_instructions(frame.f_code) if each.opname in loads]
    found = {name: frame.f_globals[name] for name in read if name in frame.f_globals}
    return found if is_top_level else {**frame.f_locals, **found}


def _attributes(owner: object) -> dict[str, Any]:
    """Those in its `__dict__`, and a module's weights, which are kept elsewhere."""
    members = {str(key): item for key, item in islice(_items(owner), 1000)}
    return {**members, **getattr(owner, "__dict__", {})}


def _item_name(name: str, container: object, key: object) -> str:
    is_field = isinstance(key, str) and not isinstance(container, Mapping)
    return f"{name}.{key}" if is_field else f"{name}[{key!r:.60}]"


def _variable(name: str, tensor: object, *, is_mentioned: bool) -> TensorVariable:
    source = source_of(tensor)
    assert source is not None
    metadata = source.metadata
    device = metadata.device or ("cpu" if source.residence == "memory" else "")
    return TensorVariable(name, metadata.shape, metadata.dtype[:100], device, is_mentioned)

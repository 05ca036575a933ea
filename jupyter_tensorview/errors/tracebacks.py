"""Reads the modules and tensors behind an exception from the frames of its traceback."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from textwrap import dedent
from traceback import format_exception_only

from ..collections.leaves import leaves
from ..collections.paths import joined_path
from ..collections.torch_modules import is_module_class
from ..document.words import format_shape, shortened
from ..graphs.model import Location, Scope
from ..tensors.readers.registry import is_tensor_class, package_of, source_of
from .frames import FailedFrame, LayerPaths, is_layer, members_of
from .operands import (
    OperandMaker,
    OperandTracer,
    may_be_tensor,
    operands_of,
    probing_line,
    size_in_message,
)

#: The last is where torch fails if the arguments do not fit `forward`, or if that is scripted.
_FORWARD = ("forward", "__call__", "_call_impl")
_MOST_FRAMES, _MOST_TENSORS, _MOST_ITEMS, _MOST_VISITS = 8, 30, 8, 100
_MOST_MESSAGE_LINES, _MOST_STATEMENT_LINES, _LONGEST_LINE, _LONGEST_NAME = 12, 10, 500, 80


@dataclass(frozen=True)
class TensorVariable:
    name: str
    shape: tuple[int | str, ...] | None
    dtype: str
    device: str
    #: Whether the line that failed mentions it.
    is_mentioned: bool


@dataclass(frozen=True)
class FailedOperand:
    """An operand of the op that raised."""

    code: str
    #: Its shape, or the part of it that the message gives, or "".
    shape: str
    #: Whether the traceback holds it, as it does a variable.
    is_held: bool
    maker: OperandMaker | None


@dataclass(frozen=True)
class StackFrame:
    function: str
    location: Location
    module: Scope | None
    tensors: tuple[TensorVariable, ...]
    tensors_left_out: int


@dataclass(frozen=True)
class ErrorSnapshot:
    """It refers to no frame, tensor or module."""

    class_name: str
    message: tuple[str, ...]
    #: The innermost module that was running.
    module: Scope | None
    #: Innermost first.
    frames: tuple[StackFrame, ...]
    frames_left_out: int
    operands: tuple[FailedOperand, ...]
    #: The line that makes the failed call again under a probe, or "".
    probe: str


def snapshot_error(error: BaseException) -> ErrorSnapshot:
    """Keeps the user's own frames, that of the innermost module, and the last with a tensor."""
    frames, paths = list(dict.fromkeys(_frames_of(error))), LayerPaths()
    places = {
        at: paths.place_of(each.layer) for at, each in enumerate(frames) if each.layer is not None
    }
    places = {
        at: place
        for at, place in places.items()
        if frames[at].frame.f_code.co_name in _FORWARD or frames[at].is_users
    }
    chosen = {at for at, each in enumerate(frames) if each.is_users}
    chosen.update([max(places)] if places else ())
    message = _message(error)
    callers = [frames[at] for at in sorted(chosen | places.keys())]
    operands = _operands(
        [each for each in callers if each.frame.f_code.co_name != _FORWARD[-1]], paths, message
    )
    # A library's function, such as an attention kernel, may have failed on tensors of its own.
    deeper = range(len(frames) - 1, max(chosen, default=-1), -1)
    chosen.update(islice((at for at in deeper if any(_tensors_in(frames[at]))), 1))
    order = sorted(chosen, reverse=True)
    kept = order if len(order) <= _MOST_FRAMES else [*order[: _MOST_FRAMES - 1], order[-1]]
    return ErrorSnapshot(
        type(error).__name__,
        message,
        places[max(places)] if places else None,
        tuple(_stack_frame(frames[at], places.get(at)) for at in kept),
        len(order) - len(kept),
        operands,
        probing_line([each for each in frames if each.is_users]),
    )


def _frames_of(error: BaseException) -> Iterator[FailedFrame]:
    """Outermost first, on through each exception that another was raised from."""
    seen: set[int] = set()
    cause: BaseException | None = error
    # jax's causes repeat the same stack in another form.
    while cause and id(cause) not in seen and not (seen and package_of(type(cause)) == "jax"):
        seen.add(id(cause))
        step = cause.__traceback__
        while step:
            callee = step.tb_next.tb_frame if step.tb_next else None
            yield FailedFrame(step.tb_frame, step.tb_lineno, step.tb_lasti, callee)
            step = step.tb_next
        cause = cause.__cause__


def _operands(
    callers: Sequence[FailedFrame], paths: LayerPaths, message: Sequence[str]
) -> tuple[FailedOperand, ...]:
    """Of the op that raised in the last of the frames. None unless a tensor is among them."""
    if not callers or (failed := callers[-1].failed) is None:
        return ()
    frame, nodes = callers[-1], operands_of(failed)
    tracer = OperandTracer(callers[-_MOST_FRAMES:], paths)
    found = []
    for position, node in enumerate(nodes):
        code, source = shortened(ast.unparse(node), _LONGEST_NAME), source_of(frame.value_of(node))
        maker = tracer.maker_of(node)
        if source is not None:
            found.append(FailedOperand(code, format_shape(source.metadata.shape), True, maker))
        elif maker or may_be_tensor(node, frame):
            is_binary = len(nodes) == 2 and not isinstance(failed, ast.Call)
            size = size_in_message(" ".join(message), position) if is_binary else ""
            found.append(FailedOperand(code, size, False, maker))
    return tuple(found)


def _message(error: BaseException) -> tuple[str, ...]:
    # Unlike str, this survives an exception whose own __str__ raises.
    parts = format_exception_only(type(error), error)
    written = next(part for part in parts if not part.startswith(" "))
    lines = written.partition(": ")[2].strip().expandtabs(4).splitlines()
    # A message that holds a traceback, as TorchScript's and a DataLoader's do, ends with the cause.
    shown = _both_ends(lines, _MOST_MESSAGE_LINES, "…")
    return tuple(shortened(line, _LONGEST_LINE) for line in shown)


def _both_ends(lines: Sequence[str], most: int, gap: str) -> Sequence[str]:
    return lines if len(lines) <= most else [*lines[: most // 2], gap, *lines[-(most // 2) :]]


def _stack_frame(frame: FailedFrame, module: Scope | None) -> StackFrame:
    code, text = frame.frame.f_code, _statement(frame)
    words = set(re.findall(r"\w+", text))
    tensors = [
        _variable(name, tensor, is_mentioned=variable in words)
        for variable, name, tensor in _tensors_in(frame)
    ]
    tensors.sort(key=lambda tensor: not tensor.is_mentioned)
    place = Location(code.co_filename, frame.line).shortened()
    shown = _both_ends(text.split("\n"), _MOST_STATEMENT_LINES, "    …")
    return StackFrame(
        code.co_name,
        Location(place.file, frame.line, "\n".join(shown)),
        module,
        tuple(tensors[:_MOST_TENSORS]),
        max(len(tensors) - _MOST_TENSORS, 0),
    )


def _statement(frame: FailedFrame) -> str:
    """From the line that failed to the end of its statement, or of the head of its block."""
    node = frame.enclosing[-1] if frame.enclosing else None
    head = [getattr(node, name, None) for name in ("test", "iter")]
    ends = [getattr(x, "end_lineno", 0) for x in (head if hasattr(node, "body") else [node])]
    lines = frame.lines[frame.line - 1 : max(frame.line, *ends)]
    return dedent("\n".join(line.rstrip() for line in lines))


def _tensors_in(frame: FailedFrame) -> Iterator[tuple[str, str, object]]:
    """Each tensor that a frame can see: the word that reaches it, its whole name, and itself."""
    named = set(map(id, frame.variables.values()))
    for name, value in frame.variables.items():
        if is_tensor_class(type(value)):
            yield name, name, value
        elif name == "self":
            for key, item in members_of(value).items():
                if is_tensor_class(type(item)):
                    yield key, joined_path(name, key), item
        elif not (is_module_class(type(value)) or is_layer(value)):
            for path, item in islice(
                leaves([(name, value)], most_visits=_MOST_VISITS), _MOST_ITEMS
            ):
                if id(item) not in named:
                    yield name, path, item


def _variable(name: str, tensor: object, *, is_mentioned: bool) -> TensorVariable:
    source = source_of(tensor)
    assert source is not None
    metadata = source.metadata
    device = metadata.device or ("cpu" if source.residence == "memory" else "")
    return TensorVariable(name, metadata.shape, metadata.dtype[:100], device, is_mentioned)

"""The call that is probed, and the interface through which a framework records it."""

from __future__ import annotations

import inspect
import linecache
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from traceback import walk_tb
from typing import TYPE_CHECKING, Any

from ...collections.containers import opener_of
from ...collections.leaves import Named, leaves
from ...collections.torch_modules import is_module_class
from ...frames import is_plumbing
from ...graphs.model import Apply, Global, Location
from ..events import CallSite, EventStream, OpCall, ValueState
from ..facts import CallFacts

if TYPE_CHECKING:
    from .state import Changes, HeldState

_RECORDING = os.path.dirname(__file__) + os.sep
_DEVICE_ERROR = re.compile(r"(CUDA|HIP|XPU) error: (?!out of memory)|device-side assert")


@dataclass(frozen=True)
class OnnxModel:
    #: A ModelProto or its bytes. None for a session whose model cannot be had.
    proto: Any
    #: The tensors that it keeps in other files, by name.
    external: Mapping[str, Any] | None = None
    #: The onnxruntime session that really runs it, if any.
    session: Any = None


@dataclass(frozen=True)
class UserCall:
    function: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    backward: bool

    @property
    def title(self) -> str:
        function = self.function.func if isinstance(self.function, partial) else self.function
        name = getattr(function, "__name__", None) or getattr(function, "original_name", None)
        return name if isinstance(name, str) else type(function).__name__

    def arguments(self) -> list[Named]:
        """Under the names of the function's parameters, where it has any."""
        callee = self.function.forward if is_module_class(type(self.function)) else self.function
        names = [*_parameter_names(callee)][: len(self.args)]
        rest = range(len(self.args) - len(names))
        names += [f"args[{number}]" if len(rest) > 1 or names else "x" for number in rest]
        return [*zip(names, self.args, strict=True), *self.kwargs.items()]

    def captured(self) -> list[Named]:
        """What the function reaches besides its arguments: its owner, closure and globals."""
        function, found = self.function, []
        if isinstance(function, OnnxModel):
            return []
        while isinstance(function, partial):
            found += [*zip(_parameter_names(function.func), function.args, strict=False)]
            found += function.keywords.items()
            function = function.func
        owner = function.__self__ if inspect.ismethod(function) else function
        if is_module_class(type(owner)):
            return [("self", owner), *found]
        if not inspect.isroutine(owner):
            found += getattr(owner, "__dict__", {}).items()
        plain = inspect.unwrap(function.__func__ if inspect.ismethod(function) else function)
        return found + (variables_of(plain) if inspect.isfunction(plain) else [])


class Recorder:
    """Reports to an event stream the ops of one framework that run while it is `watching`.

    This base class sees no op, and serves for a function of plain Python and numpy.
    """

    #: How the display names the kind of program.
    dialect = "Python"
    #: This framework's tensors among the call's arguments.
    arguments: Sequence[Named] = ()
    #: An exception from the recorder's own work, which the user's code may have caught or wrapped.
    own_error: Exception | None = None
    #: The compiler whose code was run op by op instead, if any.
    skipped_compiler = ""
    #: Whether its op-by-op run is our own imitation, which may lack some op.
    may_fail_op_by_op = False
    #: False if there is no op-by-op run at all.
    sees_ops = True

    def __init__(self, events: EventStream, user_call: UserCall) -> None:
        self.events, self.user_call = events, user_call
        self.title = user_call.title

    def module_paths(self) -> Mapping[int, str]:
        """By the id of each module that is known before the call."""
        return {}

    def begin(self, held: HeldState) -> None:
        """Is told, just before the call, of all that the caller holds."""

    def watching(self) -> AbstractContextManager[object]:
        return nullcontext()

    def call(self) -> Any:
        return call_through(self.user_call.function, self.user_call.args, self.user_call.kwargs)

    def backward(self, output: Any) -> Sequence[Named]:
        """Runs the backward pass, and gives each gradient under the name of its variable."""
        raise ValueError("backward=True is for torch and jax, and neither has been imported")

    def states_of(self, tensors: Sequence[object]) -> list[ValueState | None]:
        """None for a tensor of another framework."""
        return [None] * len(tensors)

    def gradients(self) -> list[Named]:
        """The gradients that the function itself has left in its variables."""
        return []

    def changed_state(self, changes: Changes, returned: Sequence[Named]) -> list[Named]:
        """This framework's tensors that the call has written to, or put in the caller's hands."""
        return []

    def why_no_rerun(self) -> str:
        return ""

    def drew_random_numbers(self) -> bool:
        return False

    def copy_of(self, tensor: object) -> object:
        """The tensor itself, unless it is this framework's and can be written to."""
        return tensor

    def restore(self) -> None:
        """Undoes what the call has done to this framework's tensors and generators."""

    def call_compiled(self) -> tuple[Any, Sequence[Named]]:
        """Makes the call unwatched, and gives its output and the gradients of `backward`."""
        return Recorder.call(self), ()

    def describe(self, facts: CallFacts) -> None:
        """Adds what only this framework knows, once the call has ended."""

    def report_failure(self, error: Exception) -> None:
        """Emits the op, or the function, that raised this."""
        steps = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
        lines = [location_at(file, line) for file, line in steps if not is_plumbing(file)]
        site = CallSite(location=lines[-1] if lines else None)
        self.events.fail(OpCall("", site, lambda: Apply(Global("raised_with"))), ())

    def recover_from_interrupt(self) -> None:
        """Restores the framework's settings, which an interrupt may have left half changed."""

    def close(self) -> None:
        """Releases the call's tensors now, and not at the next garbage collection."""


def _parameter_names(function: Any) -> Iterator[str]:
    if (schema := getattr(function, "schema", None)) is not None and hasattr(schema, "arguments"):
        yield from (argument.name for argument in schema.arguments if argument.name != "self")
        return
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # a builtin may have no signature
        return
    yield from (
        p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
    )


def variables_of(function: Any) -> list[Named]:
    """The variables of its closure, and the globals that it names."""
    code, found = function.__code__, []
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            found.append((name, cell.cell_contents))
        except ValueError:  # a variable that has no value yet
            continue
    codes = [code]
    for outer in codes:
        codes += filter(inspect.iscode, outer.co_consts)
    names = dict.fromkeys(name for each in codes for name in each.co_names)
    return found + [(n, function.__globals__[n]) for n in names if n in function.__globals__]


def contained(named: Sequence[Named]) -> list[Named]:
    """The items of nested containers. A module or any other object is an item, and stays shut."""
    return [*leaves(named, lambda cls: is_module_class(cls) or opener_of(cls) is None)]


def location_at(file: str, line: int) -> Location:
    return Location(file, line, linecache.getline(file, line).strip())


def scalar_loss(output: Any, tensor_class: type) -> list[Any]:
    """The output, or what may be the loss in a transformers output, a dict or a tuple."""
    loss = output.get("loss", output) if isinstance(output, Mapping) else output
    found = (leaf for _, leaf in contained([("", getattr(loss, "loss", loss))]))
    tensors: list[Any] = [leaf for leaf in found if isinstance(leaf, tensor_class)]
    scalars = [tensor for tensor in tensors if math.prod(tensor.shape) == 1]
    if not scalars:
        what = f"shape {tuple(tensors[0].shape)}" if tensors else f"type {type(output).__name__}"
        raise ValueError(
            f"backward=True needs a scalar tensor as the output, and this one has {what}: "
            "probe a function that returns the loss, such as lambda x: model(x).sum()"
        )
    return scalars


def call_through(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Calls the user's code or op. `is_the_calls_own` looks for this frame in a traceback."""
    return function(*args, **kwargs)


def is_the_calls_own(error: BaseException) -> bool:
    """Whether an exception is the probed call's, and not one from the probe's bookkeeping."""
    codes = [frame.f_code for frame, _ in walk_tb(error.__traceback__)]
    ours = (code for code in reversed(codes) if code.co_filename.startswith(_RECORDING))
    return next(ours) is call_through.__code__ or is_device_error(error)


def is_device_error(error: BaseException) -> bool:
    """Whether an accelerator has reported that a kernel failed, which it does at a later read."""
    return isinstance(error, RuntimeError) and bool(_DEVICE_ERROR.search(message_of(error)))


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:  # noqa: BLE001 - its class may define `__str__`
        return "<its message could not be read>"


def descends_from(error: BaseException | None, earlier: BaseException) -> bool:
    seen = set()
    while error is not None and error is not earlier and id(error) not in seen:
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return error is earlier

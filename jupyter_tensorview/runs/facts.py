"""What is known of a call besides its ops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .events import ValueState
from .results import KeptItem, PlainValue


@dataclass(frozen=True, slots=True)
class ModuleFacts:
    """A torch module as it was when the call ended."""

    #: The name of its class.
    kind: str
    #: The elements of its parameters and its children's. A tied parameter counts once.
    parameters: int
    training: bool


@dataclass(frozen=True, slots=True)
class Precision:
    """The devices and settings that decide how exact a run's float32 is."""

    #: Their kinds, such as "cpu" and "cuda".
    devices: tuple[str, ...] = ()
    #: The dtype of the autocast region in which the call was made, or "".
    autocast: str = ""
    #: What products of float32 may be computed in there: "float32", "tf32" or "bfloat16".
    matmul: str = "float32"
    convolution: str = "float32"


@dataclass(frozen=True, slots=True)
class CompiledCall:
    """How the results of compiled code stand to those of the same code run op by op."""

    #: "torch.compile", "jax.jit" or "onnxruntime".
    compiler: str
    #: Whether some result differs by more than rounding, or in its NaN or inf.
    differs: bool = False
    #: The largest difference in any result, over that result's largest magnitude.
    error: float = 0.0
    #: Whether the call drew random numbers, which compiled code may draw differently.
    is_random: bool = False
    #: If set, the results are the op-by-op ones, for this reason.
    why_not_run: str = ""


@dataclass
class CallFacts:
    title: str
    dialect: str
    arguments: list[ValueState] = field(default_factory=list)
    results: list[ValueState] = field(default_factory=list)
    #: By the name of what each is the gradient of.
    gradients: list[tuple[str, ValueState]] = field(default_factory=list)
    #: The name of the exception's class, and its message.
    error: tuple[str, str] | None = None
    #: Each tensor and float of the output by path, even one in an object, which `results` omits.
    outputs: Sequence[tuple[str, ValueState]] = ()
    #: The caller's tensors that the call changed, under labels like "buffer norm.running_var".
    changes: Sequence[tuple[str, ValueState]] = ()
    #: The whole output. Each `KeptTensor` in it is a position in `outputs`.
    result: KeptItem = None
    #: The caller's Python values that the call changed, by path. A removed item is None.
    changed_values: Sequence[tuple[str, PlainValue]] = ()
    #: The paths of the caller's state that was too large to check for changes.
    unwatched: Sequence[str] = ()
    #: By path; "" is the model itself. Empty for jax and ONNX.
    modules: Mapping[str, ModuleFacts] = field(default_factory=dict)
    precision: Precision = Precision()
    compiled: CompiledCall | None = None
    #: False if no op was recorded, as for a function of plain numpy.
    sees_ops: bool = True
    #: The time of the call and its backward pass, without that of the recording.
    seconds: float = 0.0

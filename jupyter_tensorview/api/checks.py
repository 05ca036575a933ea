"""The functions of ``tv.check``."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..checks.compiled.check import CompiledCheck
from ..checks.experiment import Experiment, FirstTensor, host_tensor
from ..checks.finding import CheckFinding, lay_out_check
from ..checks.laws import BatchLaw, CausalLaw, Law, PaddingLaw
from ..checks.leaks import LeakCheck
from ..collections.torch_modules import is_module_class
from ..frames import interruptible
from ..options import get_options
from ..runs.recording.calls import UserCall
from ..runs.values.model import KeptRun
from ..tensors.source import Index
from ..view import Capture, View
from .record import record_call
from .user_call import user_call


class CheckResult(View):
    """What a check found. It is true only for a pass, and keeps no tensor alive."""

    def __init__(self, finding: CheckFinding) -> None:
        super().__init__(Capture(finding, lay_out_check), get_options())
        self._verdict = finding.verdict
        #: The `op`, `module` and `source` at fault, or None.
        self.culprit = finding.culprit

    def __bool__(self) -> bool:
        return bool(self._verdict)


class LayersResult(CheckResult):
    def __init__(self, finding: CheckFinding, errors: dict[str, float]) -> None:
        super().__init__(finding)
        #: From a module's path to the relative error that it alone causes, worst first.
        self.errors = errors


def batch(function: Any, /, *args: Any, axis: int = 0, **kwargs: Any) -> CheckResult:
    """Checks that no example affects another.

    Args:
        function: A torch or jax function or module.
        *args: Its positional arguments. The first tensor among them is the one that is changed.
        axis: The axis of examples, in that tensor and in the output.
        **kwargs: Its keyword arguments.

    Returns:
        A display that is true only for a pass. `culprit` is the op at which examples first mix.

    >>> import torch
    >>> batch(lambda x: x - x.mean(0), torch.rand(4, 8)).culprit.op
    'mean'
    """
    return _check_leak(function, args, kwargs, partial(BatchLaw, axis=_axis(axis)))


def causal(function: Any, /, *args: Any, axis: int = 1, **kwargs: Any) -> CheckResult:
    """Checks that no position affects an earlier one.

    Args:
        function: A torch or jax function or module.
        *args: Its positional arguments. The first tensor among them is the one that is changed.
        axis: The axis of positions, in that tensor and in the output.
        **kwargs: Its keyword arguments.

    Returns:
        A display that is true only for a pass. `culprit` is the op that first looks ahead.

    >>> import torch
    >>> bool(causal(lambda x: x.cumsum(1), torch.rand(4, 8)))
    True
    """
    return _check_leak(function, args, kwargs, partial(CausalLaw, axis=_axis(axis)))


def padding(function: Any, /, *args: Any, valid: Any, **kwargs: Any) -> CheckResult:
    """Checks that the positions where `valid` is false do not affect the others.

    Args:
        function: A torch or jax function or module.
        *args: Its positional arguments. The first tensor among them is the one that is changed.
        valid: A mask with the leading axes of that tensor. It is not passed to the function.
        **kwargs: Its keyword arguments.

    Returns:
        A display that is true only for a pass. `culprit` is the op that first reads the padding.

    >>> import torch
    >>> padding(lambda x: x.mean(1), torch.rand(2, 3), valid=[[1, 1, 0], [1, 1, 1]]).culprit.op
    'mean'
    """
    host = host_tensor(valid)
    mask = host.values if host else np.asarray(valid)
    return _check_leak(function, args, kwargs, partial(PaddingLaw, valid=mask))


@interruptible
def compiled(function: Any, /, *args: Any, rtol: float | None = None, **kwargs: Any) -> CheckResult:
    """Checks that compiled code gives what the same code gives op by op.

    Args:
        function: What `torch.compile` or `jax.jit` returns, a function that calls that, or an
            onnxruntime session.
        *args: Its positional arguments.
        rtol: The relative error to accept in each result, in place of what rounding explains.
        **kwargs: Its keyword arguments.

    Returns:
        A display that is true only for a pass. It names the smallest run of ops that is wrong when
        compiled, with code that reproduces the fault. `culprit` is the last of those ops.
    """
    is_number = isinstance(rtol, Real) and not isinstance(rtol, bool)
    if rtol is not None and not (is_number and 0 <= rtol < math.inf):
        raise ValueError(f"rtol must be a finite number of at least 0, not {rtol!r:.80}")
    experiment = Experiment(user_call(function, args, kwargs), _record)
    return CheckResult(CompiledCheck(experiment, rtol).run())


@interruptible
def layers(actual: Any, expected: Any, /, *args: Any, **kwargs: Any) -> LayersResult:
    """Ranks the modules of a quantized or low-precision torch model by the harm that each does.

    Args:
        actual: The model to judge.
        expected: The model that it was made from, whose modules have the same paths.
        *args: The positional arguments of `expected`. Floats are converted for `actual`.
        **kwargs: Its keyword arguments.

    Returns:
        A display that is true only if the outputs agree to rounding. `errors` maps each module's
        path to the output's relative error when that module alone is taken from `actual`.
    """
    for model in (actual, expected):
        if not is_module_class(type(model)):
            raise TypeError(f"check.layers takes two torch modules, not a {type(model).__name__}")
    from ..checks.layers import rank_layers

    return LayersResult(*rank_layers(actual, expected, args, kwargs, _record))


@interruptible
def _check_leak(
    function: Any, args: Any, kwargs: Any, law_for: Callable[[Index], Law]
) -> CheckResult:
    if not callable(function):
        raise TypeError(f"a check needs a function or a module, not a {type(function).__name__}")
    call = UserCall(function, args, kwargs, False)
    first = FirstTensor(call)
    law = law_for(first.values.shape)
    return CheckResult(LeakCheck(Experiment(call, _record), first, law).run())


def _axis(axis: object) -> int:
    if isinstance(axis, bool) or not isinstance(axis, Integral):
        raise TypeError(f"axis must be a whole number, not {axis!r:.80}")
    return int(axis)


def _record(call: UserCall) -> KeptRun:
    return record_call(call)._kept

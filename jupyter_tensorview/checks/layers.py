"""Ranks the modules of a quantized or low-precision torch model by the harm that each does."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
import torch

from ..comparison.verdict import Verdict
from ..compat.torch.backends import map_tensors
from ..document.line import Span
from ..document.report import Paragraph, ReportBlock
from ..document.table import Table, TableColumn, TableGap, TableRow
from ..document.words import format_count
from ..runs.divergence.closeness import ceiling_of, flaw_text, format_percent, judge_closeness
from ..runs.layers.places import Culprit, format_layer
from ..runs.recording.calls import UserCall
from ..tensors.scan.progress import open_bar
from .experiment import Experiment, HostTensor, RecordCall, output_tensors
from .finding import CheckFinding, incomplete

_LISTED = 10
_COLUMNS = (TableColumn("module"), TableColumn("class", priority=1), TableColumn("harm", True))

Outputs = dict[str, HostTensor]
#: Gives a tensor the dtype, device and quantization of another.
Convert = Callable[[Any], Any]


def rank_layers(
    actual: Any, expected: Any, args: Any, kwargs: Any, record: RecordCall
) -> tuple[CheckFinding, dict[str, float]]:
    """The finding, and the harm of each module, worst first."""
    # Never called: it only leads to the state of both models, so that all of it is put back.
    experiment = Experiment(UserCall(lambda *_: (actual, expected), args, kwargs, False), record)
    groups = dict(_groups(actual, expected, ""))
    weight = next((p for p in actual.parameters() if p.is_floating_point()), None)
    into_actual = _like(weight) if weight is not None else _same
    inputs: dict[Any, list[Convert]] = {}

    def outputs(model: Any, *hooks: AbstractContextManager[object]) -> Outputs:
        convert = into_actual if model is actual else _same
        with experiment.undone(), torch.no_grad(), ExitStack() as stack:
            # Where a module has a hook, torch's own layers do not pass it by on a fused path.
            for ours, theirs in (pair for group in groups.values() for pair in group):
                note = partial(_note_inputs, inputs)
                stack.enter_context(ours.register_forward_pre_hook(note, with_kwargs=True))
                stack.enter_context(theirs.register_forward_pre_hook(lambda module, given: None))
            for hook in hooks:
                stack.enter_context(hook)
            positional, named = _converted(repeat(convert), (args, dict(kwargs)))
            return output_tensors(model(*positional, **named))

    whole, reference = outputs(actual), outputs(expected)
    if not reference or _shapes(whole) != _shapes(reference):
        return incomplete("the two models do not return tensors of the same shapes"), {}
    errors, ran = {}, [path for path, group in groups.items() if group[0][0] in inputs]
    with closing(open_bar("trying modules", " modules", len(ran))) as bar:
        for path in ran:
            hooks = (_replaced(*pair, inputs.get(pair[0], [])) for pair in groups[path])
            errors[path] = _error(outputs(expected, *hooks), reference)
            bar.update()
    errors = dict(sorted(errors.items(), key=lambda item: -item[1]))
    kinds = {path: type(groups[path][0][1]).__name__ for path in errors}
    narrowest = "" if weight is None else str(weight.dtype).removeprefix("torch.")
    return _finding(whole, reference, errors, kinds, narrowest), errors


def _groups(actual: Any, expected: Any, path: str) -> Iterator[tuple[str, list[tuple[Any, Any]]]]:
    """The smallest modules that can stand in for each other, each with those fused into it."""
    ours, theirs = dict(actual.named_children()), dict(expected.named_children())
    is_divisible = bool(theirs) and theirs.keys() <= ours.keys()
    has_weights = any(True for _ in expected.parameters(recurse=False))
    group = [(actual, expected)]
    if actual is not expected and (not is_divisible or (has_weights and path)):
        yield path, group
    for name, child in theirs.items() if is_divisible else ():
        # A fused layer leaves an Identity in the place of each that it has taken in.
        is_fused = type(ours[name]) is torch.nn.Identity is not type(child)
        if is_fused and group[0][0] is not actual:
            group.append((ours[name], child))
            continue
        for inner, group in _groups(ours[name], child, f"{path}.{name}".lstrip(".")):
            yield inner, group


def _note_inputs(inputs: dict[Any, list[Convert]], module: Any, *given: Any) -> None:
    if module not in inputs:
        inputs[module] = _likes(given)


def _likes(tree: Any) -> list[Convert]:
    found: list[Convert] = []
    map_tensors(lambda tensor: found.append(_like(tensor)), tree)
    return found


def _same(tensor: Any) -> Any:
    return tensor


def _converted(converts: Iterable[Convert], tree: Any) -> Any:
    """Copies, since a module may work in place. A tensor that is given twice stays one tensor."""
    done: dict[int, Any] = {}
    remaining = iter(converts)

    def convert(tensor: Any) -> Any:
        return done.setdefault(id(tensor), next(remaining, _same)(tensor.clone()))

    return map_tensors(convert, tree)


def _like(model: Any) -> Convert:
    dtype, device = model.dtype, model.device
    scale = (model.q_scale(), model.q_zero_point()) if model.is_quantized else None

    def convert(tensor: Any) -> Any:
        tensor = tensor.dequantize() if tensor.is_quantized else tensor
        if scale and tensor.is_floating_point():
            return torch.quantize_per_tensor(tensor.to(device, torch.float32), *scale, dtype)
        is_float = tensor.is_floating_point() and dtype.is_floating_point
        return tensor.to(device, dtype if is_float else None)

    return convert


@contextmanager
def _replaced(ours: Any, theirs: Any, converts: list[Convert]) -> Iterator[None]:
    """Inside, the expected module gives what the actual one does, in its own dtype."""

    def run_ours(module: Any, *given: Any) -> None:
        args, kwargs = _converted(converts, given)
        with torch.random.fork_rng([]):  # so that both draw the same numbers
            results.append(ours(*args, **kwargs))

    def substitute(module: Any, args: Any, output: Any) -> Any:
        return _converted(_likes(output), results.pop())

    results: list[Any] = []
    with (
        theirs.register_forward_pre_hook(run_ours, with_kwargs=True),
        theirs.register_forward_hook(substitute),
    ):
        yield


def _shapes(outputs: Outputs) -> list[tuple[int, ...]]:
    return [each.values.shape for each in outputs.values()]


def _error(outputs: Outputs, reference: Outputs) -> float:
    """The outputs' relative errors, each weighed by its size. NaN on one side makes it inf."""
    pairs = zip(outputs.values(), reference.values(), strict=True)
    errors = np.array([judge_closeness(x.values, y.values, 0.0).error for x, y in pairs])
    sizes = np.array([max(each.values.size, 1) for each in reference.values()])
    return float(np.linalg.norm(errors * np.sqrt(sizes / sizes.sum())))


def _finding(
    whole: Outputs,
    reference: Outputs,
    errors: dict[str, float],
    kinds: Mapping[str, str],
    dtype: str,
) -> CheckFinding:
    flaws = [
        f"{path} {flaw_text(closeness, ours.values, theirs.values)}"
        for (path, theirs), ours in zip(reference.items(), whole.values(), strict=True)
        for ceiling in [max(map(ceiling_of, (dtype, ours.dtype, theirs.dtype)))]
        if not (closeness := judge_closeness(ours.values, theirs.values, ceiling))
    ]
    error = _error(whole, reference)
    how = f"{format_percent(error)} apart, as rounding explains" if error else "identical"
    apart = f"the outputs are {how}"
    found = (
        CheckFinding(Verdict.MISMATCH, flaws[0]) if flaws else CheckFinding(Verdict.MATCH, apart)
    )
    path, harm = next(iter(errors.items()), ("", 0.0))
    if not harm:
        return replace(found, notes=("No one module causes any of it.",) if flaws else ())
    worst = f"{format_layer(path, kinds[path])}, which alone causes {format_percent(harm)}"
    return replace(
        found,
        headline=f"{found.headline}. The most harmful is {worst}",
        culprit=Culprit(kinds[path], path, "") if flaws else None,
        evidence=_ranking({path: error for path, error in errors.items() if error}, kinds),
    )


def _ranking(errors: Mapping[str, float], kinds: Mapping[str, str]) -> tuple[ReportBlock, ...]:
    rows = [
        TableRow((path or "(all)", kinds[path], format_percent(error)), (None, None, error))
        for path, error in errors.items()
    ]
    more = Span(f"… {format_count(len(rows) - _LISTED, 'module')} with less", "faint")
    gaps = [TableGap((more,), lambda: rows[_LISTED:])] if rows[_LISTED:] else []
    key = Span("Harm is the error of the output when that module alone is the actual one.", "faint")
    return Table(_COLUMNS, (*rows[:_LISTED], *gaps)), Paragraph((key,))

"""Asks of each weight whether an optimizer holds it, and whether a fresh gradient reaches it."""

from __future__ import annotations

import math
import weakref
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import torch

from ...compat.torch.tensors import version_of
from ...frames import Author, author_of
from ..baselines import ENOUGH
from ..facts import Answers, Fact
from ..logged import ZERO_GRADIENT_PATIENCE
from ..monitor import Monitor
from .calls import tensors_in
from .forward import ForwardHooks
from .model import ModelIndex, WatchedWeight, forward_code
from .parameters import Parameters
from .reductions import is_measurable, norm, plain, to_host

#: Fewer signs than this may agree by chance.
_FEWEST_SIGNS = 4

_NO_OPTIMIZER = Fact(
    "{} is in no optimizer that steps, but gets a gradient: build the optimizer from this model's "
    "parameters once the model is complete, or freeze the layer with requires_grad_(False)",
    afterwards="nothing",
)
_STRAY = Fact(
    "{} is in no optimizer, but gets a gradient: it is no submodule, so parameters() misses it. "
    "Make it in __init__, and keep layers in an nn.ModuleList or nn.ModuleDict",
    afterwards="nothing",
)
_ALL_FROZEN = Fact("{} has no weight that requires a gradient: all of it is frozen")
_NO_GRADIENT = "{} takes part in the forward pass, but gets no gradient from it: "
_CUT_OFF = Fact(
    _NO_GRADIENT + "its output is detached (by detach(), .data, .item() or a new tensor), or it "
    "does not reach the loss"
)
_GRAD_OFF = Fact(
    _NO_GRADIENT + "it runs under no_grad, or in a reentrant checkpoint whose inputs need no "
    "gradient (pass use_reentrant=False)"
)
_REPLACED = Fact(
    "{} was replaced after the optimizer was built, which still holds the old tensor: write into "
    "it with copy_(), or build the optimizer again"
)
_CLEARED = Fact(
    "{} has no gradient at optimizer.step(), though backward() ran: zero_grad() comes between them"
)
_NO_BACKWARD = Fact(
    "{} has no gradient at optimizer.step(): backward() is not called before it, or the loss is "
    "detached from the model"
)
_SPARE = Fact("{} gets no gradient: the loss does not use its output", weight="note")
_UNUSED = Fact(
    "{} gets no gradient, and was not seen to take part in the forward pass",
    ENOUGH,
    weight="note",
    afterwards="nothing",
    is_from_start_only=True,
)
_ZERO = Fact(
    "the gradient of {} is exactly 0 at every step: dead units, a rounding or layers of zeros "
    "block it, the loss is multiplied by 0, or zero_grad() comes between backward() and step()",
    ZERO_GRADIENT_PATIENCE,
    afterwards="nothing",
    is_from_start_only=True,
)
_IDLE = replace(_UNUSED, sentence="the gradient of {} is 0, as if it is never chosen")
_CARRIED = Fact(
    "the gradients of {} are carried over from step to step, and pile up: zero_grad() is not "
    "called after each update",
    patience=2,
    afterwards="finding",
)
_DROPPED = Fact(
    "the gradients of {} are cleared between the backward passes of one step, so only the last "
    "counts. To accumulate them, call zero_grad() only after optimizer.step()",
    weight="note",
    afterwards="nothing",
)


class GradientAudit:
    """Of the weights of one optimizer, just before each of its updates."""

    def __init__(self, index: ModelIndex, forward: ForwardHooks, trained: Parameters) -> None:
        self._index, self._forward, self._trained = index, forward, trained
        #: The number of the model's last call before the previous update.
        self._last_count = 0
        #: The weights whose graph has been searched, and for those that reach an output of a
        #: library's model, that model's path.
        self._searched: set[int] = set()
        self._offered: dict[int, str] = {}

    def end_step(self) -> None:
        self._last_count = self._forward.count

    def missing(self) -> Answers:
        """Which weights have no gradient."""
        trained, forward = self._trained, self._forward
        weights = self._index.weights.values()
        if not any(each.tensor.requires_grad for each in weights) and not trained.trainable:
            return {each.name: _ALL_FROZEN for each in weights}
        answers: Answers = {each.name: None for each in weights if not each.tensor.requires_grad}
        answers |= {each.name: None for each in trained.with_gradient}
        lacking = [each for each in trained.trainable if each.tensor.grad is None]
        used = [each for each in lacking if self._took_part(each)]
        is_all = not trained.with_gradient and (used or not forward.order)
        if is_all and all(each.tensor.grad is None for each in weights):
            fact = _CLEARED if any(c.output_gradients for c in forward.calls) else _NO_BACKWARD
            return answers | {each.name: fact for each in lacking}
        answers |= {w.name: _UNUSED for w in lacking if id(w.tensor) in self._index.weights}
        used += self._only_penalized()
        is_new = any(id(each.tensor) not in self._searched for each in used)
        self._searched.update(id(each.tensor) for each in used)
        forward.on_mapping = self._search if is_new else None
        return answers | {each.name: self._why_missing(each) for each in used}

    def _only_penalized(self) -> list[WatchedWeight]:
        """The weights whose gradient is no more than that of an L1 or L2 term in the loss.

        No backward pass has reached their module's output. Since a weight may also be used without
        its module, the gradient must have the weight's sign throughout.
        """
        reached = self._forward.reached
        unreached = (w for w in self._trained.with_gradient if w.owner not in reached)
        found = [w for w in unreached if self._took_part(w) and not w.tensor.grad.is_sparse]
        signs = [(plain(w.tensor.grad).real * plain(w.tensor).real.sign()).sign() for w in found]
        counts = to_host([s.where(s >= 0, -math.inf).sum(dtype=torch.float32) for s in signs])
        agreeing: dict[str, float] = defaultdict(float)
        for weight, count in zip(found, counts, strict=True):
            agreeing[weight.owner] += count
        reached.update(owner for owner, count in agreeing.items() if count < _FEWEST_SIGNS)
        return [w for w in found if w.owner not in reached]

    def _was_used(self, module: str) -> bool:
        return self._forward.last_used.get(module, 0) > self._last_count

    def _took_part(self, weight: WatchedWeight) -> bool:
        """A layer is taken to use all its weights, and a user's block those that it names."""
        if not self._was_used(weight.owner):
            return False
        module = self._index.modules[weight.owner]
        if next(module.children(), None) is None:
            return True
        code = forward_code(module)
        return not _is_library(module) and weight.name.rpartition(".")[2] in code.co_names

    def _why_missing(self, weight: WatchedWeight) -> Fact:
        module = self._index.modules[weight.owner]
        if all(weight.tensor is not each for each in module.parameters()):
            return _REPLACED
        if not self._forward.has_grad[weight.owner]:
            return _GRAD_OFF
        model = self._offered.get(id(weight.tensor))
        is_spare = model is not None and any(o.startswith(model) for o in self._forward.reached)
        return _SPARE if is_spare else _CUT_OFF

    def _search(self, name: str, module: Any, output: Any) -> None:
        """A library's model computes outputs that nobody asked for, such as BERT's pooled one."""
        if _is_library(module):
            nodes = [tensor.grad_fn for _, tensor in tensors_in({"": output})]
            self._offered |= dict.fromkeys(_leaves_of(nodes), f"{name}." if name else "")

    def silent_modules(self, sizes: list[float]) -> dict[str, bool]:
        """Those whose gradient is 0, each with whether it is idle: frozen, not called or, like an
        expert, not chosen.
        """
        owners = [each.owner for each in self._trained.with_gradient]
        flowing = {*compress(owners, sizes)}
        if not (silent := {*owners} - flowing):
            return {}
        chosen = {*filter(None, map(self._index.list_member_of, flowing))}
        lists, trainable = dict(chosen), {each.owner for each in self._trained.trainable}

        def is_idle(module: str) -> bool:
            member = self._index.list_member_of(module)
            is_unchosen = member is not None and member[0] in lists and member not in chosen
            is_skipped = module in self._forward.last_used and not self._was_used(module)
            return is_unchosen or is_skipped or module not in trainable

        return {module: is_idle(module) for module in silent}

    def always_zero(self, silent: dict[str, bool]) -> Answers:
        """Which modules have had a gradient of 0 from the start. Later, that is a collapse."""
        facts = {module: _IDLE if is_idle else _ZERO for module, is_idle in silent.items()}
        weights, rates = self._trained.with_gradient, self._trained.rates.values()
        # While nothing moves, a layer that starts at zero stays so, and shields those before it.
        if rates and not any(rate.current for rate in rates):
            return {each.name: None for each in weights if each.owner not in silent}
        return {each.name: facts.get(each.owner) for each in weights}


class CarryAudit:
    """Finds gradients that no backward pass between two updates has found cleared.

    `zero_grad()` drops the tensor, so only a weight that keeps its tensor needs a hook.
    """

    def __init__(self, monitor: Monitor, trained: Parameters) -> None:
        self._monitor, self._trained = monitor, trained
        self._last_tensors: dict[str, Callable[[], Any]] = {}
        self._removers: dict[str, Callable[[], None]] = {}  # by weight; "" is that of `dropped`
        #: The least norm that a backward pass has met since the last update.
        self._least_met: dict[str, float] = {}
        self._clean_steps = ENOUGH
        #: The first and the last gradient of one weight since the last update.
        self._ends: list[Callable[[], Any]] = []
        #: Whether the last update was the first to meet a tensor of the one before.
        self.is_newly_hooked = False

    def answers(self) -> Answers:
        met, self._least_met = self._least_met, {}
        carried = {name for name, least in met.items() if least > 0}
        self._clean_steps = 0 if carried else self._clean_steps + 1
        # A loop that clears them only now and then has not recovered.
        if carried or self._clean_steps >= ENOUGH:
            names = (each.name for each in self._trained.with_gradient)
            return {name: _CARRIED if name in carried else None for name in names}
        return {}

    def dropped(self, passes: int) -> Answers:
        """Whether an update gets only the last of its backward passes. One weight tells."""
        ends, self._ends = self._ends, []
        if passes > 1 and "" not in self._removers:
            hook = partial(self._monitor.guarded, self._keep)
            tensors = (each.tensor for each in self._trained.with_gradient)
            if (tensor := next((t for t in tensors if t.requires_grad), None)) is not None:
                self._removers[""] = tensor.register_post_accumulate_grad_hook(hook).remove
        is_dropped = ends and ends[0]() is None and ends[-1]() is not None
        return {"": _DROPPED if is_dropped else None} if ends else {}

    def _keep(self, tensor: Any) -> None:
        self._ends[1:] = [] if tensor.grad is None else [weakref.ref(tensor.grad)]

    def end_step(self) -> None:
        last, hooked = self._last_tensors, any(self._removers)
        for tensor, name, *_ in self._trained.with_gradient:
            gradient = tensor.grad
            if gradient is None:
                continue
            if name in last and last[name]() is gradient:
                if name not in self._removers and tensor.requires_grad:
                    hook = partial(self._monitor.guarded, self._meet, name, tensor)
                    self._removers[name] = tensor.register_hook(hook).remove
            else:
                last[name] = weakref.ref(gradient)
        self.is_newly_hooked = not hooked and any(self._removers)

    def remove(self) -> None:
        for remove in self._removers.values():
            remove()

    def _meet(self, name: str, tensor: Any, _: Any) -> None:
        """Runs before the new gradient is added to the old."""
        if is_measurable(tensor.grad):
            self._monitor.ask([norm(plain(tensor.grad))], partial(self._note, name))
        else:
            self._note(name, [0.0])

    def _note(self, name: str, norms: list[float]) -> None:
        self._least_met[name] = min(norms[0], self._least_met.get(name, norms[0]))


class HolderAudit:
    """Finds the weights that get a gradient, while no optimizer and no other code updates them."""

    def __init__(self, index: ModelIndex) -> None:
        self._index = index
        self._last_gradients: dict[str, tuple[Callable[[], Any], int | None]] = {}

    def answers(self, held: Collection[int], changed: Collection[str]) -> Answers:
        answers: Answers = {}
        for tensor, name, *_ in (*self._index.weights.values(), *self._index.strays.values()):
            if id(tensor) in held or name in changed or not tensor.requires_grad:
                answers[name] = None
            elif (gradient := tensor.grad) is not None:
                last, version = self._last_gradients.get(name, (lambda: None, None))
                self._last_gradients[name] = weakref.ref(gradient), version_of(gradient)
                # An earlier stage of the training may have left its last gradient behind.
                if last() is not gradient or version != version_of(gradient):
                    answers[name] = _NO_OPTIMIZER if id(tensor) in self._index.weights else _STRAY
        return answers


def _is_library(module: Any) -> bool:
    code = forward_code(module)
    return code is None or author_of(code.co_filename) is not Author.USER


def _leaves_of(nodes: list[Any]) -> Iterator[int]:
    """The ids of the tensors that these nodes of the autograd graph lead back to."""
    seen = set()
    while nodes:
        node = nodes.pop()
        if node is not None and node not in seen:
            seen.add(node)
            nodes += [following for following, _ in node.next_functions]
            if hasattr(node, "variable"):
                yield id(node.variable)

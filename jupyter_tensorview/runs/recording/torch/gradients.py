"""The backward pass: runs it without changing `.grad`, and ties its ops to the forward ops."""

from __future__ import annotations

import gc
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch

from ....collections.leaves import Named
from ....compat.torch import recording as compat
from ....compat.torch.tensors import inert
from ...events import CallSite
from ..calls import call_through, message_of, scalar_loss
from .aliases import AliasTracker


@dataclass
class _NumberedSites:
    """The sites of the autograd nodes that one thread has made, by their sequence numbers."""

    next_number: int
    sites: dict[int, CallSite] = field(default_factory=dict)
    previous: CallSite | None = None

    def note(self, site: CallSite, following: int) -> None:
        # A write through a view gets further nodes after it has run.
        if self.previous:
            self.sites.update(dict.fromkeys(range(self.next_number, following), self.previous))
        self.previous = self.sites[following - 1] = site
        self.next_number = following

    def find(self, number: int) -> CallSite | None:
        return self.sites.get(number) or (self.previous if number == self.next_number else None)


class ForwardSites:
    """The forward op of each autograd node.

    Autograd numbers nodes for each thread apart. An accelerator's backward pass has a thread of
    its own, on which a checkpoint makes further nodes, so each thread gets its own table.
    """

    def __init__(self) -> None:
        self._forward = _NumberedSites(compat.next_node_number())
        self._tables = {threading.get_ident(): self._forward}
        #: The site of the node that the probe's backward pass entered last.
        self.running: CallSite | None = None

    def note(self, op: str, site: CallSite) -> None:
        """Autograd has made an op's node just before the op reaches a mode."""
        following, thread = compat.next_node_number(), threading.get_ident()
        if thread not in self._tables:
            self._tables[thread] = _NumberedSites(following - 1)
        if following != self._tables[thread].next_number:
            self._tables[thread].note(replace(site, forward=op), following)

    @contextmanager
    def following(self, nodes: Sequence[Any]) -> Iterator[None]:
        """A node may raise before it runs any op, as when a tensor that it saved has changed."""
        with ExitStack() as hooks:
            for node in nodes:
                enter = partial(self._enter, self.site_of(node))
                hooks.callback(node.register_prehook(enter).remove)
            yield

    def _enter(self, site: CallSite, gradients: object) -> None:
        self.running = site

    def site_of(self, node: Any, *, recomputed: bool = False) -> CallSite:
        """A `recomputed` node was made by a reentrant checkpoint, on the thread that runs it."""
        table = self._tables.get(threading.get_ident()) if recomputed else None
        site = (table or self._forward).find(compat.number_of(node))
        name = node.name().rpartition("::")[2]
        plain = re.sub(r"Backward\d*$", "", name)
        if isinstance(node, torch.autograd.function.BackwardCFunction):
            return replace(site or CallSite(), forward=plain)
        return site or CallSite(forward=re.sub("(?<=.)(?=[A-Z])", "_", plain).lower())


class WrittenGradients:
    """The `.grad` of each leaf that the function itself has written, changed or cleared."""

    def __init__(self, aliases: AliasTracker) -> None:
        self._aliases = aliases
        #: By the id of each leaf that has had a `.grad`: its name, the leaf, and the latest one.
        self._latest: dict[int, tuple[str, Any, Any]] = {}
        self._accumulated: set[int] = set()

    @property
    def has_accumulated(self) -> bool:
        return bool(self._accumulated)

    def begin(self) -> None:
        for external, tensor in self._aliases.externals():
            if tensor.is_leaf and tensor.grad is not None:
                self._latest[id(tensor)] = external.name, tensor, tensor.grad

    def note(self, leaf: Any, gradient: Any) -> str:
        """Returns the name of the leaf."""
        external = self._aliases.external_of(leaf)
        name = (external and external.name) or "a leaf"
        self._latest[id(leaf)] = name, leaf, gradient
        self._accumulated.add(id(leaf))
        return name

    def written(self) -> list[Named]:
        """Each as it is now, or as it was when the function cleared it."""
        for external, tensor in self._aliases.externals():
            if tensor.is_leaf and tensor.grad is not None:  # it may have been assigned
                self._latest.setdefault(id(tensor), (external.name or "a leaf", tensor, None))
        found = []
        for key, (name, leaf, latest) in self._latest.items():
            now = latest if leaf.grad is None else leaf.grad
            if key in self._accumulated or self._aliases.was_written(now):
                found.append((name, now))
        return found

    def cleared(self) -> list[tuple[str, None]]:
        return [(f"{name}.grad", None) for name, x, _ in self._latest.values() if x.grad is None]

    def tensors(self) -> list[Any]:
        return [each for _, leaf, latest in self._latest.values() for each in (latest, leaf.grad)]

    def close(self) -> None:
        self._latest.clear()


def loss_of(output: Any) -> Any:
    scalars = scalar_loss(output, torch.Tensor)
    loss = next((tensor for tensor in scalars if tensor.requires_grad), None)
    if loss is None:
        raise ValueError(
            "backward=True needs an output that requires grad: call requires_grad_() on an "
            "argument, and leave torch.no_grad() and torch.inference_mode() out of the function"
        )
    return loss


def gradients_of(
    loss: Any, externals: Sequence[Any], forward_sites: ForwardSites
) -> list[tuple[Any, Any]]:
    """Each leaf with its gradient. The graph is kept, so that the user can still run it."""
    nodes = [*_nodes(loss)]
    found = [node.variable for node in nodes if hasattr(node, "variable")]
    candidates = (*found, *externals, *_tensors_that_retain_grad())
    kept = [t for t in candidates if t.requires_grad and (t.is_leaf or t.retains_grad)]
    with_grad = [*{id(tensor): tensor for tensor in kept}.values()]
    leaves = [tensor for tensor in with_grad if tensor.is_leaf]
    with ExitStack() as stack:
        stack.enter_context(_restoring_grads(with_grad))
        stack.enter_context(_without_accumulation_hooks(leaves))
        stack.enter_context(forward_sites.following(nodes))
        # A reentrant checkpoint hides its part of the graph, and refuses `autograd.grad`.
        if any(type(node).__name__ == "CheckpointFunctionBackward" for node in nodes):
            call_through(loss.backward, (), {"retain_graph": True})
            pairs = [(tensor, tensor.grad) for tensor in leaves]
        else:
            found = found or [loss]
            pairs = [*zip(found, _grad(loss, found), strict=True)]
    return [(leaf, gradient) for leaf, gradient in pairs if gradient is not None]


def _grad(loss: Any, leaves: Sequence[Any]) -> Sequence[Any]:
    run = partial(call_through, torch.autograd.grad, (loss, leaves))
    try:
        return run({"retain_graph": True, "allow_unused": True})
    except RuntimeError as error:
        # A backward pass that was compiled earlier may overwrite what the graph has saved.
        if "donated buffer" not in message_of(error):
            raise
    return run({"allow_unused": True})


def _tensors_that_retain_grad() -> list[Any]:
    """Any backward pass fills their `.grad`, and no node of the graph leads to them."""
    classes = [torch.Tensor]
    for cls in classes:
        classes += cls.__subclasses__()
    tensor_classes = set(classes)
    found = []
    with inert():
        for tensor in [each for each in gc.get_objects() if type(each) in tensor_classes]:
            with suppress(RuntimeError):  # the compiler leaves some that hold nothing
                found += [tensor] if tensor.retains_grad else []
    return found


@contextmanager
def _without_accumulation_hooks(leaves: Sequence[Any]) -> Iterator[None]:
    """Such a hook may step an optimizer, or send the gradient to other processes."""
    # A node's hooks go when the node does, so the nodes are held meanwhile.
    with inert(), torch.enable_grad():
        nodes = [compat.accumulator_of(leaf) for leaf in leaves]
    tables = [*map(compat.post_accumulate_hooks, leaves), *map(compat.hooks_of_node, nodes)]
    saved = [(table, dict(table)) for table in tables if table]
    try:
        for table, _ in saved:
            table.clear()
        yield
    finally:
        for table, hooks in saved:
            table.update(hooks)


def _nodes(loss: Any) -> Iterator[Any]:
    pending, seen = [loss.grad_fn], {None}
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            yield node
            pending += [following for following, _ in node.next_functions]


@contextmanager
def _restoring_grads(tensors: Sequence[Any]) -> Iterator[None]:
    before = [tensor.grad for tensor in tensors]
    try:
        for tensor in tensors:
            tensor.grad = None
        yield
    finally:
        for tensor, grad in zip(tensors, before, strict=True):
            tensor.grad = grad

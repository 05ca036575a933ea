"""The backward pass: runs it without changing `.grad`, and ties its ops to the forward ops."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from ...adapters.torch.compat import recording as compat
from ...runs.events import CallSite
from ..calls import call_through, scalar_loss


class ForwardSites:
    """The forward op of each autograd node, found by the number that autograd gives to nodes."""

    def __init__(self) -> None:
        self._sites: dict[int, CallSite] = {}
        self._next = compat.next_node_number()
        self._previous: CallSite | None = None
        #: The site of the node that the probe's backward pass entered last.
        self.running: CallSite | None = None

    def note(self, op: str, site: CallSite) -> None:
        """Autograd has made an op's node just before the op reaches a mode."""
        following = compat.next_node_number()
        if following == self._next:
            return
        # A write through a view gets further nodes after it has run.
        if self._previous:
            self._sites.update(dict.fromkeys(range(self._next, following), self._previous))
        self._previous = self._sites[following - 1] = replace(site, forward=op)
        self._next = following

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

    def site_of(self, node: Any) -> CallSite:
        name = node.name().rpartition("::")[2]
        site = self._sites.get(compat.number_of(node))
        if site is None and compat.number_of(node) == self._next:
            site = self._previous
        plain = re.sub(r"Backward\d*$", "", name)
        if isinstance(node, torch.autograd.function.BackwardCFunction):
            return replace(site or CallSite(), forward=plain)
        return site or CallSite(forward=re.sub("(?<=.)(?=[A-Z])", "_", plain).lower())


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
    kept = [t for t in externals if t.requires_grad and (t.is_leaf or t.retains_grad)]
    with_grad = [*{id(tensor): tensor for tensor in (*found, *kept)}.values()]
    with _restoring_grads(with_grad), forward_sites.following(nodes):
        # A reentrant checkpoint hides its part of the graph, and refuses `autograd.grad`.
        if any(type(node).__name__ == "CheckpointFunctionBackward" for node in nodes):
            call_through(loss.backward, (), {"retain_graph": True})
            pairs = [(tensor, tensor.grad) for tensor in with_grad]
        else:
            how = {"retain_graph": True, "allow_unused": True}
            found = found or [loss]
            pairs = [
                *zip(found, call_through(torch.autograd.grad, (loss, found), how), strict=True)
            ]
    return [(leaf, gradient) for leaf, gradient in pairs if gradient is not None]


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

"""`to_python`: a graph as Python that reads well and runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

from ..frames import interruptible
from ..graphs import printer
from ..graphs.display.graph_layout import lay_out_graph
from ..graphs.loading import load
from ..graphs.readers.registry import HoldsGraph, print_object, snapshot_graph
from ..graphs.snapshot import GraphSnapshot, snapshot_segments, take_snapshot
from ..options import Options, changed, get_options
from ..view import Capture, Displayable, View


class _Segment(str, Displayable):
    """A segment's source, which a notebook shows as code."""

    _printed: tuple[printer.Listing, printer.Segment, Options]

    def _capture(self, options: Options) -> Capture[GraphSnapshot]:
        listing, segment, _ = self._printed
        return Capture(snapshot_segments(listing, [segment], options), lay_out_graph)

    def _view(self) -> View:
        options = self._printed[2]
        return View(self._capture(options), options)

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


class Program(Displayable, HoldsGraph):
    """A graph printed as Python. It refers to the graph's weights, and copies none."""

    def __init__(self, listing: printer.Listing, options: Options) -> None:
        self._listing = listing
        self._graph = listing.original
        self._options = options

    @property
    def source(self) -> str:
        """The whole module: the header, then each function and class, with the entry last."""
        return self._listing.source

    @cached_property
    def segments(self) -> Mapping[str, str]:
        """The source of the header and of each function and class, by name.

        A class with several methods also gives each alone, as `"Class.method"`.
        """
        segments = {}
        for owner in self._listing.segments:
            for segment in (owner, *(owner.methods if len(owner.methods) > 1 else ())):
                text = segments[segment.name] = _Segment(segment.source)
                text._printed = self._listing, segment, self._options
        return MappingProxyType(segments)

    @cached_property
    def constants(self) -> Mapping[str, Any]:
        """The table that the source calls `CONSTANTS`, by name."""
        table = self._listing.constants.items()
        return MappingProxyType({name: entry.read() for entry, name in table if entry.read})

    def load(self) -> Callable[..., Any]:
        """Executes `source`, and returns a function that is called like the original."""
        return load(self._listing)

    def __str__(self) -> str:
        return self.source

    def _capture(self, options: Options) -> Capture[GraphSnapshot]:
        return Capture(snapshot_graph(self._graph, options), lay_out_graph)

    @cached_property
    def _shown(self) -> View:
        return View(
            Capture(take_snapshot(self._listing, self._options), lay_out_graph), self._options
        )

    def _view(self) -> View:
        return self._shown


@interruptible
def to_python(graph: object, **options: Any) -> Program:
    """Prints a TorchScript, fx, export, jaxpr or ONNX graph as Python that computes the same.

    Args:
        graph: A TorchScript function, method, module or graph; an `fx.Graph`, a `GraphModule` or
            an `ExportedProgram`; a jaxpr; or an ONNX model, graph or function.
        **options: `trailer` ("short", "full" or "off") chooses the type comments and `linewidth`
            where lines wrap. Any other option affects only how the result is displayed.

    Returns:
        A `Program`, with the `source`, its `segments` and `constants`, and `load()` to run it.

    Raises:
        TypeError: If `graph` is none of those.
        ValueError: If an option is invalid, or the graph nests too deeply for Python.

    >>> import torch
    >>> program = to_python(torch.fx.symbolic_trace(lambda x: (-2) ** x))
    >>> print(program.segments["forward"], end="")
    def forward(self, x):
        return (-2) ** x
    >>> program.load()(3)
    -8
    """
    chosen = changed(get_options(), options)
    return Program(print_object(graph, chosen), chosen)

"""`to_python`: a graph as Python that runs."""

from ..adapters.graphs import read_graph
from ..graphs.loading import load
from ..graphs.printer import print_graph


class Program:
    def __init__(self, listing):
        self._listing = listing
        self.source = listing.source

    def load(self):
        return load(self._listing)


def to_python(graph, **options):
    return Program(print_graph(read_graph(graph), **options))

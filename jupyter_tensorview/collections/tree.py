"""A collection as the walk finds it. It refers to the user's objects, so no snapshot keeps it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..tensors.source import Source


@dataclass(frozen=True, eq=False)
class Leaf:
    """A tensor. Paths, such as ``layers[0].weight``, are unique within a tree."""

    path: str
    tensor: object
    source: Source
    #: In a module: ``parameter``, ``buffer``, ``packed``, or ``attribute`` for a tensor that is
    #: not in its ``state_dict``.
    role: str | None = None
    #: The tensor whose values this one stores: a wrapper subclass, or an array of records.
    stores: Leaf | None = None
    #: Whether it is in an attribute of an object inside the collection, such as a cache.
    in_object: bool = False


@dataclass(frozen=True)
class Places:
    """Where Python numbers of one kind lie in a value."""

    count: int = 0
    #: The paths of the first few, such as ``[11].loss``. None for the value itself.
    first: tuple[str, ...] = ()


NOWHERE = Places()


@dataclass(frozen=True, eq=False)
class Other:
    """Anything beside the tensors: a number, a string, a container in which none was found."""

    path: str
    value: object
    #: Deferred, since it may call a ``__repr__`` and most rows of a long table are cut.
    describe: Callable[[], str]
    #: Gives its repr in at most so many characters, and whether that is all of it.
    spell_out: Callable[[int], tuple[str, bool]] | None = None
    #: Its length, if it is a container. A long string counts as several.
    items: int = 1
    #: Whether it may hold numbers that were not read: it was searched in part, or not opened.
    opaque: bool = False
    nan: Places = NOWHERE
    inf: Places = NOWHERE


@dataclass(frozen=True, eq=False)
class Unvisited:
    """Items of the container at `path` that the walk had no budget for."""

    path: str
    count: int


@dataclass(frozen=True, eq=False)
class Branch:
    path: str
    #: Empty for the branch that keys with a common dotted prefix form.
    type_name: str
    children: tuple[Node, ...]
    #: Whether this is exactly a list, a tuple or a dict, and so is every branch under it.
    builtin: bool = False
    #: What goes in brackets after the type's name.
    settings: str = ""
    #: Whether it is a layer of a model. Only a walk for a display says so, and has layers that
    #: hold nothing.
    is_layer: bool = False
    #: Whether its items are numbered.
    is_sequence: bool = False


Node = Leaf | Other | Unvisited | Branch


def branches_of(branch: Branch) -> Iterator[Branch]:
    """The branch and all those under it."""
    yield branch
    for child in branch.children:
        if isinstance(child, Branch):
            yield from branches_of(child)


def flatten(node: Node) -> Iterator[Leaf | Other | Unvisited]:
    """The nodes that are not branches, in order."""
    if isinstance(node, Branch):
        for child in node.children:
            yield from flatten(child)
    else:
        yield node

"""Finds the lists of records in a collection, such as a training history."""

from __future__ import annotations

from .tree import Branch, Leaf, Node, Other, Unvisited, branches_of, flatten

#: Two items read as well one under the other.
_FEWEST_RECORDS = 3
#: More columns than this cannot be read side by side, nor can more tables in one display.
_MOST_FIELDS, _MOST_LISTS = 24, 20


def record_lists(tree: Branch) -> dict[str, tuple[str, ...]]:
    """The fields of each list of records, by the path of the list."""
    found = {each.path: fields for each in branches_of(tree) if (fields := _fields(each))}
    return found if len(found) <= _MOST_LISTS else {}


def field_of(path: str, record_path: str) -> str:
    return path.removeprefix(record_path).removeprefix(".")


def is_single(node: Node) -> bool:
    """Whether it is one value, which a cell can show whole."""
    if not isinstance(node, Leaf):
        return True
    return node.source.metadata.size == 1 and node.source.metadata.kind in ("bool", "int", "float")


def _fields(branch: Branch) -> tuple[str, ...]:
    """Empty unless the items have the same few fields, of which at least half are single values.

    A list of layers, each with a weight and a bias, needs a row of statistics for each tensor.
    """
    records = [child for child in branch.children if not isinstance(child, Unvisited)]
    if not branch.is_sequence or len(records) < _FEWEST_RECORDS:
        return ()
    singles: dict[str, bool] = {}
    cells = 0
    for record in records:
        # A record of Python values alone was not opened, and takes one wide cell.
        if isinstance(record, Other):
            continue
        if not isinstance(record, Branch) or any(each.is_layer for each in branches_of(record)):
            return ()
        for node in flatten(record):
            name = field_of(node.path, record.path)
            singles[name] = singles.get(name, True) and is_single(node)
            cells += 1
            if isinstance(node, Unvisited) or len(singles) > _MOST_FIELDS:
                return ()
    # Records may lack fields, as the steps without an evaluation do, but they must share some.
    is_shared = cells >= 2 * len(singles)
    return tuple(singles) if is_shared and 2 * sum(singles.values()) >= len(singles) else ()

"""Lists all that a user can observe in two values, each item under its path.

The two are walked in step, since what one side is decides how far the other is opened: a list of
numbers is one tensor against an array, and a module has settings only against another module.
"""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product
from typing import Any, Literal

from ..collections.containers import (
    Contents,
    contents_of,
    extra_attributes,
    hidden_fields,
    opener_of,
)
from ..collections.leaves import NotVisited, leaves
from ..collections.objects import attributes_of, has_attributes, is_atom
from ..collections.paths import joined_path
from ..collections.search import EXPLICIT_BUDGET, Search, is_array
from ..collections.short_repr import brief
from ..collections.torch_modules import is_module_class, is_optimizer_class
from ..compat.jax.containers import is_registered, pytree_registry
from ..tensors.metadata import Metadata
from ..tensors.readers.registry import is_tensor_class
from ..tensors.source import Source
from . import modules
from .labels import labelled_parts
from .objects import are_equal, has_own_equality, parts_of
from .operands import open_item
from .stored import FileObject, UnreadValue, file_verdicts
from .tolerance import GivenTolerance
from .verdict import ItemVerdict

#: Ten times the tensors of the largest mixture-of-experts checkpoints.
MOST_ITEMS = 1_000_000
_DEEPEST, _LONGEST_PATH = 64, 240
_NO_TENSORS = (int, float, complex, list, tuple, range, type(None))

#: An "entry" is data. An "extra" is a tensor outside a ``state_dict``, which the other side need
#: not have. A "setting" describes the rest, as a class or an ``eps`` does, and must be equal.
Role = Literal["entry", "extra", "setting"]


@dataclass(frozen=True, eq=False)
class Item:
    """One thing that is compared as a whole."""

    value: Any
    #: The opened tensor, number or list of numbers. ``None`` for any other value.
    source: Source | None
    role: Role = "entry"
    #: Whether its owner keeps it out of its repr, as people do with secrets.
    is_secret: bool = False

    @property
    def is_tensor(self) -> bool:
        """False for numbers and lists of them, which are opened as tensors too."""
        return self.source is not None and not isinstance(self.value, _NO_TENSORS)

    @property
    def text(self) -> str:
        return "(kept out of the repr)" if self.is_secret else brief(self.value)

    @property
    def summary(self) -> Metadata | str:
        return self.source.metadata if self.source else self.text


@dataclass(frozen=True)
class ListedItems:
    actual: dict[str, Item] = field(default_factory=dict)
    expected: dict[str, Item] = field(default_factory=dict)
    #: What files say of themselves.
    verdicts: list[ItemVerdict] = field(default_factory=list)


def list_items(
    actual: object, expected: object, path: str = "", given: GivenTolerance = (None, None)
) -> ListedItems:
    """The items of both sides. `given` is passed on to files, for what they compare themselves.

    Raises:
        ValueError: A side has more than `MOST_ITEMS`.
    """
    if any(_count_items(side, {}, 0) > MOST_ITEMS for side in (actual, expected)):
        raise _too_large()
    walk = _PairedWalk(given)
    walk.visit(path, (actual, expected), _Context())
    return walk.listed


def _too_large() -> ValueError:
    return ValueError(f"cannot compare more than {MOST_ITEMS:,} entries: compare their parts")


def _count_items(obj: Any, counted: dict[int, int], depth: int) -> int:
    """At least how many items plain containers hold, so that a refusal is quick."""
    if type(obj) not in (dict, list, tuple) or depth > _DEEPEST:
        return 1
    if id(obj) not in counted:
        counted[id(obj)] = 0  # which ends a cycle
        values = obj.values() if type(obj) is dict else obj
        classes = set(map(type, values))
        if classes & {dict, list, tuple}:
            counted[id(obj)] = sum(_count_items(each, counted, depth + 1) for each in values)
        elif type(obj) is dict or not all(map(is_atom, classes)):  # numbers make one tensor
            counted[id(obj)] = len(values)
    return counted[id(obj)]


#: Stands for the value of a side that has nothing at a path.
_ABSENT = object()
#: The actual value and the expected one.
_Both = Sequence[Any]
_Parts = Iterable[tuple[object, Any]]


@dataclass(frozen=True)
class _Context:
    """What holds for everything under a path."""

    role: Role = "entry"
    is_secret: bool = False
    #: Whether it is inside a module's attribute, where notes of provenance do not count.
    is_in_a_module: bool = False
    #: The ids of the pairs that are being walked.
    ancestors: tuple[tuple[int, int], ...] = ()

    @property
    def for_settings(self) -> _Context:
        return replace(self, role="setting")


class _PairedWalk:
    def __init__(self, given: GivenTolerance) -> None:
        self.listed, self._given = ListedItems(), given
        self._sides = self.listed.actual, self.listed.expected
        self._repeats: Counter[tuple[int, str]] = Counter()
        #: The pairs of objects that have been listed. Every layer of a model may hold one config.
        self._seen: dict[tuple[int, int], _Both] = {}
        self._search = Search(is_array, 100 * EXPLICIT_BUDGET, objects=True)

    def visit(self, path: str, both: _Both, context: _Context) -> None:
        """Lists two values, of which one may be absent."""
        self.listed.verdicts.extend(file_verdicts(both, self._given, path))
        sources = [None if value is _ABSENT else open_item(value) for value in both]
        if all(source or value is _ABSENT for value, source in zip(both, sources, strict=True)):
            if not self._visit_storage(path, both, sources, context):
                self._add(path, both, context, sources)
            return
        ids = id(both[0]), id(both[1])
        if ids in self._seen:
            return
        if ids in context.ancestors:
            levels = len(context.ancestors) - context.ancestors.index(ids)
            self._add(path, _instead_of(both, f"a cycle, {levels} up"), context.for_settings)
        elif len(context.ancestors) >= _DEEPEST:
            self._add(path, _instead_of(both, UnreadValue("it is nested too deeply")), context)
        elif both[0] is both[1] and _kind(both[0]) == "object" and not self._holds_tensors(both):
            self._add(path, both, context)  # a logger, say, which leads to a whole program
        else:
            self._open(path, both, sources, replace(context, ancestors=(*context.ancestors, ids)))

    def _open(
        self, path: str, both: _Both, sources: list[Source | None], context: _Context
    ) -> None:
        """Lists the parts of each side that has any, and the other side as a whole."""
        parts = [self._parts(value) for value in both]
        # An empty container is an item too, so that a key is not lost with it.
        is_open = [bool(each) or (each is not None and any(parts)) for each in parts]
        kinds = [_kind(value) for value in both]
        if kinds[0] == kinds[1] == "object" and None not in parts:
            is_open = [True, True]
        if all(is_open) and ("object" in kinds or (context.is_in_a_module and "record" in kinds)):
            self._seen[context.ancestors[-1]] = both
        whole = [_ABSENT if opened else value for value, opened in zip(both, is_open, strict=True)]
        if None not in parts and ("module" in kinds or not path):
            whole = [_ABSENT, _ABSENT]
        self._add(path, whole, context, sources)
        self._visit_parts(path, [each or () for each in parts], both, context)
        for side, value in enumerate(both):
            if kinds[side] in ("module", "optimizer"):
                self._add_extras(side, path, value, parts[side] or (), context)
        if kinds[0] == kinds[1] == "module":
            self._visit_modules(path, both, context.for_settings)
        elif all(is_open):
            self._visit_beside_parts(path, both, kinds[0] if kinds[0] == kinds[1] else "", context)

    def _parts(self, value: Any) -> list[tuple[object, Any]] | None:
        """The keys and values inside, or ``None`` for what is compared as a whole."""
        cls = type(value)
        if value is _ABSENT or self._search.is_tensor(cls) or issubclass(cls, UnreadValue):
            return None
        if _kind(value) in ("module", "optimizer"):
            return list(modules.state_of(value).items())
        if (variables := labelled_parts(value)) is not None:
            return list(variables.items())
        if (contents := _contents(value)) is not None:
            return list(islice(zip(contents.keys, contents.values, strict=False), MOST_ITEMS + 1))
        if issubclass(cls, Mapping):  # such as an .npz file, whose attributes are not its items
            return list(islice(value.items(), MOST_ITEMS + 1))
        holds_tensors = has_attributes(cls) and not is_atom(cls) and self._holds_tensors(value)
        parts = parts_of(value, holds_tensors)
        if parts is None:
            return None
        # The private attributes of an object that can say whether it is equal may be caches.
        is_public_enough = has_own_equality(cls) and not holds_tensors
        return [each for each in parts.items() if not (is_public_enough and each[0][:1] == "_")]

    def _visit_parts(self, path: str, parts: list[_Parts], both: _Both, context: _Context) -> None:
        ours, theirs = (_by_path(path, each) for each in parts)
        secrets = hidden_fields(type(both[0])) | hidden_fields(type(both[1]))
        for inner in {**ours, **theirs}:
            found = (side.get(inner, (_ABSENT, _ABSENT)) for side in (ours, theirs))
            keys, values = zip(*found, strict=True)
            if context.is_in_a_module and any(map(modules.is_provenance, both, keys)):
                continue
            is_secret = any(type(key) is str and key in secrets for key in keys)
            self.visit(inner, values, replace(context, is_secret=True) if is_secret else context)
            # The path spells only the start of such a key.
            if not any(key is _ABSENT or isinstance(key, str | int) for key in keys):
                self.visit(f"{inner} (key)", keys, context.for_settings)

    def _visit_beside_parts(self, path: str, both: _Both, kind: str, context: _Context) -> None:
        """Compares what two opened values have beside their parts, such as their classes.

        Containers of tensors match whatever their classes, as an output does its saved dict.
        """
        settings, classes = context.for_settings, (type(both[0]), type(both[1]))
        is_record = kind == "record" and not any(map(self._holds_tensors, both))
        if kind in ("object", "optimizer") or is_record:
            self._add(_labelled(path, "class"), classes, settings)
        if kind == "object":
            is_value = all(map(has_own_equality, classes)) and not self._holds_tensors(both)
            if is_value and not (context.is_in_a_module or are_equal(*both)):
                self._add(_labelled(path, "=="), both, settings)
        elif kind in ("container", "record"):
            extras: list[_Parts] = [self._extra_attributes(value) for value in both]
            # A class of another name, such as a plain dict, has no place for them.
            is_optional = not all(extras) and classes[0].__qualname__ != classes[1].__qualname__
            inside = replace(context, role="extra") if is_optional else context
            self._visit_parts(path, extras, both, inside)
            if kind == "container" and all(map(_is_custom_node, classes)):
                static = [pytree_registry().flatten_one_level(value)[1] for value in both]
                self.visit(_labelled(path, "static"), static, settings)

    def _extra_attributes(self, value: Any) -> list[tuple[object, Any]]:
        """Those of a container that are not its items again. Private ones count for tensors."""
        contents = _contents(value)
        if contents is None or isinstance(value, FileObject) or not has_attributes(type(value)):
            return []
        return [
            (name, attribute)
            for name, attribute in extra_attributes(value, contents).items()
            if name not in contents.keys
            and attribute is not None
            and (name[:1] != "_" or self._holds_tensors([attribute]))
        ]

    def _add_extras(
        self, side: int, path: str, owner: Any, state: _Parts, context: _Context
    ) -> None:
        """Lists the tensors that a module or an optimizer holds outside its ``state_dict``."""
        if is_module_class(type(owner)):
            named = [
                (joined_path(inner, name), value)
                for inner, module in modules.submodules(owner, path)
                for name, value in modules.own_attributes(module).items()
            ]
        else:
            groups = enumerate(owner.param_groups)
            named = [(joined_path(joined_path(path, "params"), n), g["params"]) for n, g in groups]
        known = {id(owner), *(id(value) for _, value in state)}
        for inner, value in named:
            if inner in self._sides[side] or id(value) in known or is_atom(type(value)):
                continue
            if self._search.is_tensor(type(value)):
                self._put(side, inner, Item(value, open_item(value), "extra", context.is_secret))
                continue
            known.add(id(value))
            wanted = [(inner, value)] if self._holds_tensors(value) else []
            for at, found in leaves(wanted, lambda cls: is_array(cls) or cls is NotVisited):
                if id(found) not in known:
                    tensor = UnreadValue("it is too large") if type(found) is NotVisited else found
                    self._put(side, at, Item(tensor, open_item(tensor), "extra", context.is_secret))

    def _visit_modules(self, path: str, both: _Both, context: _Context) -> None:
        """Compares the class and the settings of each layer of two modules."""
        ours, theirs = (dict(modules.submodules(module, path)) for module in both)
        if modules.is_captured(both[0]) != modules.is_captured(both[1]):
            return  # tracing or scripting has replaced the classes of one side
        pairs = {at: (ours.get(at, _ABSENT), theirs.get(at, _ABSENT)) for at in {**ours, **theirs}}
        self._seen |= {(id(pair[0]), id(pair[1])): pair for pair in pairs.values()}
        classes = {type(module) for module in (*ours.values(), *theirs.values())}
        read_by = {cls: modules.names_read_by(cls) for cls in classes}
        # A parent may read a setting of its child. Every module has `training`, though.
        read_anywhere = frozenset[str]().union(*read_by.values()) - {"training"}
        for inner, pair in pairs.items():
            names = [each if each is _ABSENT else type(each).__name__ for each in pair]
            self._add(_labelled(inner, "class"), names, context)
            if names[0] != names[1]:
                continue
            for label, both_sides in modules.behaviour_of(*pair).items():
                self.visit(_labelled(inner, label), both_sides, context)
            own = read_by[type(pair[0])] | read_by[type(pair[1])]
            read = own | read_anywhere
            settings = [
                self._without_tensors(modules.settings_of(each, read, self._holds_tensors))
                for each in pair
            ]
            self._visit_parts(inner, settings, pair, replace(context, is_in_a_module=True))
            held = {name for module in pair for name in modules.own_attributes(module)}
            for at, listed in product((joined_path(inner, n) for n in own & held), self._sides):
                if at in listed and listed[at].role == "extra":  # the layer needs this tensor
                    listed[at] = replace(listed[at], role="entry")

    def _visit_storage(
        self, path: str, both: _Both, sources: list[Source | None], context: _Context
    ) -> bool:
        """Lists what two wrappers of one form are stored in, if their own values cannot be read."""
        ours, theirs = sources
        if not (ours and theirs and ours.unavailable and theirs.unavailable):
            return False
        forms = {(each.metadata.type_name, each.metadata.shape) for each in (ours, theirs)}
        if len(forms) > 1 or not (ours.parts() and theirs.parts()):
            return False
        for side, source in enumerate((ours, theirs)):
            for label, part in source.parts():
                inner = path + label if label[:1] == "." else _labelled(path, label)
                self._put(side, inner, Item(None, part, context.role, context.is_secret))
        settings = [self._without_tensors(attributes_of(value)) for value in both]
        self._visit_parts(path, settings, both, context.for_settings)
        return True

    def _add(
        self, path: str, both: _Both, context: _Context, sources: _Both = (None, None)
    ) -> None:
        for side, (value, source) in enumerate(zip(both, sources, strict=True)):
            if value is not _ABSENT:
                self._put(side, path, Item(value, source, context.role, context.is_secret))

    def _put(self, side: int, path: str, item: Item) -> None:
        listed = self._sides[side]
        if len(path) > _LONGEST_PATH:  # the hash keeps two such paths apart
            digest = hashlib.sha256(path.encode(errors="backslashreplace")).hexdigest()
            path = f"{path[:60]}…{digest[:16]}…{path[-60:]}"
        while path in listed:  # as a nested key and a dotted one may be spelled alike
            self._repeats[side, path] += 1
            path = f"{path} #{self._repeats[side, path] + 1}"
        listed[path] = item
        if len(listed) > MOST_ITEMS:
            raise _too_large()

    def _holds_tensors(self, value: object) -> bool:
        return self._search.run(value, EXPLICIT_BUDGET // 100).has_tensor

    def _without_tensors(self, attributes: Mapping[str, Any]) -> _Parts:
        return [each for each in attributes.items() if not self._search.is_tensor(type(each[1]))]


def _kind(value: object) -> str:
    cls = type(value)
    if is_module_class(cls):
        return "module"
    if is_optimizer_class(cls):
        return "optimizer"
    if opener_of(cls) is None:
        return "container" if issubclass(cls, Mapping) else "object"
    fields = ("__dataclass_fields__", "__attrs_attrs__", "_fields")
    return "record" if any(hasattr(cls, name) for name in fields) else "container"


def _contents(value: object) -> Contents | None:
    return contents_of(value) if opener_of(type(value)) else None


def _is_custom_node(cls: type) -> bool:
    return not issubclass(cls, Mapping | list | tuple) and is_registered(cls)


def _by_path(parent: str, parts: _Parts) -> dict[str, tuple[object, Any]]:
    listed: dict[str, tuple[object, Any]] = {}
    repeats: Counter[str] = Counter()
    for key, value in parts:
        path = joined_path(parent, key)
        if path in listed:
            repeats[path] += 1
            path = f"{path} #{repeats[path] + 1}"
        listed[path] = key, value
    return listed


def _labelled(path: str, what: str) -> str:
    return f"{path} ({what})" if path else f"({what})"


def _instead_of(both: _Both, marker: object) -> _Both:
    return _ABSENT if both[0] is _ABSENT else marker, _ABSENT if both[1] is _ABSENT else marker


def is_collection(value: Any) -> bool:
    """Whether it is a container or an object with attributes, and not a tensor or a plain value."""
    cls = type(value)
    if is_tensor_class(cls) or is_atom(cls):
        return False
    return _kind(value) != "object" or (has_attributes(cls) and bool(parts_of(value, False)))

"""Finds the names of an optimizer's parameters, which it may know only by their numbers."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

from .containers import Contents
from .objects import instance_dict
from .torch_modules import is_module_class, is_optimizer_class, members_of

#: These only put a prefix of their own before the names that the user knows.
_WRAPPERS = ("OptimizedModule", "DataParallel", "DistributedDataParallel")


class ParameterNames:
    """Names come from ``param_names``, or else from the live module that has the parameters."""

    def applied(self, obj: Any, contents: Contents) -> Contents:
        """The contents of an optimizer or its ``state_dict``, by name. Others are as given."""
        is_optimizer = is_optimizer_class(type(obj))
        if not (is_optimizer or (type(obj) is dict and obj.keys() == {"state", "param_groups"})):
            return contents
        items = dict(zip(contents.keys, contents.values, strict=True))
        state, groups = items.get("state"), items.get("param_groups", ())
        if not (type(state) is dict and _are_groups(groups)):
            return contents
        names = self._names(state, groups, is_optimizer)
        if not names:
            return contents
        items["state"] = {names.get(key, key): value for key, value in state.items()}
        if is_optimizer:
            keys = (names.get(number, number) for number in range(len(_listed(groups))))
            items["param_groups"] = [
                {**group, "params": {next(keys): each for each in group["params"]}}
                for group in groups
            ]
        return replace(contents, keys=items.keys(), values=items.values())

    def _names(self, state: Mapping[Any, Any], groups: Any, is_optimizer: bool) -> dict[Any, str]:
        """By the keys of the state. A name that two parameters have is of no use."""
        listed, given = _listed(groups), _listed(groups, "param_names")
        keys = range(len(listed)) if is_optimizer else listed
        if len(given) == len(listed) and all(type(key) is int for key in keys):
            names = dict(zip(keys, map(str, given), strict=True))
        else:
            names = self._in_modules(dict(enumerate(listed)) if is_optimizer else self._of(state))
        uses = Counter(names.values())
        return {key: name for key, name in names.items() if uses[name] == 1}

    def _of(self, state: Mapping[Any, Any]) -> dict[Any, object]:
        """The parameters behind a ``state_dict``, which shares its entries with the optimizer."""
        tables = (instance_dict(each).get("state") for each in self._live if _is_optimizer(each))
        owners = {
            id(entry): parameter
            for table in tables
            if isinstance(table, dict)
            for parameter, entry in list(dict.items(table))
        }
        return {key: owners[id(entry)] for key, entry in state.items() if id(entry) in owners}

    def _in_modules(self, parameters: Mapping[Any, object]) -> dict[Any, str]:
        """Where several models have a parameter, the one that has most of them names it."""
        modules = [each for each in self._live if not _is_optimizer(each)] if parameters else []
        inner = {id(member) for each in modules for member in _members(each).values()}
        found = []
        for root in (each for each in modules if id(each) not in inner):
            paths = {id(member): path for path, member in reversed([*_named(root, "", set())])}
            found.append({key: paths[id(x)] for key, x in parameters.items() if id(x) in paths})
        found.sort(key=lambda names: (len(names), sorted(names.values())))
        return {key: name for names in found for key, name in names.items()}

    @cached_property
    def _live(self) -> list[Any]:
        """Every module and optimizer. A parameter does not refer to the module that holds it."""
        objects = gc.get_objects()
        wanted = {
            cls
            for cls in set(map(type, objects))
            if is_optimizer_class(cls) or (is_module_class(cls) and cls.__name__ not in _WRAPPERS)
        }
        return list(compress(objects, map(wanted.__contains__, map(type, objects))))


def _is_optimizer(obj: object) -> bool:
    return is_optimizer_class(type(obj))


def _are_groups(groups: Any) -> bool:
    return type(groups) is list and all(
        type(group) is dict and type(group.get("params")) is list for group in groups
    )


def _listed(groups: Sequence[Mapping[str, Any]], field: str = "params") -> list[Any]:
    return [each for group in groups if type(group.get(field)) is list for each in group[field]]


def _members(module: object) -> dict[str, Any]:
    return members_of(instance_dict(module))[0]


def _named(module: object, prefix: str, seen: set[int]) -> Iterator[tuple[str, object]]:
    seen.add(id(module))
    for name, member in _members(module).items():
        if not is_module_class(type(member)):
            yield prefix + name, member
        elif id(member) not in seen:
            yield from _named(member, f"{prefix}{name}.", seen)

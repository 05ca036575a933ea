"""Gives the inputs of a graph from dynamo the names that they had in the source.

Dynamo passes each weight as an input, named after its path: ``L_s_modules_a_parameters_weight_``.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Container
from dataclasses import replace
from typing import Any

from ...model import Graph, Origin, Parameter, Path, Value, Weight, path_of
from ...nodes import every_node, rewritten, with_atoms
from ...paths import WeightPaths

_INPUT = re.compile(r"[LG]_(?:kwargs_)?(?P<name>\w+?)_?")
_STEP = re.compile(r"_(modules|parameters|buffers)_")
_SCOPE_ROOT = re.compile(r"[LG]\.(?:kwargs\.)?")


def with_source_names(graph: Graph) -> Graph:
    """Weights move from the parameters to `self`. `load()` still takes them as arguments."""
    entry = graph.entry
    found = [_INPUT.fullmatch(parameter.value.hint) for parameter in entry.parameters]
    plain = all(p.kind == "positional" and not p.default for p in entry.parameters)
    if not any(found) or not plain or graph.weights:
        return graph
    names = [match["name"] if match else "" for match in found]
    roots = {_STEP.split(name)[0] for name in names if _is_weight(name)}
    # The only module is `self`. Several are its attributes.
    root = next(iter(roots)) if len(roots) == 1 else ""
    origins = (_from_root(node.origin, roots) for node in every_node(entry.body))
    modules = {path_of(scope.path) for origin in origins for scope in origin.scope}
    paths = [_weight_path(name, root, modules) for name in names]
    if not all(map(WeightPaths().claim, filter(None, paths))):
        return graph
    inputs: dict[Value, Value | Weight] = {}
    for parameter, name, path in zip(entry.parameters, names, paths, strict=True):
        old = parameter.value
        kind: Any = "parameter" if "_parameters_" in name else "attribute"
        inputs[old] = (
            Weight(path, None, old.type, kind)
            if path
            else Value(_input_name(name) or old.hint, old.type)
        )

    parameters = tuple(Parameter(new) for new in inputs.values() if isinstance(new, Value))
    body = rewritten(entry.body, lambda same: same, lambda origin: _from_root(origin, roots))
    entry = with_atoms(replace(entry, parameters=parameters, body=body), inputs)
    arguments = tuple(
        (old.hint, new if isinstance(new, Weight) else None) for old, new in inputs.items()
    )
    weights = tuple(weight for _, weight in arguments if weight)
    return replace(graph, entry=entry, weights=weights, arguments=arguments)


def _is_weight(name: str) -> bool:
    return _STEP.findall(name)[-1:] in (["parameters"], ["buffers"])


def _weight_path(name: str, root: str, modules: Container[Path]) -> Path:
    """Empty for an input that is no part of a module."""
    *steps, last = _STEP.split(name)[::2]
    if _is_weight(name):
        return path_of(".".join([*steps, last]))[bool(root) :]
    # A plain attribute follows its module's name after a mere underscore: ``…_modules_attn_mask``.
    for cut in re.finditer("_", last) if steps else ():
        module = path_of(".".join([*steps, last[: cut.start()]]))[bool(root) :]
        if module in modules and last[cut.end() :]:
            return *module, last[cut.end() :]
    return ()


def _input_name(name: str) -> str:
    return _STEP.sub("_", name).removeprefix("self_")


def _from_root(origin: Origin, roots: Collection[str]) -> Origin:
    scopes = (replace(scope, path=_module_path(scope.path, roots)) for scope in origin.scope)
    return replace(origin, scope=tuple(scope for scope in scopes if scope.path))


def _module_path(path: str, roots: Collection[str]) -> str:
    """As the weights have it: ``L.args.0.fc`` is ``fc`` if the only root is ``args_0``."""
    found = _SCOPE_ROOT.match(path)
    steps = path[found.end() :].split(".") if found else []
    for count in range(1, len(steps) + 1):
        if (root := "_".join(steps[:count])) in roots:
            return ".".join([root, *steps[count:]] if len(roots) > 1 else steps[count:])
    return ".".join(steps) or path

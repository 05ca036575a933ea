"""What a torch module is compared by: its state, its other tensors and its settings."""

from __future__ import annotations

import inspect
import re
import sys
import types
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..collections.objects import class_attribute, instance_dict, is_atom
from ..collections.paths import joined_path
from ..collections.torch_modules import is_module_class, members_of, other_attributes
from .stored import UnreadValue

_HOOK_TABLES = ("_forward_pre_hooks", "_forward_hooks")
#: The packages whose hooks only look. transformers adds its own when a model first runs.
_OBSERVERS = (__name__.partition(".")[0], "transformers")
#: Where, with what and in which dtype a model was saved.
_PROVENANCE = re.compile(
    r".*name_or_path|(transformers|peft)_version|architectures|model_type|(torch_)?dtype"
)


def state_of(obj: Any) -> dict[Any, Any]:
    """The ``state_dict`` of a module or an optimizer: what a file of it would hold."""
    if not is_module_class(type(obj)):
        return dict(obj.state_dict())
    if any(type(each).__name__ == "FullyShardedDataParallel" for _, each in submodules(obj)):
        return {"state_dict": UnreadValue("gathering it would start a collective")}
    # With keep_vars, nothing is detached, so the explorer can hold the user's own tensors.
    takes_keep_vars = "keep_vars" in inspect.signature(obj.state_dict).parameters
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # making a quantized tensor warns that they are deprecated
        return dict(obj.state_dict(keep_vars=True) if takes_keep_vars else obj.state_dict())


def submodules(root: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The module and all that are under it, by path. One that is used twice has two paths."""
    pending = [(path, root, frozenset[int]())]
    while pending:
        path, module, ancestors = pending.pop()
        yield path, module
        inside = ancestors | {id(module)}
        children = [each for each in children_of(module).items() if id(each[1]) not in inside]
        pending += [(joined_path(path, name), child, inside) for name, child in reversed(children)]


def children_of(module: Any) -> dict[str, Any]:
    members, roles = members_of(instance_dict(module))
    return {name: member for name, member in members.items() if roles[name] == "module"}


def own_attributes(module: Any) -> dict[str, Any]:
    """All that a module holds but its submodules and hooks."""
    attributes = instance_dict(module)
    members, roles = members_of(attributes)
    tensors = {name: member for name, member in members.items() if roles[name] != "module"}
    return tensors | other_attributes(attributes)


def settings_of(
    module: Any, names: frozenset[str], holds_tensors: Callable[[object], bool]
) -> dict[str, Any]:
    """The attributes with these names, but for the private bookkeeping of torch and trainers."""
    is_torchs = type(module).__module__.startswith("torch.")

    def is_bookkeeping(name: str, value: object) -> bool:
        if name[:1] != "_" or is_atom(type(value)):
            return False
        return is_torchs or name.startswith("_flat_weight") or holds_tensors(value)

    attributes = other_attributes(instance_dict(module)).items()
    return {key: each for key, each in attributes if key in names and not is_bookkeeping(key, each)}


def is_provenance(owner: object, key: object) -> bool:
    """Whether this attribute only notes where a model or a config of Hugging Face's came from."""
    packages = {str(base.__module__).partition(".")[0] for base in type(owner).__mro__}
    return bool(packages & {"transformers", "peft"} and _PROVENANCE.fullmatch(str(key)))


def ignored_on_load(module: object, keys: Iterable[str]) -> list[str]:
    """The buffers that a model of transformers declares unused, such as old causal masks."""
    name = "_keys_to_ignore_on_load_unexpected"
    patterns = instance_dict(module).get(name) or class_attribute(type(module), name) or ()
    buffers = (key for key in keys if patterns and not key.endswith("weight"))
    return [key for key in buffers if any(re.search(rf"\b(?:{each})", key) for each in patterns)]


def is_captured(module: Any) -> bool:
    """Whether it is an fx or TorchScript module, whose class does not say what it computes."""
    torch = sys.modules["torch"]
    return isinstance(module, torch.fx.GraphModule | torch.jit.ScriptModule)


def behaviour_of(one: Any, other: Any) -> dict[str, list[Any]]:
    """What decides the results of two layers of one class, beside their attributes."""
    both, found = (one, other), dict[str, list[Any]]()
    if isinstance(one, sys.modules["torch"].jit.ScriptModule):
        reason = "scripted modules are compared as graphs, so give the two by themselves"
        found["program"] = [UnreadValue(reason, id(module)) for module in both]
    elif type(one) is not type(other):
        for name in sorted(names_read_by(type(one))):  # as after a class's cell has run again
            members = [_class_member(module, name) for module in both]
            if members[0] is not members[1] and (name[:2] != "__" or name == "__call__"):
                found[name] = members
    children = [list(children_of(module)) for module in both]
    if hasattr(type(one), "__iter__") and sorted(children[0]) == sorted(children[1]):
        found["order of layers"] = [", ".join(names) for names in children]
    hooks = [_forward_hooks(module) for module in both]
    if len(hooks[0]) != len(hooks[1]):
        found["number of forward hooks"] = [len(each) for each in hooks]
    elif hooks[0]:
        found["forward hooks"] = hooks
    return found


def _class_member(module: object, name: str) -> object:
    """A method's function or a constant of the class. ``None`` for anything else."""
    member = class_attribute(type(module), name)
    member = member.fget if type(member) is property else getattr(member, "__func__", member)
    return member if is_atom(type(member)) or type(member) in (tuple, list, dict) else None


def _forward_hooks(module: Any) -> list[Any]:
    tables = (instance_dict(module).get(name, {}) for name in _HOOK_TABLES)
    return [
        hook
        for table in tables
        for hook in table.values()
        if str(getattr(hook, "__module__", "")).partition(".")[0] not in _OBSERVERS
    ]


def names_read_by(cls: type) -> frozenset[str]:
    """The names in the code of a module's ``forward`` and own public methods, and of all they call.

    They tell a setting, such as ``eps``, from a note, such as where the model was loaded from.
    """
    own_bases = [base for base in cls.__mro__ if base.__module__ != "torch.nn.modules.module"]
    names = set()
    pending = ["forward", "__call__", *(name for name in vars(cls) if name[:1] != "_")]
    while pending:
        name = pending.pop()
        if name not in names:
            names.add(name)
            members = (vars(base)[name] for base in own_bases if name in vars(base))
            pending += (each for member in members for each in _names_in(member))
    return frozenset(names)


def _names_in(member: object) -> Iterator[str]:
    """Through decorators and properties. Strings count too, for ``getattr(self, "name")``."""
    if isinstance(member, types.CodeType):
        yield from member.co_names
        for constant in member.co_consts:
            yield from [constant] if isinstance(constant, str) else _names_in(constant)
    elif isinstance(member, property):
        yield from _names_in(member.fget)
    elif isinstance(member, types.FunctionType):
        for name in _names_in(member.__code__):
            yield name
            helper = member.__globals__.get(name)  # which may be given the module
            if isinstance(helper, types.FunctionType):
                yield from (each for each in _names_in(helper.__code__) if each[:1] != "_")
        yield from _names_in(vars(member).get("__wrapped__"))

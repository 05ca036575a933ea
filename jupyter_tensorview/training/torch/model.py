"""The modules, weights and buffers of the watched model, by name."""

from __future__ import annotations

import inspect
import re
from typing import Any, NamedTuple

import torch

from ...collections.leaves import leaves
from ...collections.paths import joined_path
from ...collections.torch_modules import is_module_class
from ...compat.torch.training import depends_on_mode
from .reductions import is_measurable

#: Only a layer that turns negative values into zeros can leave units dead.
_RECTIFIER = re.compile(r"(?<!Leaky)(?<!^[PR])(ReLU|Relu)")


class WatchedWeight(NamedTuple):
    tensor: Any
    name: str
    #: The path of its module.
    owner: str
    #: Its position in the `param_groups` of an optimizer.
    group: int = 0


class Buffer(NamedTuple):
    """It is looked up each time, since a module may replace it."""

    module: Any
    attribute: str
    name: str

    @property
    def tensor(self) -> Any:
        return getattr(self.module, self.attribute, None)


class ModelIndex:
    """Empty if only an optimizer is watched."""

    def __init__(self, model: Any) -> None:
        self.model = model
        #: By class, a weight of the last layer that the model has called and does not hold.
        self.strays: dict[type, WatchedWeight] = {}
        self.refresh()

    def refresh(self) -> None:
        """Finds the layers that have been added or replaced."""
        named = [] if self.model is None else [*self.model.named_modules()]
        self.modules: dict[str, Any] = dict(named)
        #: The path of each module, by its id.
        self.paths = {id(module): name for name, module in named}
        self.rectifiers = {name for name, m in named if _RECTIFIER.search(type(m).__name__)}
        self.weights = {
            id(tensor): WatchedWeight(tensor, name, name.rpartition(".")[0])
            for name, tensor in (self.model.named_parameters() if named else ())
        }
        #: The modules with weights of their own.
        self.owners = {each.owner for each in self.weights.values()}
        self.size = sum(w.tensor.numel() for w in self.weights.values() if is_measurable(w.tensor))
        self.buffers = [
            Buffer(self.modules[name.rpartition(".")[0]], name.rpartition(".")[2], name)
            for name, tensor in (self.model.named_buffers() if named else ())
            if tensor.is_floating_point()
        ]
        #: The layers for which it matters whether they are in eval mode.
        self.modal = [(name, module) for name, module in named if depends_on_mode(module)]

    def meet(self, module: Any) -> None:
        """Takes note of an unknown module that the model has called."""
        weight = next((each for each in module.parameters() if each.requires_grad), None)
        if weight is None or id(weight) in self.weights:  # a helper, or a slice of a Sequential
            return
        stray = self.strays.get(type(module))
        if any(module in each.children() for each in self.modules.values()):
            self.refresh()
        elif stray:
            self.strays[type(module)] = stray._replace(tensor=weight)
        else:
            path = self._path_to(module) or f"a new {type(module).__name__}"
            self.strays[type(module)] = WatchedWeight(weight, f"{path}.weight", path)

    def _path_to(self, module: Any) -> str | None:
        """Through a plain list or dict that one of the model's modules holds."""
        attributes = [
            (joined_path(name, key), value)
            for name, holder in self.modules.items()
            for key, value in vars(holder).items()
            if not key.startswith("_") and isinstance(value, list | tuple | dict)
        ]
        return next((path for path, x in leaves(attributes, is_module_class) if x is module), None)

    def list_member_of(self, path: str) -> tuple[str, str] | None:
        """The nearest list of modules above this one, and its member that holds this one."""
        while path:
            parent = path.rpartition(".")[0]
            if isinstance(self.modules.get(parent), torch.nn.ModuleList | torch.nn.ModuleDict):
                return (parent, path) if parent else None
            path = parent
        return None


def forward_code(module: Any) -> Any:
    """None for a module whose `forward` is not written in Python."""
    return getattr(inspect.unwrap(getattr(type(module), "forward", len)), "__code__", None)

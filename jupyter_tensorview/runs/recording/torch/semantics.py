"""What an operator does with each of its tensors, beyond what its schema says."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch

from ....compat.torch.graphs import is_overload
from ....graphs.readers.torch_spelling.schemas import schema_of
from ...events import Use


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ALLOCATE = _names(
    "empty empty_like empty_strided empty_permuted new_empty new_empty_strided resize_ resize_as_"
)
#: These overwrite their first argument, or take only its shape and dtype.
_IGNORE_SELF = _ALLOCATE | _names(
    "copy_ copy fill_ fill zero_ set_ _foreach_zero_ _foreach_copy_ bernoulli_ cauchy_ "
    "geometric_ log_normal_ normal_ random_ uniform_ zeros_like ones_like full_like rand_like "
    "exponential_ randn_like randint_like new_zeros new_ones new_full"
)
#: These overwrite part of their first argument, and leave the rest as it is.
_CARRY_SELF = _names(
    "index_put_ _index_put_impl_ index_copy_ index_fill_ masked_fill_ masked_scatter_ put_ "
    "scatter_ fill_diagonal_ triu_ tril_"
)
#: Arguments that give only a shape or a dtype, in operators that stay whole in inference mode.
_IGNORE_OTHER = _names("type_as view_as expand_as reshape_as resize_as_ to is_same_size")
#: The names that users know for some kernels.
_PLAIN_NAMES = {
    "_safe_softmax": "softmax",
    "_softmax": "softmax",
    "_log_softmax": "log_softmax",
    "_local_scalar_dense": "item",
    "_fused_rms_norm": "rms_norm",
    "_unsafe_view": "view",
    "lift_fresh": "tensor",
    "lift_fresh_copy": "clone",
    "nll_loss_forward": "nll_loss",
    "nll_loss2d_forward": "nll_loss",
}
_FAMILIES = {
    "_scaled_dot_product": "scaled_dot_product_attention",
    "batch_norm": "batch_norm",
    "native_layer_norm": "layer_norm",
    "native_group_norm": "group_norm",
    "native_dropout": "dropout",
}
#: In a matrix product, each element of either matrix goes into some element of the output.
_MATRICES = {
    "mm": _names("self mat2"),
    "addmm": _names("mat1 mat2"),
    "linear": _names("weight"),
    "matmul": _names("self other"),
}
_RUNNING_STATISTICS = _names("running_mean running_var")
_OWN_NAMESPACES = ("aten", "prims", "quantized")
_KERNELS = ("_", "native_", "cudnn_", "miopen_", "mkldnn_")


@dataclass(frozen=True)
class OpSemantics:
    name: str
    #: The names of its parameters, in order.
    parameters: tuple[str, ...] = ()
    written: frozenset[str] = frozenset()
    #: For each parameter whose values it does not compute with.
    uses: Mapping[str, Use] | None = None
    #: Whether its output is memory that nothing has been written to.
    allocates: bool = False
    #: Whether it changes, in place, only the way in which a tensor sees its memory.
    reshapes: bool = False
    #: Whether its schema says that it may return a view.
    is_view: bool = False
    has_scratch: bool = False
    #: The parameters that it may write to although its schema does not say so.
    undeclared: frozenset[str] = frozenset()
    #: Whether it is not torch's own, so that its schema cannot be trusted.
    is_foreign: bool = False
    #: The parameters of which any NaN or inf shows in the output, unless that is empty.
    matrices: frozenset[str] = frozenset()

    def may_write_undeclared(self, parameter: str, given: Mapping[str, Any]) -> bool:
        in_training = given.get("training", given.get("use_input_stats", True))
        return self.is_foreign or (parameter in self.undeclared and in_training)

    def use_of(self, parameter: str, given: Mapping[str, Any]) -> Use:
        # addmm and its kin do not read a term whose factor is zero, so it may be `empty`.
        if parameter == "self" and "mm" in self.name and given.get("beta") == 0:
            return "ignored"
        return self.uses.get(parameter, "read") if self.uses else "read"


@lru_cache(maxsize=4096)
def semantics_of(func: Any) -> OpSemantics:
    if not is_overload(func):
        return OpSemantics(func.name())
    schema = schema_of(func)
    name, parameters = schema.name, tuple(argument.name for argument in schema.arguments)
    uses: dict[str, Use] = {
        a.name: "ignored" for a in schema.arguments if a.written and a.keyword_only
    }
    if name in _IGNORE_SELF or name in _CARRY_SELF:
        uses["self"] = "ignored" if name in _IGNORE_SELF else "carried"
    if name in _IGNORE_OTHER:
        uses["other"] = "ignored"
    is_backward = "backward" in name
    return OpSemantics(
        name if is_backward else _plain_name(name),
        parameters,
        frozenset(argument.name for argument in schema.arguments if argument.written),
        uses,
        allocates=name in _ALLOCATE,
        reshapes=torch.Tag.inplace_view in func.tags,
        is_view=func.is_view,
        has_scratch=len(schema.returns) > 1
        and name.startswith(_KERNELS)
        and not (is_backward or name.startswith("_linalg")),
        undeclared=frozenset() if is_backward else _RUNNING_STATISTICS,
        is_foreign=func.namespace not in _OWN_NAMESPACES,
        matrices=_MATRICES.get(name, frozenset()) if func.namespace == "aten" else frozenset(),
    )


def _plain_name(name: str) -> str:
    family = next((plain for part, plain in _FAMILIES.items() if part in name), name)
    return _PLAIN_NAMES.get(name, family)

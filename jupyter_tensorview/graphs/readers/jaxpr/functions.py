"""Spells a primitive as the public function that binds it, or else binds the primitive itself."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive

from ....compat.jax.graphs import COLLECTIVES_TAKE_LISTS, FREEZE, import_path_of
from ...build import call, method, public
from ...model import Apply, Constant, Expr, Global, Type
from .parameters import PrimitiveCall


@dataclass(frozen=True)
class PublicFunction:
    """A public function that takes the operands, then `positional`, then the rest by keyword."""

    name: str
    positional: tuple[str, ...] = ()
    #: Whether the operands are passed as one list.
    listed: bool = False
    #: Parameters that the function derives by itself.
    derived: tuple[str, ...] = ()
    #: Arguments that keep the function from doing more than the primitive does.
    fixed: Mapping[str, Any] = field(default_factory=dict)

    def spell(self, prim: PrimitiveCall) -> Expr | None:
        """None if this jax lacks the function, or a parameter is set that it cannot take."""
        defaults = _defaults(self.name)
        if defaults is None:
            return None
        keywords = dict(self.fixed)
        for name, value in prim.params.items():
            if name in self.positional or name in self.derived:
                continue
            if not _is_default(value, defaults.get(name)):
                if name not in defaults:
                    return None
                keywords[name] = prim[name]
        operands = (list(prim.exprs),) if self.listed else prim.exprs
        return call(self.name, *operands, *(prim[name] for name in self.positional), **keywords)


@lru_cache(maxsize=256)
def _defaults(name: str) -> dict[str, Any] | None:
    root, *path = name.split(".")
    try:
        function = reduce(getattr, path, {"jax": jax, "jnp": jnp, "lax": lax}[root])
    except AttributeError:
        return None
    return {p.name: p.default for p in inspect.signature(function).parameters.values()}


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and value == default)


_SAME_IN_NUMPY = (
    "abs", "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "ceil", "copy",
    "cos", "cosh", "exp", "exp2", "expm1", "floor", "imag", "log", "log1p", "nextafter", "real",
    "sign", "sin", "sinh", "sqrt", "square", "tan", "tanh",
)  # fmt: skip
_SAME_IN_LAX = (
    "after_all", "bessel_i0e", "bessel_i1e", "clamp", "clz", "complex", "create_token",
    "cumlogsumexp", "cummax", "cummin", "cumprod", "cumsum", "digamma", "div", "erf", "erf_inv",
    "erfc", "igamma", "igamma_grad_a", "igammac", "lgamma", "mulhi", "polygamma", "pow",
    "population_count", "reduce_precision", "rem", "rsqrt", "select_n", "shift_left",
    "shift_right_arithmetic", "shift_right_logical", "stop_gradient", "zeta",
)  # fmt: skip
_SAME_IN_LINALG = (
    "eig", "hessenberg", "householder_product", "lu", "lu_pivots_to_permutation", "qr",
    "triangular_solve", "tridiagonal", "tridiagonal_solve",
)  # fmt: skip
_REDUCTIONS = ("and", "max", "min", "or", "prod", "sum", "xor")
_UPDATE = ("update_jaxpr", "update_consts")

WRAPPERS = {
    **{name: PublicFunction(f"jnp.{name}") for name in _SAME_IN_NUMPY},
    **{name: PublicFunction(f"lax.{name}") for name in _SAME_IN_LAX},
    **{name: PublicFunction(f"lax.linalg.{name}") for name in _SAME_IN_LINALG},
    **{f"reduce_{name}": PublicFunction(f"lax.reduce_{name}", ("axes",)) for name in _REDUCTIONS},
    **{
        f"scatter-{name}": PublicFunction(
            f"lax.scatter_{name}", ("dimension_numbers",), derived=_UPDATE
        )
        for name in ("add", "sub", "mul", "min", "max")
    },
    **{
        name: PublicFunction(f"lax.{name}", ("axes",), listed=COLLECTIVES_TAKE_LISTS)
        for name in ("pmax", "pmin", "psum")
    },
    "axis_index": PublicFunction("lax.axis_index", ("axis_name",)),
    "bitcast_convert_type": PublicFunction("lax.bitcast_convert_type", ("new_dtype",)),
    "broadcast_in_dim": PublicFunction("lax.broadcast_in_dim", ("shape", "broadcast_dimensions")),
    "cholesky": PublicFunction("lax.linalg.cholesky", fixed={"symmetrize_input": False}),
    "concatenate": PublicFunction("jnp.concatenate", ("dimension",), listed=True),
    "conj": PublicFunction("lax.conj", derived=("input_dtype",)),
    "conv_general_dilated": PublicFunction(
        "lax.conv_general_dilated", ("window_strides", "padding")
    ),
    "dot_general": PublicFunction("lax.dot_general", ("dimension_numbers",)),
    "eigh": PublicFunction("lax.linalg.eigh", fixed={"symmetrize_input": False}),
    "fft": PublicFunction("lax.fft", ("fft_type", "fft_lengths")),
    "freeze": PublicFunction(FREEZE),
    "gather": PublicFunction("lax.gather", ("dimension_numbers", "slice_sizes")),
    "is_finite": PublicFunction("jnp.isfinite"),
    "logistic": PublicFunction("jax.nn.sigmoid"),
    "new_ref": PublicFunction("jax.new_ref"),
    "optimization_barrier": PublicFunction("lax.optimization_barrier", listed=True),
    "pad": PublicFunction("lax.pad", ("padding_config",)),
    "psum_invariant": PublicFunction("lax.psum", ("axes",), listed=COLLECTIVES_TAKE_LISTS),
    "pvary": PublicFunction(
        "lax.pcast", ("axes",), COLLECTIVES_TAKE_LISTS, fixed={"to": "varying"}
    ),
    "random_unwrap": PublicFunction("jax.random.key_data"),
    "regularized_incomplete_beta": PublicFunction("lax.betainc"),
    "reshape": PublicFunction("lax.reshape", ("new_sizes",)),
    "rev": PublicFunction("lax.rev", ("dimensions",)),
    "round": PublicFunction("lax.round"),
    "scatter": PublicFunction("lax.scatter", ("dimension_numbers",), derived=("update_consts",)),
    "sort": PublicFunction("lax.sort", listed=True),
    "split": PublicFunction("lax.split", ("sizes",)),
    "stack": PublicFunction("jnp.stack", listed=True),
    "tile": PublicFunction("jnp.tile", ("reps",)),
    "top_k": PublicFunction("lax.top_k", ("k",)),
    "unstack": PublicFunction("jnp.unstack"),
}

_PUBLIC_MODULES = {
    "jax.lax": "lax",
    "jax.lax.linalg": "lax.linalg",
    "jax.extend.core.primitives": "primitives",
}


def bind(primitive: Any, prim: PrimitiveCall) -> Expr:
    """``primitive.bind(*operands, **params)``, which is what an equation means."""
    if type(primitive).get_bind_params is not Primitive.get_bind_params or (
        "get_bind_params" in vars(primitive)
    ):
        rebind = partial(_rebind, primitive, prim.params)
        return Apply(Constant(lambda: rebind, Type(primitive.name)), prim.exprs)
    keywords = {name: _spell_for_bind(prim, value) for name, value in prim.params.items()}
    return method(_reference(primitive), "bind", *prim.exprs, **keywords)


def _spell_for_bind(prim: PrimitiveCall, value: Any) -> Expr:
    """A function takes ``jnp.float32`` for a dtype, but a primitive may need the dtype itself."""
    if type(value) is tuple:
        return tuple(_spell_for_bind(prim, item) for item in value)
    return call("np.dtype", prim.spell(value)) if isinstance(value, np.dtype) else prim.spell(value)


def _rebind(primitive: Any, params: Mapping[str, Any], *operands: Any) -> Any:
    # These parameters hold functions that can be traced only once.
    return primitive.bind(*operands, **primitive.get_bind_params(params))


def _reference(primitive: Any) -> Expr:
    path = import_path_of(primitive)
    if path is None:
        return Constant(lambda: primitive, Type(f"primitive {primitive.name}"))
    module, name = path
    if module in _PUBLIC_MODULES:
        return public(f"{_PUBLIC_MODULES[module]}.{name}")
    return Global(name, f"from {module} import {name}")

"""Random keys, mutable references and debug output, through jax's public functions."""

from __future__ import annotations

from functools import partial
from typing import Any

import jax

from ....compat.jax.graphs import is_plain_ref
from ...build import call, public
from ...model import Expr, Subscript
from .arithmetic import Rule
from .parameters import PrimitiveCall
from .shapes import short_key

_GENERATORS = ("threefry2x32", "rbg", "unsafe_rbg")


def _key(name: str, prim: PrimitiveCall) -> Expr | None:
    generator = prim.params["impl"].name
    if generator not in _GENERATORS:
        return None
    if name == "key" and prim.first.aval.shape:
        return None
    usual = generator == _GENERATORS[0] == jax.config.jax_default_prng_impl
    return call(f"jax.random.{name}", prim.first.bare, **({} if usual else {"impl": generator}))


def _is_single(prim: PrimitiveCall) -> bool:
    """The public functions refuse an array of keys, which `vmap` gives to the primitives."""
    return not any(operand.aval.shape for operand in prim.operands)


def _split(prim: PrimitiveCall) -> Expr | None:
    shape = prim["shape"]
    count = () if shape == (2,) else shape if len(shape) == 1 else (shape,)
    return call("jax.random.split", prim.first.expr, *count) if _is_single(prim) else None


def _fold_in(prim: PrimitiveCall) -> Expr | None:
    key, data = prim.operands
    return call("jax.random.fold_in", key.expr, data.bare) if _is_single(prim) else None


def _bits(prim: PrimitiveCall) -> Expr | None:
    dtype = public(f"jnp.uint{prim.params['bit_width']}")
    bits = call("jax.random.bits", prim.first.expr, prim["shape"], dtype)
    usual = len(prim.avals) == 1 and prim.params.get("order") is None
    return bits if usual and _is_single(prim) else None


def _index_into_ref(prim: PrimitiveCall, arrays: int) -> Expr | None:
    """The key of a read or write. None for a view that is reshaped, or sliced at run time."""
    transforms = prim.params["tree"].unflatten(prim.operands[arrays:])
    if not transforms:
        return ...
    if len(transforms) > 1 or not hasattr(transforms[0], "indices"):
        return None
    (indexer,) = transforms
    key = [_index(index, n) for index, n in zip(indexer.indices, indexer.shape, strict=True)]
    if any(index is None for index in key):
        return None
    return short_key(key)


def _index(index: Any, length: Any) -> Expr | None:
    if not hasattr(index, "stride"):
        return index.bare
    start, size, step = index.start, index.size, index.stride
    if not (isinstance(start, int) and isinstance(size, int) and step > 0):
        return None
    stop = start + size * step
    return slice(start or None, None if stop >= length else stop, None if step == 1 else step)


def _new_ref(prim: PrimitiveCall) -> Expr | None:
    return call("jax.new_ref", prim.first.expr) if is_plain_ref(prim.params) else None


def ref_item(prim: PrimitiveCall, arrays: int = 1) -> Expr | None:
    """The ``ref[key]`` that is read or, with a second array, assigned to."""
    key = _index_into_ref(prim, arrays)
    return None if key is None else Subscript(prim.first.expr, key)


def _write(name: str, prim: PrimitiveCall) -> Expr | None:
    key = _index_into_ref(prim, 2)
    if type(key) is slice or (type(key) is tuple and slice in map(type, key)):
        key = Subscript(public("jnp.s_"), key)
    return None if key is None else call(name, prim.first.expr, key, prim.operands[1].expr)


def _debug_print(prim: PrimitiveCall) -> Expr | None:
    params = prim.params
    if params["static_args"] or params.get("logging_record") or not params["has_placeholders"]:
        return None
    args, keywords = params["in_tree"].unflatten(prim.operands)
    if not all(hasattr(operand, "expr") for operand in (*args, *keywords.values())):
        return None
    flags = {flag: True for flag in ("ordered", "partitioned") if params[flag]}
    named = {name: operand.expr for name, operand in keywords.items()}
    return call("jax.debug.print", params["fmt"], *(a.expr for a in args), **named, **flags)


RULES: dict[str, Rule] = {
    "random_seed": partial(_key, "key"),
    "random_wrap": partial(_key, "wrap_key_data"),
    "random_split": _split,
    "random_fold_in": _fold_in,
    "random_bits": _bits,
    "new_ref": _new_ref,
    "get": ref_item,
    "swap": partial(_write, "jax.ref.swap"),
    "addupdate": partial(_write, "jax.ref.addupdate"),
    "debug_print": _debug_print,
}

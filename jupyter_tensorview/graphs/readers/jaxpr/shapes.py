"""Indexing, reshaping and the making of arrays, as a person writes them wherever that is exact."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import dropwhile

from ...build import call, method
from ...model import Attribute, Expr, Subscript
from .arithmetic import Rule
from .operands import is_numeric, spell_dtype
from .parameters import PrimitiveCall

_WHOLE = slice(None)
_FILLS = {
    "0": "zeros",
    "0.0": "zeros",
    "False": "zeros",
    "1": "ones",
    "1.0": "ones",
    "True": "ones",
}


def short_key(key: Sequence[Expr]) -> Expr:
    """The key of a subscript, without the full slices at its end."""
    needed = tuple(dropwhile(lambda index: index == _WHOLE, reversed(key)))[::-1]
    return needed if len(needed) > 1 else needed[0] if needed else ...


def subscript(owner: Expr, key: Sequence[Expr]) -> Expr:
    return Subscript(owner, short_key(key))


def _is_sharded(prim: PrimitiveCall) -> bool:
    sharding = prim.params.get("sharding")
    return sharding is not None and any(sharding.spec)


def _broadcast(prim: PrimitiveCall) -> Expr | None:
    source, result = prim.first, prim.avals[0]
    kept = prim["broadcast_dimensions"]
    if _is_sharded(prim) or not is_numeric(result):
        return None
    if source.number is not None:
        dtype, fill = spell_dtype(result.dtype), _FILLS.get(repr(source.number))
        if fill:
            return call(f"jnp.{fill}", prim["shape"], dtype)
        return call("jnp.full", prim["shape"], source.bare, dtype)
    rank, given = len(result.shape), len(source.aval.shape)
    expanded = tuple(source.aval.shape[kept.index(a)] if a in kept else 1 for a in range(rank))
    if expanded == result.shape and list(kept) == sorted(kept):
        return subscript(source.array, [_WHOLE if a in kept else None for a in range(rank)])
    if kept == tuple(range(rank - given, rank)):
        return call("jnp.broadcast_to", source.expr, prim["shape"])
    return call("lax.broadcast_in_dim", source.expr, prim["shape"], kept)


def _iota(prim: PrimitiveCall) -> Expr | None:
    if _is_sharded(prim):
        return None
    if len(prim.avals[0].shape) == 1:
        return call("jnp.arange", prim["shape"][0], dtype=prim["dtype"])
    return call("lax.broadcasted_iota", prim["dtype"], prim["shape"], prim["dimension"])


def _reshape(prim: PrimitiveCall) -> Expr | None:
    if _is_sharded(prim) or prim.params["dimensions"] is not None:
        return None
    return method(prim.first.array, "reshape", *(prim["new_sizes"] or [()]))


def _transpose(prim: PrimitiveCall) -> Expr:
    order = prim["permutation"]
    if order == (1, 0):
        return Attribute(prim.first.array, "T")
    return method(prim.first.array, "transpose", *order)


def _squeeze(prim: PrimitiveCall) -> Expr:
    axes = prim["dimensions"]
    return method(prim.first.array, "squeeze", axes[0] if len(axes) == 1 else axes)


def _reverse(prim: PrimitiveCall) -> Expr:
    axes = range(len(prim.first.aval.shape))
    backwards = slice(None, None, -1)
    return subscript(
        prim.first.array, [backwards if a in prim["dimensions"] else _WHOLE for a in axes]
    )


def _slice(prim: PrimitiveCall) -> Expr:
    lengths = prim.spell(prim.first.aval.shape)
    steps = prim["strides"] or (1,) * len(lengths)
    bounds = zip(prim["start_indices"], prim["limit_indices"], steps, lengths, strict=True)
    key = [
        start
        if axis in prim.params.get("squeezed", ())
        else slice(start or None, None if stop == length else stop, None if step == 1 else step)
        for axis, (start, stop, step, length) in enumerate(bounds)
    ]
    return subscript(prim.first.array, key)


def _index(prim: PrimitiveCall) -> Expr:
    indices = dict(zip(prim.params["axes"], prim.exprs[1:], strict=True))
    return subscript(prim.first.array, [indices.get(a, _WHOLE) for a in range(max(indices) + 1)])


def _at(prim: PrimitiveCall) -> Expr:
    array, rows, values = prim.operands
    place = Subscript(Attribute(array.array, "at"), rows.expr)
    return method(place, prim.params["update"], values.bare)


def _dynamic(name: str, arrays: int, prim: PrimitiveCall) -> Expr:
    starts = prim.operands[arrays:]
    # Beside an index of another width, a bare number would not do.
    bare = all(start.aval.dtype.name == "int32" for start in starts)
    arguments = [*prim.exprs[:arrays], tuple(s.bare if bare else s.expr for s in starts)]
    if "slice_sizes" in prim.params:
        arguments.append(prim["slice_sizes"])
    keywords = {} if prim.params.get("from_end") else {"allow_negative_indices": False}
    return call(name, *arguments, **keywords)


def _size(prim: PrimitiveCall) -> Expr:
    return call("jnp.asarray", prim["dim"], spell_dtype(prim.avals[0].dtype))


RULES: dict[str, Rule] = {
    "broadcast_in_dim": _broadcast,
    "iota": _iota,
    "reshape": _reshape,
    "transpose": _transpose,
    "squeeze": _squeeze,
    "rev": _reverse,
    "slice": _slice,
    "index": _index,
    "at": _at,
    "dynamic_slice": partial(_dynamic, "lax.dynamic_slice", 1),
    "dynamic_update_slice": partial(_dynamic, "lax.dynamic_update_slice", 2),
    "dim_as_value": _size,
}
